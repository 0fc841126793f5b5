import { quote } from '../../contract/text.js';
import { pageKey } from '../batches.js';
import type { Database } from '../database.js';
import type { Store } from '../store.js';
import { rowsUnder } from './scan.js';

/** Each `dispatchMany` that is under way has the pages that it has yet to read, and there are no others. */
export function* auditBatches(database: Database, store: Store): Generator<string, void> {
  const pages = new Set<string>();
  for (const [number, { nextPage, pageCount }] of store.batches.all())
    for (let page = nextPage; page < pageCount; page++) pages.add(`entries/${pageKey(number, page)}`);
  for (const { key } of rowsUnder(database, 'entries/'))
    if (!pages.delete(key)) yield `Row ${quote(key)} belongs to no dispatchMany.`;
  for (const key of pages)
    yield `A dispatchMany lacks row ${quote(key)}, with runs that it has yet to start.`;
}
