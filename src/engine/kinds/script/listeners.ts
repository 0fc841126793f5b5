import { isDeepStrictEqual } from 'node:util';
import { LeanMap } from '../../../rules/lean-map.js';
import type { OpenCall } from '../../../rules/script/calls.js';
import { Pattern } from '../../../rules/script/patterns.js';
import { fitsMatch } from '../../../rules/signals.js';
import type { State } from '../../../state/state.js';
import { appended } from '../../../store/lists.js';

export type Listener = OpenCall & { readonly signal: NonNullable<OpenCall['signal']> };

const NONE: Listener[] = [];

/** The waits of one name and pattern, by key. */
interface Group {
  readonly pattern: Pattern;
  readonly byKey: LeanMap<string, Listener[]>;
}

/** One run's open waits for signals, filed so that a signal finds its own without a look at the others. */
export class Listeners {
  readonly #byName = new LeanMap<string, LeanMap<string, Group>>();
  /** The signals that waits have matched and have yet to consume, both ways round. */
  readonly #takers = new LeanMap<number, Listener>();
  readonly #taken = new LeanMap<Listener, number>();

  add(call: Listener): void {
    const { name, signal } = call;
    const pattern = Pattern.of(signal.match);
    const groups = this.#byName.get(name) ?? new LeanMap<string, Group>();
    const group = groups.get(pattern.id) ?? { pattern, byKey: new LeanMap<string, Listener[]>() };
    const key = pattern.keyOf(signal.match);
    group.byKey.set(key, appended(group.byKey.get(key) ?? NONE, call));
    groups.set(pattern.id, group);
    this.#byName.set(name, groups);
    this.changed(call);
  }

  remove(call: Listener): void {
    const { name, signal } = call;
    const pattern = Pattern.of(signal.match);
    const groups = this.#byName.get(name);
    const byKey = groups?.get(pattern.id)?.byKey;
    const key = pattern.keyOf(signal.match);
    const others = byKey?.get(key)?.filter((other) => other !== call) ?? [];
    if (others.length > 0) byKey?.set(key, others);
    else byKey?.delete(key);
    if (byKey?.size === 0) groups?.delete(pattern.id);
    if (groups?.size === 0) this.#byName.delete(name);
    this.#letGo(call);
  }

  /** Call when it may have matched a signal, or have let go of one. */
  changed(call: Listener): void {
    const { matched } = call.signal;
    this.#letGo(call);
    if (matched === undefined) return;
    this.#takers.set(matched, call);
    this.#taken.set(call, matched);
  }

  isTaken(number: number): boolean {
    return this.#takers.has(number);
  }

  /** Oldest first, decided or not. */
  fitting(name: string, data: unknown): Listener[] {
    const fitting: Listener[] = [];
    for (const { pattern, byKey } of this.#byName.get(name)?.values() ?? [])
      for (const call of byKey.get(pattern.keyOf(data)) ?? NONE)
        if (fitsMatch(call.signal, data)) fitting.push(call);
    return fitting.length > 1 ? fitting.sort((a, b) => a.number - b.number) : fitting;
  }

  withMatch(name: string, match: State | undefined): Listener[] {
    const groups = this.#byName.get(name);
    const group = groups?.get(Pattern.of(match).id);
    const alike = group?.byKey.get(group.pattern.keyOf(match)) ?? [];
    return alike.filter(({ signal }) => isDeepStrictEqual(signal.match, match));
  }

  #letGo(call: Listener): void {
    const number = this.#taken.get(call);
    this.#taken.delete(call);
    if (number !== undefined && this.#takers.get(number) === call) this.#takers.delete(number);
  }
}
