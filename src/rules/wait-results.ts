import type { RunError } from '../contract/errors.js';
import type { ChildStep, WaitStep } from '../definition/definition.js';
import type { Layer } from '../state/layers.js';
import { tooLarge, type ValueLimits } from '../state/measure.js';
import { publicState, type State } from '../state/state.js';
import type { Dependencies } from './dependencies.js';
import { adoptObject, refusal } from './values.js';

const WHAT = `the wait's result`;

/** Builds the patch that a met wait applies, from its dependencies in the order they were listed. */
export class WaitResults {
  /** True when results go into the top level, where a child's stale inherited keys would do harm. */
  readonly merges: boolean;
  readonly #entries = new Map<string, unknown>();
  #sizeBytes = 0;

  constructor(
    private readonly step: WaitStep | ChildStep,
    private readonly dependencies: Dependencies,
    private readonly limits: ValueLimits,
  ) {
    this.merges = step.resultKey === undefined && dependencies.names === undefined;
  }

  add(id: string, state: State): void {
    const visible = publicState(state);
    if (this.merges) {
      for (const key of Object.keys(visible)) this.#entries.set(key, visible[key]);
      return;
    }
    this.#set(id, this.dependencies.mode === 'settled' ? { status: 'completed', state: visible } : visible);
  }

  /** Only a settled wait has an entry for a dependency that did not complete. */
  addFault(id: string, status: 'failed' | 'cancelled' | 'missing', error: RunError | undefined): void {
    if (this.dependencies.mode !== 'settled' || this.merges) return;
    this.#set(id, status === 'failed' ? { status, error } : { status });
  }

  toPatch(): Layer {
    const { resultKey } = this.step;
    const single = this.step.kind === 'child' || this.step.single;
    const entries = this.#entries;
    const named = this.dependencies.names?.filter(([, id]) => entries.has(id));
    const results: State = Object.fromEntries(named?.map(([name, id]) => [name, entries.get(id)]) ?? entries);
    if (resultKey === undefined) return adoptObject(WHAT, results, this.limits);
    return adoptObject(WHAT, { [resultKey]: single ? entries.values().next().value : results }, this.limits);
  }

  #set(id: string, entry: State): void {
    this.#entries.set(id, entry);
    // Refuse while gathering: all of a wide wait's results may not fit in memory.
    this.#sizeBytes += adoptObject(WHAT, entry, this.limits).sizeBytes;
    if (this.#sizeBytes > this.limits.maxStateBytes) throw refusal(WHAT, tooLarge(this.limits));
  }
}
