import { join } from 'node:path';
import { expect, test } from 'vitest';
import { EMPTY_LAYER } from '../../src/state/layers.js';
import { openOwnedDatabase } from '../../src/store/open.js';
import { Store } from '../../src/store/store.js';
import { waitstate } from '../cli/support.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { held } from './support.js';

test('a backup keeps a backfill, verify finds the rows that are lost, and salvage goes on without them', async () => {
  const [path, copy] = [join(tempDirectory(), 'backup'), join(tempDirectory(), 'copy')];
  const schedules = { s: { workflow: held, cron: '0 0 1 1 *', id: ({ date }) => date } };
  const engine = await testEngine({ schedules });
  await engine.backfill('s', { from: '2020-01-01', to: '2022-01-01' });
  await engine.backup(path);

  const database = await openOwnedDatabase(path, 'reject');
  const store = new Store(database);
  const entry = {
    id: 'kept',
    workflow: 'held',
    version: 1,
    literals: new Map(),
    priority: 0,
    input: EMPTY_LAYER,
  };
  store.table('promised').delete('2021-01-01');
  store.batches.put(99, { isSealed: true, pageCount: 2, nextPage: 0 });
  store.batches.putPage(99, 1, [entry]);
  await store.commit();
  await database.close();

  expect((await waitstate('verify', '--store', path)).out).toMatch(/dispatchMany lacks.*\n.*not set aside/);
  expect((await waitstate('salvage', copy, '--store', path)).out).toContain('Make the call again');
  expect((await waitstate('verify', '--store', copy)).out).toContain('is sound');
  const next = await testEngine({ path: copy, schedules });
  expect(await next.status('kept')).toBeDefined();
  await next.signal('2020-01-01', 'go');
  await expect.poll(() => next.status('2021-01-01')).toBeDefined();
});
