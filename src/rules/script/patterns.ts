import { fingerprint } from '../../state/fingerprint.js';
import { isPlainObject, type State, valueAt } from '../../state/state.js';

/** The paths at which a `match` asks for values. Data can fit only the matches that have its own key under their pattern. */
export class Pattern {
  /** Equal for equal patterns. */
  readonly id: string;
  readonly #paths: string[][];

  static readonly #EMPTY = new Pattern([]);

  private constructor(paths: string[][]) {
    this.#paths = paths;
    this.id = JSON.stringify(paths);
  }

  static of(match: State | undefined): Pattern {
    return match === undefined ? Pattern.#EMPTY : new Pattern(pathsIn(match));
  }

  get isEmpty(): boolean {
    return this.#paths.length === 0;
  }

  /** For a signal's data, or for a match of this pattern. */
  keyOf(value: unknown): string {
    return this.isEmpty ? '' : fingerprint(this.#paths.map((path) => path.reduce(memberOf, value)));
  }
}

function pathsIn(value: unknown): string[][] {
  if (!isPlainObject(value)) return [[]];
  return Object.keys(value)
    .sort()
    .flatMap((key) => pathsIn(value[key]).map((path) => [key, ...path]));
}

function memberOf(value: unknown, key: string): unknown {
  return isPlainObject(value) ? valueAt(value, key) : undefined;
}
