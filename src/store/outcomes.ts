import { unlessDamaged } from '../rules/refusals.js';
import type { CallOutcome, Ending } from '../rules/script/calls.js';
import { leftOut } from '../rules/script/saved-calls.js';
import { isPlainObject } from '../state/state.js';
import type { LargeValues } from './large-values.js';
import type { Particulars, StoredEnding, StoredOutcome } from './outcome-list.js';
import { largeValueIn } from './outcome-list.js';
import { OutcomePages } from './outcome-pages.js';
import type { Rows } from './rows.js';
import { packState, unpackState } from './run-packing.js';

// A value up to this size takes no more than the rest of its outcome.
const SMALL_VALUE_BYTES = 256;

/** How the calls of runs' scripts ended, by place. */
export class Outcomes {
  readonly #pages: OutcomePages;

  constructor(
    rows: Rows,
    private readonly values: LargeValues,
  ) {
    this.#pages = new OutcomePages(rows);
  }

  get(id: string, place: number): CallOutcome | undefined {
    const stored = this.#pages.get(id, place);
    return stored && unpack(stored, (number) => unflattened(this.values.require(number, id)));
  }

  /** With a large value left out, unless that is the ids of the children that the call started. */
  inBrief(id: string, place: number): CallOutcome | undefined {
    const stored = this.#pages.get(id, place);
    const isStart = typeof stored?.particulars === 'object' && stored.particulars[1]?.startsWith('start');
    return isStart ? this.get(id, place) : stored && unpack(stored, () => leftOut(stored.sizeBytes));
  }

  has(id: string, place: number): boolean {
    return this.#pages.get(id, place) !== undefined;
  }

  largeValueOf(id: string, place: number): number | undefined {
    return largeValueIn(this.#pages.get(id, place));
  }

  /** For a place that has none. */
  add(id: string, place: number, outcome: CallOutcome): void {
    const { name, occurrence, startedAt, endedAt, after, from } = outcome;
    const ending = outcome.ending ?? outcome.reopened?.ending;
    const valued = ending && 'value' in ending ? ending : undefined;
    const sizeBytes = valued?.sizeBytes ?? 0;
    let kept: StoredEnding = valued && !valued.signal ? [valued.value] : ending;
    const isLarge = sizeBytes > SMALL_VALUE_BYTES || valued?.signal?.data !== undefined;
    if (isLarge) kept = this.values.add(flattened(kept));
    const particulars = particularsOf(outcome, kept);
    const stored = { place, name, occurrence, startedAt, endedAt, after, from, sizeBytes, particulars };
    this.#pages.set(id, stored);
  }

  put(id: string, place: number, outcome: CallOutcome): void {
    this.delete(id, place);
    this.add(id, place, outcome);
  }

  /** Both places are in one page. A bad page goes only if all of it does at once. */
  delete(id: string, first: number, last = first): void {
    let hasAny = false;
    const noteDamage = (): void => {
      hasAny = true;
    };
    for (let place = first; place <= last; place++) {
      const stored = unlessDamaged(() => this.#pages.get(id, place), noteDamage);
      const large = largeValueIn(stored);
      if (large !== undefined) this.values.delete(large);
      hasAny ||= stored !== undefined;
    }
    if (hasAny) this.#pages.delete(id, first, last);
  }
}

/** An object becomes its keys and values in turn, as a state does, or its row would spell out its shape. */
function flattened(ending: StoredEnding): readonly unknown[] {
  const value: unknown = Array.isArray(ending) ? ending[0] : undefined;
  return isPlainObject(value) && !Object.hasOwn(value, '__proto__') ? packState(value) : [ending];
}

function unflattened(stored: readonly unknown[]): StoredEnding {
  return stored.length === 1 ? (stored[0] as StoredEnding) : [unpackState(stored)];
}

function particularsOf(outcome: CallOutcome, ending: StoredEnding): Particulars | number {
  const { method, attempts, hasUndo, signature, lineage, reopened, isDetour } = outcome;
  if (method !== 'step' || attempts !== 1 || hasUndo || (signature ?? lineage ?? reopened ?? isDetour))
    return [ending, method, attempts, hasUndo, signature, lineage, reopened?.retries, isDetour];
  return typeof ending === 'number' ? ending : [ending];
}

function unpack(stored: StoredOutcome, readLarge: (number: number) => StoredEnding): CallOutcome {
  const { name, occurrence, startedAt, endedAt, after, from, sizeBytes, particulars } = stored;
  const [
    kept,
    method = 'step',
    attempts = 1,
    hasUndo = false,
    signature,
    lineage,
    retries,
    isDetour,
  ]: Particulars = typeof particulars === 'object' ? particulars : [particulars];
  const read = typeof kept === 'number' ? readLarge(kept) : kept;
  const ending = Array.isArray(read) ? { value: read[0], sizeBytes } : (read as Ending | undefined);
  return {
    name,
    occurrence,
    method,
    startedAt,
    after,
    from,
    endedAt,
    attempts,
    hasUndo,
    ending: retries === undefined ? ending : undefined,
    signature,
    lineage,
    reopened: retries === undefined ? undefined : { retries, ending },
    isDetour,
  };
}
