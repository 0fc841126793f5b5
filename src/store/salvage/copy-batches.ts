import { rowsUnder } from '../audit/scan.js';
import { pageKey } from '../batches.js';
import { sortable } from '../keys.js';
import type { Copy } from './copy.js';
import type { Findings } from './findings.js';

/** A `dispatchMany` that was under way goes on with the pages that are left. */
export function* copyBatches(copy: Copy, findings: Findings): Generator<void, void> {
  const { database, store, damage } = copy.source;
  const known = new Set<string>();
  let isIncomplete = false;
  for (const [number, batch] of store.batches.all()) {
    known.add(sortable(number));
    // One on a stray page may have ended long ago.
    const isSound = !damage.gaps.touches(`batch/${sortable(number)}`);
    isIncomplete ||= !isSound;
    if (!isSound || !batch.isSealed) continue;
    for (let page = batch.nextPage; page < batch.pageCount; page++) {
      if (!copy.take(`entries/${pageKey(number, page)}`)) {
        isIncomplete = true;
        copy.store.batches.putPage(number, page, []);
      }
      yield;
    }
    copy.store.batches.put(number, batch);
    copy.cover({ sequence: number });
  }
  for (const { key } of rowsUnder(database, 'entries/'))
    isIncomplete ||= !known.has(key.split('/')[1] as string);
  if (isIncomplete)
    findings.damage('A dispatchMany that was under way may not start all of its runs. Make the call again.');
}
