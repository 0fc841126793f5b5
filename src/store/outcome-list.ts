import type { CallOutcome, Ending } from '../rules/script/calls.js';
import { Column, type PackedColumn } from './column.js';

/** The number of its large value, a list of a small one, or any other ending as it is. */
export type StoredEnding = number | readonly [value: unknown] | Ending | undefined;

/** All but the first are left out for a plain step. */
export type Particulars = readonly [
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

export interface StoredOutcome
  extends Pick<CallOutcome, 'name' | 'occurrence' | 'startedAt' | 'endedAt' | 'after' | 'from'> {
  readonly place: number;
  readonly sizeBytes: number;
  /** A plain step with a large value has only the number of that. */
  readonly particulars: Particulars | number;
}

/** In place of the particulars of an outcome that is deleted. */
export const DELETED = 0;

export function largeValueIn(stored: StoredOutcome | undefined): number | undefined {
  const ending = typeof stored?.particulars === 'object' ? stored.particulars[0] : stored?.particulars;
  return typeof ending === 'number' ? ending : undefined;
}

/** The time that the others count from, the numbers of each outcome, and the names and particulars that those point to. */
type PackedOutcomes = readonly [since: number, numbers: PackedColumn, others: readonly unknown[]];

const PLACE = 0;
const NAME = 1;
const OCCURRENCE = 2;
const STARTED_AT = 3;
const ENDED_AT = 4;
const AFTER = 5;
const FROM = 6;
const SIZE = 7;
const PARTICULARS = 8;
const NUMBERS = 9;

const packing = new Column();

/** Outcomes by index. They lie in a column, as they are stored, and are objects only on their way in and out. */
export class OutcomeList {
  readonly #column = new Column();
  #others: unknown[] = [];
  #lastNameAt = 0;

  get length(): number {
    return this.#column.length / NUMBERS;
  }

  at(index: number): StoredOutcome {
    return outcomeAt(this.#column.numbers, index * NUMBERS, 0, this.#others);
  }

  placeAt(index: number): number {
    return this.#column.numbers[index * NUMBERS + PLACE] as number;
  }

  isDeleted(index: number): boolean {
    return this.#column.numbers[index * NUMBERS + PARTICULARS] === DELETED;
  }

  add(outcome: StoredOutcome): void {
    const { name, particulars } = outcome;
    const others = this.#others;
    if (others[this.#lastNameAt] !== name) this.#lastNameAt = others.push(name) - 1;
    const at = this.#column.extend(NUMBERS);
    const { numbers } = this.#column;
    numbers[at + PLACE] = outcome.place;
    numbers[at + NAME] = this.#lastNameAt;
    numbers[at + OCCURRENCE] = outcome.occurrence;
    numbers[at + STARTED_AT] = outcome.startedAt;
    numbers[at + ENDED_AT] = outcome.endedAt;
    numbers[at + AFTER] = outcome.after;
    numbers[at + FROM] = outcome.from;
    numbers[at + SIZE] = outcome.sizeBytes;
    numbers[at + PARTICULARS] = typeof particulars === 'number' ? particulars : -others.push(particulars);
  }

  pack(indexes: readonly number[]): PackedOutcomes {
    const source = this.#column.numbers;
    const since = source[(indexes[0] as number) * NUMBERS + STARTED_AT] as number;
    const others: unknown[] = [];
    const names = new Map<unknown, number>();
    packing.extend(indexes.length * NUMBERS);
    const { numbers } = packing;
    for (let count = 0; count < indexes.length; count++) {
      const from = (indexes[count] as number) * NUMBERS;
      const at = count * NUMBERS;
      for (let field = 0; field < NUMBERS; field++) numbers[at + field] = source[from + field] as number;
      const name = this.#others[numbers[at + NAME] as number];
      const particulars = numbers[at + PARTICULARS] as number;
      const nameAt = names.get(name) ?? others.length;
      if (nameAt === others.length) names.set(name, others.push(name) - 1);
      numbers[at + NAME] = nameAt;
      numbers[at + STARTED_AT] = (source[from + STARTED_AT] as number) - since;
      numbers[at + ENDED_AT] = (source[from + ENDED_AT] as number) - since;
      if (particulars < 0) numbers[at + PARTICULARS] = -others.push(this.#others[-particulars - 1]);
    }
    return [since, packing.take(), others];
  }

  clear(): void {
    this.#column.clear();
    this.#others = [];
  }
}

export function packOutcomes(outcomes: readonly StoredOutcome[]): PackedOutcomes {
  const list = new OutcomeList();
  for (const outcome of outcomes) list.add(outcome);
  return list.pack([...outcomes.keys()]);
}

/** For what `pack` gave. */
export function outcomesIn(packed: unknown): StoredOutcome[] {
  const [since, numbers, others] = packed as PackedOutcomes;
  const outcomes: StoredOutcome[] = [];
  for (let at = 0; at < numbers.length; at += NUMBERS) outcomes.push(outcomeAt(numbers, at, since, others));
  return outcomes;
}

function outcomeAt(
  numbers: PackedColumn,
  at: number,
  since: number,
  others: readonly unknown[],
): StoredOutcome {
  const particulars = numbers[at + PARTICULARS] as number;
  return {
    place: numbers[at + PLACE] as number,
    name: others[numbers[at + NAME] as number] as string,
    occurrence: numbers[at + OCCURRENCE] as number,
    startedAt: since + (numbers[at + STARTED_AT] as number),
    endedAt: since + (numbers[at + ENDED_AT] as number),
    after: numbers[at + AFTER] as number,
    from: numbers[at + FROM] as number,
    sizeBytes: numbers[at + SIZE] as number,
    particulars: particulars < 0 ? (others[-particulars - 1] as Particulars) : particulars,
  };
}
