import type { RunError } from '../contract/errors.js';
import { quote, show } from '../contract/text.js';
import type { ChildStep, WaitStep } from '../definition/definition.js';
import { copyOut } from '../state/copy.js';
import { adopt, type Layer } from '../state/layers.js';
import { Refusal, sizeOf, type ValueLimits } from '../state/measure.js';
import { isPlainObject, isPrivateKey, publicState, type State } from '../state/state.js';
import { closeTable, openTable } from '../state/tables.js';
import type { Dependencies } from './dependencies.js';
import { StepFailure, select } from './failure.js';
import { admitObject, refusal } from './values.js';

const WHAT = `the wait's result`;

/** Builds the patch that a met wait applies, from its dependencies in the order they were listed. */
export class WaitResults {
  /** True when results go into the top level, where a child's stale inherited keys would do harm. */
  readonly #merges: boolean;
  readonly #entries = openTable();
  #isEmpty = true;
  #sizeBytes = 0;
  #isMeasured = false;

  constructor(
    private readonly step: WaitStep | ChildStep,
    private readonly dependencies: Pick<Dependencies, 'names' | 'mode'>,
    private readonly limits: ValueLimits,
  ) {
    this.#merges = step.resultKey === undefined && dependencies.names === undefined;
  }

  /** Whether a child's result should be only the keys that it wrote. */
  get takesOwnKeys(): boolean {
    return this.#merges && this.step.select === undefined;
  }

  add(id: string, { values, sizeBytes }: Layer): void {
    const result = this.#select(publicState(values));
    if (!this.#merges) {
      this.#set(
        id,
        this.dependencies.mode === 'settled' ? { status: 'completed', state: result } : result,
        this.step.select ? undefined : sizeBytes,
      );
      return;
    }
    if (result !== undefined && !isPlainObject(result))
      throw new StepFailure(
        'invalid_state',
        `without "resultKey", "select" must return an object, but gave ${show(result)}.`,
      );
    for (const [key, value] of Object.entries(result ?? {})) this.#put(key, value);
  }

  /** Only a settled wait has an entry for a dependency that did not complete. */
  addFault(id: string, status: 'failed' | 'cancelled' | 'missing', error: RunError | undefined): void {
    if (this.dependencies.mode !== 'settled' || this.#merges) return;
    this.#set(id, status === 'failed' ? { status, error } : { status });
  }

  toPatch(): Layer {
    const { resultKey } = this.step;
    const single = this.step.kind === 'child' || this.step.single;
    const entries = this.#entries;
    const { names } = this.dependencies;
    if (resultKey !== undefined && single) return this.#adopt(keyed(resultKey, Object.values(entries)[0]));
    // An empty table sends V8 into a loop of compiling whatever goes through its keys.
    const results = this.#isEmpty ? {} : closeTable(names ? byName(entries, names) : entries);
    return this.#adopt(resultKey === undefined ? results : keyed(resultKey, results));
  }

  #put(key: string, entry: unknown): void {
    this.#entries[key] = entry;
    this.#isEmpty = false;
  }

  #select(result: State): unknown {
    const { limits, step } = this;
    if (step.select === undefined) return result;
    const selector = step.select;
    const selected = select('the select function', () => selector(copyOut(result, limits.codecs)));
    return admitObject('what the select function returned', { selected }, limits).values.selected;
  }

  /** `mostBytes` spares measuring each entry, until they may be too large together. */
  #set(id: string, entry: unknown, mostBytes = sizeOf(entry)): void {
    this.#put(id, entry);
    // Refuse while gathering: all of a wide wait's results may not fit in memory.
    this.#sizeBytes += this.#isMeasured ? sizeOf(entry) : mostBytes;
    if (this.#sizeBytes > this.limits.maxStateBytes && !this.#isMeasured) {
      this.#isMeasured = true;
      this.#sizeBytes = Object.values(this.#entries).reduce((sum: number, one) => sum + sizeOf(one), 0);
    }
    if (this.#sizeBytes > this.limits.maxStateBytes) throw this.#pastLimit('maxStateBytes');
  }

  #adopt(values: State): Layer {
    try {
      return adopt(values, this.limits);
    } catch (thrown) {
      throw thrown instanceof Refusal && thrown.limit
        ? this.#pastLimit(thrown.limit, thrown.path)
        : refusal(WHAT, thrown);
    }
  }

  #pastLimit(limit: 'maxDepth' | 'maxStateBytes', path?: string): StepFailure {
    const { resultKey } = this.step;
    const problem = `${WHAT} ${limit === 'maxDepth' ? 'nests deeper' : 'makes the state larger'} than ${limit} (${this.limits[limit]}).`;
    const cause = 'A result is the whole public state of a run, with the results of its own waits.';
    const isPassedOn = resultKey !== undefined && !isPrivateKey(resultKey);
    const byKey = isPassedOn
      ? `In a chain of waits, use a private resultKey, such as ${quote(`_${resultKey}`)}. `
      : '';
    const advice = `${byKey}The option "select" stores only what you need.`;
    return new StepFailure('limit_exceeded', `${problem} ${cause} ${advice}`, path ? { path } : {});
  }
}

function byName(entries: State, names: NonNullable<Dependencies['names']>): State {
  const table = openTable();
  for (const [name, id] of names) if (id in entries) table[name] = entries[id];
  return table;
}

/** A computed key in a literal goes through V8's runtime each time. */
function keyed(key: string, value: unknown): State {
  const values: Record<string, unknown> = {};
  values[key] = value;
  return values;
}
