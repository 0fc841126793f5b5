import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { valueKey } from '../large-values.js';
import { largeValueIn, outcomesIn } from '../outcome-list.js';
import { rowsUnder } from './scan.js';

/** No large value is left over. One that is lacking shows with its run's other rows. */
export function* auditValues(database: Database): Generator<string, void> {
  let strays = 0;
  for (const _ of rowsUnder(database, 'value/')) strays++;
  for (const { key, value } of strays > 0 ? rowsUnder(database, 'part/') : []) {
    if (!/\0calls\/\d+$/u.test(key)) continue;
    for (const largeValue of outcomesIn(decodeRow(key, value)).map(largeValueIn))
      if (largeValue !== undefined && database.get(valueKey(largeValue))) strays--;
  }
  if (strays > 0) yield `Large values that belong to no call: ${strays}.`;
}
