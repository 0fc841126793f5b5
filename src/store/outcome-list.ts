import type { CallOutcome, Ending } from '../rules/script/calls.js';
import { Column, type PackedColumn } from './column.js';
import { readValue, writePiece } from './messagepack.js';
import { Pieces } from './pieces.js';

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

/** In place of the particulars of a deletion, whose `occurrence` is how many more places of its page go with it. */
export const DELETED = 0;

export function largeValueIn(stored: StoredOutcome | undefined): number | undefined {
  const ending = typeof stored?.particulars === 'object' ? stored.particulars[0] : stored?.particulars;
  return typeof ending === 'number' ? ending : undefined;
}

/** The time that the others count from, the numbers of each outcome, and the names and the encoded particulars that those point to. */
type PackedOutcomes = readonly [
  since: number,
  numbers: PackedColumn,
  names: readonly string[],
  particulars?: Uint8Array,
];

const PLACE = 0;
const NAME = 1;
const OCCURRENCE = 2;
const STARTED_AT = 3;
const ENDED_AT = 4;
const AFTER = 5;
const FROM = 6;
const SIZE = 7;
/** Below zero, it counts the particulars from -1. */
const PARTICULARS = 8;
const NUMBERS = 9;

const packing = new Column();

/** Outcomes by index. They lie in a column, as they are stored, and are objects only on their way in and out. */
export class OutcomeList {
  readonly #column = new Column();
  readonly #particulars = new Pieces();
  #names: string[] = [];

  get length(): number {
    return this.#column.length / NUMBERS;
  }

  at(index: number): StoredOutcome {
    // A copy, since a buffer in the value would be a view of the pieces.
    const read = (piece: number): Particulars =>
      (readValue(this.#particulars.listOf([piece], 0), 0) as [Particulars])[0];
    return outcomeAt(this.#column.numbers, index * NUMBERS, 0, this.#names, read);
  }

  placeAt(index: number): number {
    return this.#column.numbers[index * NUMBERS + PLACE] as number;
  }

  lastPlaceAt(index: number): number {
    const more = this.isDeleted(index) ? (this.#column.numbers[index * NUMBERS + OCCURRENCE] as number) : 0;
    return this.placeAt(index) + more;
  }

  isDeleted(index: number): boolean {
    return this.#column.numbers[index * NUMBERS + PARTICULARS] === DELETED;
  }

  /** Gives the size of what it holds besides numbers. */
  add(outcome: StoredOutcome): number {
    const { name, particulars } = outcome;
    const piece = typeof particulars === 'number' ? undefined : writePiece(particulars);
    if (this.#names.at(-1) !== name) this.#names.push(name);
    const at = this.#column.extend(NUMBERS);
    const { numbers } = this.#column;
    numbers[at + PLACE] = outcome.place;
    numbers[at + NAME] = this.#names.length - 1;
    numbers[at + OCCURRENCE] = outcome.occurrence;
    numbers[at + STARTED_AT] = outcome.startedAt;
    numbers[at + ENDED_AT] = outcome.endedAt;
    numbers[at + AFTER] = outcome.after;
    numbers[at + FROM] = outcome.from;
    numbers[at + SIZE] = outcome.sizeBytes;
    numbers[at + PARTICULARS] = piece ? -1 - this.#particulars.add(piece) : (particulars as number);
    return name.length + (piece?.length ?? 0);
  }

  pack(indexes: readonly number[]): PackedOutcomes {
    const source = this.#column.numbers;
    const since = source[(indexes[0] as number) * NUMBERS + STARTED_AT] as number;
    const names = new Map<string, number>();
    const pieces: number[] = [];
    packing.extend(indexes.length * NUMBERS);
    const { numbers } = packing;
    for (let count = 0; count < indexes.length; count++) {
      const from = (indexes[count] as number) * NUMBERS;
      const at = count * NUMBERS;
      for (let field = 0; field < NUMBERS; field++) numbers[at + field] = source[from + field] as number;
      const name = this.#names[source[from + NAME] as number] as string;
      const nameAt = names.get(name) ?? names.size;
      const particulars = source[from + PARTICULARS] as number;
      if (nameAt === names.size) names.set(name, nameAt);
      numbers[at + NAME] = nameAt;
      numbers[at + STARTED_AT] = (source[from + STARTED_AT] as number) - since;
      numbers[at + ENDED_AT] = (source[from + ENDED_AT] as number) - since;
      if (particulars < 0) numbers[at + PARTICULARS] = -pieces.push(-1 - particulars);
    }
    const packed = [since, packing.take(), [...names.keys()]] as const;
    return pieces.length > 0 ? [...packed, this.#particulars.listOf(pieces, 0)] : packed;
  }

  clear(): void {
    this.#column.clear();
    this.#particulars.clear();
    this.#names = [];
  }
}

export function packOutcomes(outcomes: readonly StoredOutcome[]): PackedOutcomes {
  const list = new OutcomeList();
  for (const outcome of outcomes) list.add(outcome);
  return list.pack([...outcomes.keys()]);
}

/** For what `pack` gave. */
export function outcomesIn(packed: unknown): StoredOutcome[] {
  const [since, numbers, names, encoded] = packed as PackedOutcomes;
  const particulars = encoded ? (readValue(encoded, 0) as Particulars[]) : [];
  const outcomes: StoredOutcome[] = [];
  for (let at = 0; at < numbers.length; at += NUMBERS)
    outcomes.push(outcomeAt(numbers, at, since, names, (index) => particulars[index] as Particulars));
  return outcomes;
}

function outcomeAt(
  numbers: PackedColumn,
  at: number,
  since: number,
  names: readonly string[],
  particularsAt: (index: number) => Particulars,
): StoredOutcome {
  const particulars = numbers[at + PARTICULARS] as number;
  return {
    place: numbers[at + PLACE] as number,
    name: names[numbers[at + NAME] as number] as string,
    occurrence: numbers[at + OCCURRENCE] as number,
    startedAt: since + (numbers[at + STARTED_AT] as number),
    endedAt: since + (numbers[at + ENDED_AT] as number),
    after: numbers[at + AFTER] as number,
    from: numbers[at + FROM] as number,
    sizeBytes: numbers[at + SIZE] as number,
    particulars: particulars < 0 ? particularsAt(-1 - particulars) : particulars,
  };
}
