import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { VALUES } from '../large-values.js';
import { largeValueIn, outcomesIn } from '../outcome-list.js';
import type { RunRecord } from '../run-record.js';
import type { Store } from '../store.js';
import { rowsUnder } from './scan.js';

export function* valueProblems({ calls, values }: Store, { id, script }: RunRecord): Generator<string, void> {
  for (let place = 0; place < (script?.places ?? 0); place++) {
    const number = calls.outcomes.largeValueOf(id, place);
    if (number !== undefined && !values.has(number)) yield 'lacks the value of a call';
  }
}

/** No large value is left over. */
export function* auditValues(database: Database, { values }: Store): Generator<string, void> {
  let strays = 0;
  for (const { key } of rowsUnder(database, VALUES)) strays += values.countIn(key);
  for (const { key, value } of strays > 0 ? rowsUnder(database, 'part/') : []) {
    if (!/\0calls\/\d+$/u.test(key)) continue;
    for (const number of outcomesIn(decodeRow(key, value)).map(largeValueIn))
      if (number !== undefined && values.has(number)) strays--;
  }
  if (strays > 0) yield `Large values that belong to no call: ${strays}.`;
}
