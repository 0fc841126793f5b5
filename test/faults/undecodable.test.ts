import { readdirSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { Packr } from 'msgpackr';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connect, workflow } from 'waitstate';
import { openLmdb } from '../../src/store/lmdb.js';
import { openOwnedDatabase } from '../../src/store/open.js';
import { waitstate } from '../cli/support.js';
import { ManualClock } from '../support/manual-clock.js';
import { startOn } from '../support/start.js';
import { tempDirectory } from '../support/stores.js';
import { rejection, until } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';
import { allRows } from './stores.js';

/** As formats 1 and 2 could: msgpackr writes this body once it has met a key `__keys__`. */
async function spoil(path: string, matches: (key: string) => boolean): Promise<void> {
  const packr = new Packr();
  packr.pack({ order: 1, __keys__: 1 });
  const body = packr.pack([{ order: 2 }]);
  const lmdb = openLmdb(path);
  const keys = allRows(lmdb).flatMap(({ key }) => (matches(key) ? key : []));
  expect(keys).not.toEqual([]);
  const rows = keys.map((key) => {
    const row = Buffer.concat([Buffer.alloc(4), body]);
    row.writeUInt32LE(crc32(body, crc32(key)));
    return [key, row] as const;
  });
  await lmdb.commit(new Map(rows)).finally(() => lmdb.close());
}

const HOUR = 3_600_000;
const never = () => new Promise(() => {});
const read = ({ text = '' }) => ({ length: text.length });

/** Each is left in its situation by an engine whose handlers never end. */
const situations = {
  'whose timer is due': [() => workflow('flow').delay(HOUR).step('read', read), 'sleeping'],
  'that is queued': [(work) => workflow('flow').step('read', work, { queue: 'one' }), 'running'],
  'that was in a step': [(work) => workflow('flow').step('read', work), 'running'],
  'with items to do': [
    (work) => workflow('flow').forEach('rows', work, { name: 'all', queue: 'one' }),
    'running',
  ],
  'in a script': [
    (work) =>
      workflow('flow').script('all', (state, run) => run.step('read', () => work(state), { queue: 'one' })),
    'running',
  ],
} as const;

const IDS = ['first', 'bad', 'last'];

async function engineOn(path: string, clock: ManualClock, flow) {
  const options = { workflows: [flow], queues: { one: { concurrency: 1 } } };
  const engine = await startOn(await openOwnedDatabase(path, 'reject'), clock.environment(), options);
  onTestFinished(() => engine.close({ timeout: 0 }));
  return engine;
}

async function storeOf(situation: keyof typeof situations) {
  const [define, status] = situations[situation];
  const [path, clock, flow] = [tempDirectory(), new ManualClock(), define(never)];
  const engine = await engineOn(path, clock, flow);
  for (const id of IDS) await engine.dispatch(flow, { text: 'x'.repeat(9000), rows: [1, 2] }, { id });
  await until(engine, 'last', status);
  const closing = engine.close({ timeout: 0 });
  await clock.idle();
  await closing;
  clock.now += 2 * HOUR;
  return { path, open: (directory = path) => engineOn(directory, clock, define(read)) };
}

describe.each(['run/bad', 'part/bad\0bulk'])(
  'a row %j that matches its checksum and cannot be decoded',
  (key) => {
    test.each(Object.keys(situations))('harms only its run, %s', async (situation) => {
      const warnings = gatherWarnings();
      const { path, open } = await storeOf(situation);
      await spoil(path, (one) => one === key);
      for (const id of ['new', 'newer']) {
        const engine = await open();
        await engine.dispatch('flow', { text: '', rows: [] }, { id });
        for (const sound of ['first', 'last']) await engine.result(sound);
        expect(await rejection(engine.status('bad'))).toMatchObject({
          code: 'store_corrupt',
          id: 'bad',
          message: expect.stringContaining('cannot be decoded'),
        });
        await engine.close();
      }
      expect(warnings.length).toBeGreaterThan(0);
      for (const warning of warnings) expect(warning).toContain('WAITSTATE_DAMAGED: Run "bad" is damaged');
    });

    test('is named by verify and by backups, and salvage saves the other runs', async () => {
      const { path, open } = await storeOf('whose timer is due');
      await spoil(path, (one) => one === key);
      const [backup, compact, salvaged] = [tempDirectory(), tempDirectory(), tempDirectory()];
      for (const command of [['verify'], ['backup', backup], ['backup', compact, '--compact']]) {
        const { code, out, err } = await waitstate(...command, '--store', path);
        expect(code).toBe(4);
        expect(out + err).toMatch(/bad.*" cannot be decoded.*waitstate salvage/);
      }
      expect([...readdirSync(backup), ...readdirSync(compact)]).toEqual([]);

      const { code, out } = await waitstate('salvage', salvaged, '--json', '--store', path);
      expect(code).toBe(0);
      expect(JSON.parse(out).findings).toMatchObject([
        { kind: 'damage', message: expect.stringContaining('cannot be decoded') },
        { kind: 'lost', id: 'bad' },
      ]);
      expect(await waitstate('verify', '--store', salvaged)).toMatchObject({ code: 0 });
      const engine = await open(salvaged);
      for (const id of ['first', 'last']) expect(await engine.result(id)).toMatchObject({ length: 9000 });
    });
  },
);

test('a queued command that cannot be decoded is dropped with a warning, and the next is applied', async () => {
  const warnings = gatherWarnings();
  const { path, open } = await storeOf('that was in a step');
  await using connection = await connect({ path });
  await connection.dispatch('flow', { text: '' }, { id: 'lost' });
  await spoil(path, (key) => key.startsWith('inbox/'));
  await connection.dispatch('flow', { text: 'ab' }, { id: 'next' });
  const engine = await open();
  expect(await engine.result('next')).toMatchObject({ length: 2 });
  expect(warnings).toEqual([expect.stringContaining('cannot be decoded')]);
});
