import { quote } from '../../contract/text.js';
import { rowsUnder } from '../audit/scan.js';
import { decodeRow } from '../codec.js';
import type { Copy } from './copy.js';
import type { Findings } from './findings.js';

/** Mends what follows from the other rows of schedules, which are copied as they are. */
export function* mendSchedules(copy: Copy, findings: Findings): Generator<void, void> {
  const { database, store } = copy.source;
  for (const [name, { last }] of store.schedules.all()) {
    if (!last || store.schedules.hasStarted(name, last.at)) continue;
    copy.store.schedules.markStarted(name, last.at);
    findings.damage(
      `Schedule ${quote(name)} has lost track of ticks that it started, so a backfill may repeat them.`,
    );
  }
  const promised = copy.store.table<null>('promised');
  let lostCount = 0;
  for (const _ of rowsUnder(database, 'promised/')) lostCount++;
  for (const { key, value } of rowsUnder(database, 'owed/')) {
    const id = decodeRow(key, value) as string;
    if (store.schedules.isPromised(id)) lostCount--;
    yield promised.put(id, null);
  }
  if (lostCount > 0) findings.damage(`Ticks of a backfill that are lost: ${lostCount}. Make the call again.`);
}
