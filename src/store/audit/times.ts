import { isDeepStrictEqual } from 'node:util';
import { isFinished } from '../../contract/statuses.js';
import { quote } from '../../contract/text.js';
import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import type { RunRecord } from '../run-record.js';
import type { Store } from '../store.js';
import { nodeAt, nodeKey, SLOTS, type Slot, spanOfNode } from '../time-index.js';
import { type Audit, rowsUnder } from './scan.js';

const rowKey = (level: number, number: number): string => `times/${nodeKey(level, number)}`;

/** The index by time has each run's times and no others, and each of its nodes agrees with the one above. */
export class TimeAudit implements Audit {
  #listedRuns = 0;

  constructor(
    private readonly database: Database,
    private readonly store: Store,
  ) {}

  *add(run: RunRecord): Generator<string, void> {
    const { sequence, createdAt, updatedAt, status } = run;
    const slot = this.#slot(0, sequence);
    if (slot) this.#listedRuns++;

    if (!isDeepStrictEqual(slot, isFinished(status) ? [createdAt, updatedAt] : [createdAt]))
      yield slot ? 'has other times than the index by time gives it' : 'lacks its entry in the index by time';
  }

  *end(): Generator<string, void> {
    let strays = -this.#listedRuns;
    for (const { key, value } of rowsUnder(this.database, 'times/')) {
      const [, levelText, numberText = ''] = key.split('/');
      const [level, number] = [Number(levelText), Number.parseInt(numberText, 16)];
      const slots = decodeRow(key, value) as Slot[];
      const isOpen = number === nodeAt(level, this.store.head.sequence);
      if (!isOpen && !isDeepStrictEqual(this.#slot(level + 1, number), spanOfNode(level, slots)))
        yield `Row ${quote(key)} does not agree with the row above it in the index by time.`;
      for (const [index, slot] of slots.entries()) {
        if (slot && level === 0) strays++;
        else if (slot && !this.database.get(rowKey(level - 1, number * SLOTS + index)))
          yield `Row ${quote(key)} lists a row of the index by time that is missing.`;
      }
    }
    if (strays > 0) yield `Entries in the index by time that belong to no run: ${strays}.`;
  }

  #slot(level: number, place: number): Slot {
    const key = rowKey(level, Math.floor(place / SLOTS));
    const row = this.database.get(key);
    return (row && (decodeRow(key, row) as Slot[])[place % SLOTS]) ?? null;
  }
}
