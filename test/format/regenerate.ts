// Writes the newest format's store: `npm run snapshot:format`. See docs/format.md for when that is right.
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { connect, workflow } from 'waitstate';
import { rowsUnder } from '../../src/store/audit/scan.js';
import { decodeRow } from '../../src/store/codec.js';
import { DATA_FILE } from '../../src/store/files.js';
import { FORMAT_ROW } from '../../src/store/format.js';
import { JOURNAL, type JournalEntry } from '../../src/store/journal.js';
import { openLmdb } from '../../src/store/lmdb.js';
import { openOwnedDatabase } from '../../src/store/open.js';
import { Store } from '../../src/store/store.js';
import { ManualClock } from '../support/manual-clock.js';
import { openWith, storedFile } from './engine.js';
import { beginWideCalls, writeGraphs } from './graphs.js';
import { FAN_OUT, reach, runsOf } from './runs.js';
import { workflowsOf } from './workflows.js';

// Failed runs keep their stacks, which would put the paths of this checkout in the store.
Error.stackTraceLimit = 0;

const clock = new ManualClock();
let ids = 0;
const environment = () => ({ ...clock.environment(), newId: () => `old-${String(++ids).padStart(3, '0')}` });

async function writeRuns(path: string): Promise<void> {
  const { workflows } = workflowsOf('old');
  const database = await openOwnedDatabase(path, 'reject');
  let die: () => void;
  const hasDied = new Promise<void>((resolve) => {
    die = resolve;
  });
  const commit = database.commit.bind(database);
  let isLast = false;
  const begun = new Set<string>();
  database.commit = async (writes) => {
    await commit(writes);
    // A sweep has begun once it has deleted one of its rows.
    for (const [key, value] of isLast ? writes : []) {
      if (value === undefined) begun.add(key.split('/')[0]);
      else if (key.startsWith(JOURNAL))
        for (const [family, changes] of (decodeRow(key, value) as JournalEntry)[3])
          if (changes.includes(undefined)) begun.add(family);
    }
    if (['input', 'match', 'entries'].every((table) => begun.has(table))) await new Promise(die);
  };
  clock.batchSize = 2;
  const engine = await openWith(environment(), database, workflows);
  for (const { id, input, before, prepare, status } of runsOf(FORMAT_ROW.version).slice(0, -1)) {
    await before?.(engine, id);
    await engine.dispatch(id.split('/')[0], input, { id });
    await prepare?.(engine, id);
    if (status !== 'blocked') await reach(engine, id, status);
    // A status does not show that the handlers before the one that hangs are done.
    for (let count = -1; count !== (await engine.stats()).snapshots.count; await clock.idle())
      count = (await engine.stats()).snapshots.count;
  }
  await writeGraphs(engine);
  await engine.register(workflow('blocked').step('another', () => {}));
  isLast = true;
  beginWideCalls(engine);
  while (!begun.has('entries') || !begun.has('match')) await setImmediate();
  // The last commits stay in the journal, so that later releases have to read one.
  Store.prototype.snapshot = Store.prototype.commit;
  void engine.dispatch('heirs', FAN_OUT.input, { id: FAN_OUT.id });
  await hasDied;
  clock.drop();
  await database.close();
}

/** With no engine there, they stay in the inbox. */
async function queueCommands(path: string): Promise<void> {
  const connection = await connect({ path });
  await connection.dispatch('step', { shared: 'queued' }, { id: 'step/late' });
  await connection.approve('gate/waiting', 'yes');
  await connection.close();
}

/** One commit in key order leaves no free pages, and none of the rows that were deleted. */
async function compact(from: string, to: string): Promise<void> {
  mkdirSync(to);
  const [source, target] = [openLmdb(from), openLmdb(to)];
  await target.commit(new Map(Array.from(rowsUnder(source, ''), ({ key, value }) => [key, value])));
  await Promise.all([source.close(), target.close()]);
}

const scratch = mkdtempSync(join(tmpdir(), 'waitstate-format-'));
try {
  await writeRuns(join(scratch, 'written'));
  await queueCommands(join(scratch, 'written'));
  await compact(join(scratch, 'written'), join(scratch, 'compact'));
  const file = storedFile(FORMAT_ROW.version);
  copyFileSync(join(scratch, 'compact', DATA_FILE), file);
  console.log(`Wrote ${file}: ${statSync(file).size} bytes`);
} finally {
  rmSync(scratch, { recursive: true });
}
