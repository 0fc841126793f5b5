import { Column, type PackedColumn } from './column.js';
import { type RunChange, strideChange } from './run-changes.js';
import type { RunRecord } from './run-record.js';
import { ENTRY_FIELDS } from './timeline.js';

const NUMBERS = 8;

/** The strides of one commit, as a column of numbers and one text.  */
export class Strides {
  readonly #column = new Column();
  #texts: string[] = [];

  /** For a record that has just taken one. */
  add({ timeline, createdAt, updatedAt, script }: RunRecord): void {
    const kept = timeline.length - ENTRY_FIELDS;
    const call = timeline[kept + 3] as string | number;
    const current = script?.current as string;
    const at = this.#column.extend(NUMBERS);
    const { numbers } = this.#column;
    numbers[at] = kept;
    numbers[at + 1] = timeline[kept] as number;
    numbers[at + 2] = timeline[kept + 1] as number;
    numbers[at + 3] = timeline[kept + 2] as number;
    numbers[at + 4] = typeof call === 'number' ? call : -call.length;
    numbers[at + 5] = updatedAt - createdAt;
    numbers[at + 6] = script?.places as number;
    numbers[at + 7] = current.length;
    if (typeof call === 'string') this.#texts.push(call);
    this.#texts.push(current);
  }

  take(): unknown[] {
    if (this.#texts.length === 0) return [];
    const text = this.#texts.join('');
    this.#texts = [];
    return [this.#column.take(), text];
  }
}

/** For what `take` gave. */
export function* stridesIn(taken: readonly unknown[]): Generator<RunChange, void> {
  const [numbers, text] = taken as [PackedColumn, string];
  let end = 0;
  const next = (length: number): string => {
    end += length;
    return text.slice(end - length, end);
  };
  for (let start = 0; start < numbers.length; start += NUMBERS) {
    const at = (field: number): number => numbers[start + field] as number;
    const call = at(4) > 0 ? at(4) : next(-at(4));
    yield strideChange([at(0), at(1), at(2), at(3), call], at(5), at(6), next(at(7)));
  }
}
