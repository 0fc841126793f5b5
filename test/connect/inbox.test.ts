import { expect, onTestFinished, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { encodeRow } from '../../src/store/codec.js';
import { REPLY_LIFETIME_MS, requestKey } from '../../src/store/inbox.js';
import { openLmdb } from '../../src/store/lmdb.js';
import { eventually, until } from '../support/until.js';
import { inboxOf, site, warnings } from './support.js';

const review = workflow('review').waitForApproval();

function freeze(...toFake: ('Date' | 'performance' | 'setInterval' | 'clearInterval')[]) {
  vi.useFakeTimers({ toFake });
  onTestFinished(() => void vi.useRealTimers());
}

/** As a client that is killed before it rings. Bytes are written as they are. */
async function writeSilently(path: string, rows: unknown[], table = 'inbox') {
  const lmdb = openLmdb(path);
  const writes = rows.map((row, place) => {
    const key = `${table}/${requestKey(place, 'gone')}`;
    return [key, row instanceof Uint8Array ? row : encodeRow(key, row)] as const;
  });
  await lmdb.commit(new Map(writes)).finally(() => lmdb.close());
}

test('the doorbell alone wakes the owner', async () => {
  freeze('setInterval', 'clearInterval');
  const { connection } = await site(review);
  const id = await connection.dispatch(review);
  await connection.approve(id, 1);
  expect(await connection.result(id)).toEqual({ approval: 1 });
});

test('a command that was never announced is found, and looking writes nothing', async () => {
  freeze('setInterval', 'clearInterval');
  const { engine, path } = await site(review);
  const id = await engine.dispatch(review);
  await engine.snapshot();
  const { count } = (await engine.stats()).snapshots;
  await vi.advanceTimersByTimeAsync(60_000);
  await engine.snapshot();
  expect((await engine.stats()).snapshots.count).toBe(count);

  await writeSilently(path, [{ type: 'cancel', id }]);
  await vi.advanceTimersByTimeAsync(1000);
  await until(engine, id, 'cancelled');
});

test('malformed rows are dropped with a warning each, and the commands after them are applied', async () => {
  const seen = warnings();
  const { connection, engine, path, reopen } = await site(review);
  const id = await engine.dispatch(review);
  await engine.close();
  const dispatch = { type: 'dispatch', workflow: 'review', id: 'x', input: { values: {} } };
  const malformed = [
    null,
    'cancel',
    { type: 'explode', id },
    { type: 'cancel', id: {} },
    { type: 'signal', id, name: 7 },
    { type: 'approve', id, idempotencyKey: 7 },
    { type: 'prune' },
    { ...dispatch, input: null },
    { ...dispatch, input: { values: [1] } },
    { ...dispatch, priority: 'high' },
    { ...dispatch, literals: new Map([['step', [7]]]) },
  ];
  await writeSilently(path, [...malformed, dispatch]);
  await connection.approve(id, 'yes');
  const next = await reopen();
  expect(await next.result(id)).toEqual({ approval: 'yes' });
  expect(await next.status('x')).toMatchObject({ workflow: 'review' });
  expect(seen).toHaveLength(malformed.length);
  expect(inboxOf(connection).requests).toBe(0);
});

test('a row that fails its checksum does not stop a running owner', async () => {
  const seen = warnings();
  const { connection, engine, path } = await site(review);
  await writeSilently(path, [new Uint8Array([1, 2, 3, 4, 5])]);
  const id = await connection.dispatch(review);
  await engine.approve(id);
  expect(seen).toEqual([expect.stringContaining('checksum')]);
});

test('a refusal that nobody collects becomes a warning, and is deleted', async () => {
  freeze('Date', 'performance');
  const seen = warnings();
  const { connection, path } = await site(review);
  await writeSilently(path, [{ type: 'cancel', id: 'nobody' }]);
  await connection.dispatch(review);
  expect([inboxOf(connection), seen]).toEqual([{ requests: 0, replies: 1 }, []]);
  vi.advanceTimersByTime(REPLY_LIFETIME_MS);
  await eventually(() => expect(inboxOf(connection).replies).toBe(0));
  expect(seen).toEqual([expect.stringMatching(/cancel .* unknown_run/)]);
});
