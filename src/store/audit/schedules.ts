import { quote } from '../../contract/text.js';
import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import type { Store } from '../store.js';
import { rowsUnder } from './scan.js';

/** A schedule's last tick is marked as started, and each tick that a backfill has listed has its id set aside. */
export function* auditSchedules(database: Database, { schedules }: Store): Generator<string, void> {
  for (const [name, { last }] of schedules.all())
    if (last && !schedules.hasStarted(name, last.at))
      yield `Schedule ${quote(name)} lacks the mark of its last tick, so a backfill could start that again.`;

  let surplus = 0;
  for (const _ of rowsUnder(database, 'promised/')) surplus++;
  for (const { key, value } of rowsUnder(database, 'owed/')) {
    const id = decodeRow(key, value) as string;
    if (schedules.isPromised(id)) surplus--;
    else yield `A backfill is to start run ${quote(id)}, but that id is not set aside.`;
  }
  if (surplus > 0) yield `Ids that are set aside for no tick of a backfill: ${surplus}.`;
}
