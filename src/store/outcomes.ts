import { unlessDamaged } from '../rules/refusals.js';
import type { CallOutcome, Ending } from '../rules/script/calls.js';
import { leftOut } from '../rules/script/saved-calls.js';
import type { LargeValues } from './large-values.js';
import { OutcomePages } from './outcome-pages.js';
import type { Rows } from './rows.js';

/** The number of its large value, a list of a small one, or any other ending as it is. */
type StoredEnding = number | readonly [value: unknown] | Ending | undefined;

export type StoredOutcome = readonly [
  name: string,
  occurrence: number,
  startedAt: number,
  durationMs: number,
  after: number,
  from: number,
  sizeBytes: number,
  ending: StoredEnding,
  method?: CallOutcome['method'],
  attempts?: number,
  hasUndo?: boolean,
  signature?: CallOutcome['signature'],
  lineage?: CallOutcome['lineage'],
  /** Set if a retry has reopened it, or it was cut short. Then the ending is the one that it had. */
  retries?: number,
  isDetour?: boolean,
];

// A value up to this size takes no more than the rest of its outcome.
const SMALL_VALUE_BYTES = 256;

/** The number of the outcome's large value, if it has one. */
export const largeValueIn = (stored: StoredOutcome | undefined): number | undefined =>
  typeof stored?.[7] === 'number' ? stored[7] : undefined;

/** How the calls of runs' scripts ended, by place. */
export class Outcomes {
  readonly #pages: OutcomePages<StoredOutcome>;

  constructor(
    rows: Rows,
    private readonly values: LargeValues,
  ) {
    this.#pages = new OutcomePages(rows);
  }

  get(id: string, place: number): CallOutcome | undefined {
    const stored = this.#pages.get(id, place);
    return stored && unpack(stored, (number) => this.values.require(number, id) as StoredEnding);
  }

  /** With a large value left out, unless that is the ids of the children that the call started. */
  inBrief(id: string, place: number): CallOutcome | undefined {
    const stored = this.#pages.get(id, place);
    return stored?.[8]?.startsWith('start')
      ? this.get(id, place)
      : stored && unpack(stored, () => leftOut(stored[6]));
  }

  has(id: string, place: number): boolean {
    return this.#pages.get(id, place) !== undefined;
  }

  largeValueOf(id: string, place: number): number | undefined {
    return largeValueIn(this.#pages.get(id, place));
  }

  /** For a place that has none. */
  add(id: string, place: number, outcome: CallOutcome): void {
    this.#pages.set(id, place, this.#pack(outcome));
  }

  put(id: string, place: number, outcome: CallOutcome): void {
    this.delete(id, place);
    this.add(id, place, outcome);
  }

  delete(id: string, place: number): void {
    const remove = (): void => this.#pages.set(id, place, undefined);
    const stored = unlessDamaged(() => this.#pages.get(id, place), remove);
    const large = largeValueIn(stored);
    if (large !== undefined) this.values.delete(large);
    if (stored) remove();
  }

  #pack(outcome: CallOutcome): StoredOutcome {
    const {
      name,
      occurrence,
      startedAt,
      after,
      from,
      method,
      attempts,
      hasUndo,
      signature,
      lineage,
      reopened,
      isDetour,
    } = outcome;
    const ending = outcome.ending ?? reopened?.ending;
    const durationMs = outcome.endedAt - startedAt;
    const valued = ending && 'value' in ending ? ending : undefined;
    const sizeBytes = valued?.sizeBytes ?? 0;
    let stored: StoredEnding = valued && !valued.signal ? [valued.value] : ending;
    if (sizeBytes > SMALL_VALUE_BYTES || valued?.signal?.data !== undefined) stored = this.values.add(stored);
    const usual = [name, occurrence, startedAt, durationMs, after, from, sizeBytes, stored] as const;
    const isPlain =
      method === 'step' && attempts === 1 && !hasUndo && !(signature ?? lineage ?? reopened ?? isDetour);
    return isPlain
      ? usual
      : [...usual, method, attempts, hasUndo, signature, lineage, reopened?.retries, isDetour];
  }
}

function unpack(stored: StoredOutcome, readLarge: (number: number) => StoredEnding): CallOutcome {
  const [
    name,
    occurrence,
    startedAt,
    durationMs,
    after,
    from,
    sizeBytes,
    kept,
    method = 'step',
    attempts = 1,
    hasUndo = false,
    signature,
    lineage,
    retries,
    isDetour,
  ] = stored;
  const read = typeof kept === 'number' ? readLarge(kept) : kept;
  const ending = Array.isArray(read) ? { value: read[0], sizeBytes } : (read as Ending | undefined);
  return {
    name,
    occurrence,
    method,
    startedAt,
    after,
    from,
    endedAt: startedAt + durationMs,
    attempts,
    hasUndo,
    ending: retries === undefined ? ending : undefined,
    signature,
    lineage,
    reopened: retries === undefined ? undefined : { retries, ending },
    isDetour,
  };
}
