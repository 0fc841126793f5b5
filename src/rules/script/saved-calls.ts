import { type BegunCall, type CallOutcome, callKey, type Ending, type OpenCall } from './calls.js';
import type { Call } from './made-call.js';
import { type Difference, differenceOf, workOf } from './signatures.js';

/** A call that has a row. One that has ended has a place. */
export interface SavedCall {
  readonly call: BegunCall;
  readonly ended?: { readonly place: number; readonly ending: Ending } | undefined;
}

const LEFT_OUT = Symbol('left out');

/** What a replay keeps of a large value until the script is given it. It is read then. */
export const leftOut = (sizeBytes: number): Ending => ({ value: LEFT_OUT, sizeBytes });

export function isLeftOut(ending: Ending): boolean {
  return 'value' in ending && ending.value === LEFT_OUT;
}

/** The rows of one visit to a script, until a replay has made their calls. */
export class SavedCalls {
  readonly patches = new Map<string, boolean>();
  readonly #byKey = new Map<string, SavedCall>();
  /** By name, then by work. */
  readonly #namesakes = new Map<string, { count: number; byWork: Map<string, SavedCall[]> }>();
  /** The names whose only call so far differs in a way that counts once there is a second. */
  readonly #doubts = new Map<string, readonly [Call, Difference]>();
  #newest: SavedCall | undefined;

  /** The first for each key counts. */
  add(call: CallOutcome | OpenCall, ended?: SavedCall['ended']): void {
    const key = callKey(call);
    if (call.method === 'patched' && ended && 'value' in ended.ending)
      this.patches.set(call.name, ended.ending.value === true);
    if (call.method === 'patched' || this.#byKey.has(key)) return;
    const saved = { call, ended };
    this.#byKey.set(key, saved);
    this.#newest = saved;
    const work = workOf(call);
    if (work === undefined) return;
    const namesakes = this.#namesakes.get(call.name) ?? { count: 0, byWork: new Map() };
    this.#namesakes.set(call.name, namesakes);
    namesakes.count++;
    if (!namesakes.byWork.get(work)?.push(saved)) namesakes.byWork.set(work, [saved]);
  }

  placeOf(key: string): number | undefined {
    return this.#byKey.get(key)?.ended?.place;
  }

  hasEnded(key: string): boolean {
    return this.#newest !== undefined && this.#byKey.get(key)?.ended !== undefined;
  }

  /** Whether the replay has yet to make the call that was added last. */
  get lacksNewest(): boolean {
    return this.#newest !== undefined && this.#byKey.has(callKey(this.#newest.call));
  }

  get isEmpty(): boolean {
    return this.#byKey.size === 0;
  }

  unmade(): IterableIterator<SavedCall> {
    return this.#byKey.values();
  }

  take(key: string): SavedCall | undefined {
    if (this.#newest === undefined) return undefined;
    const saved = this.#byKey.get(key);
    this.#byKey.delete(key);
    return saved;
  }

  /** For an undo, which no deploy may stop: the row of the same work, wherever that stands, or else the call's own. */
  takeLike(call: Call): SavedCall | undefined {
    const alike = this.#doing(call);
    while (alike[0] && this.#byKey.get(callKey(alike[0].call)) !== alike[0]) alike.shift();
    const saved = this.take(alike[0] ? callKey(alike[0].call) : call.key);
    return saved?.call.method === call.method ? saved : undefined;
  }

  /** The call that is not the one which was saved, if making this one shows that there is such a call. */
  conflictAt(call: Call, saved: SavedCall | undefined): readonly [Call, Difference] | undefined {
    if (this.#newest === undefined) return undefined;
    const doubt = this.#doubts.get(call.name);
    const difference = saved && differenceOf(saved.call, call);
    if (doubt || !difference) return doubt;
    if (!difference.isForRepeats) return [call, difference];
    // An open wait keeps its ids, unless it has swapped them with another.
    if (!saved.ended && call.signature?.ids && this.#doing(call).length === 0) return undefined;
    if (call.occurrence > 1 || (this.#namesakes.get(call.name)?.count ?? 0) > 1) return [call, difference];
    this.#doubts.set(call.name, [call, difference]);
    return undefined;
  }

  #doing(call: Call): SavedCall[] {
    return this.#namesakes.get(call.name)?.byWork.get(workOf(call) ?? '') ?? [];
  }
}
