import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { type EngineOptions, workflow } from 'waitstate';
import { readStore } from '../../src/connect/reader.js';
import { Inbox } from '../../src/store/inbox.js';
import { NewsWriter } from '../../src/store/news.js';
import { RunTable } from '../../src/store/run-table.js';
import { Store } from '../../src/store/store.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, eventually, until } from '../support/until.js';
import { testConnection } from './support.js';

const range = (length: number) => Array.from({ length }, (_, index) => index);
const echo = workflow('echo').step('one', () => ({ done: true }));
const held = workflow('held').waitForSignal('go');
const speaker = workflow('speaker')
  .waitForSignal('speak')
  .step('say', (_, { emit }) => emit('hello'))
  .waitForSignal('go');
const parent = workflow<{ items: number[] }>('parent').startWorkflows('items', speaker, { resultKey: 'ids' });

/** Neither side has its slow check, so only being woken gets a call anywhere. */
async function site(options: Partial<EngineOptions> = {}) {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  onTestFinished(() => void vi.restoreAllMocks());
  const path = tempDirectory();
  const engine = await testEngine({ path, workflows: [echo, held, speaker, parent], ...options });
  const connection = await testConnection(path);
  /** Resolves once every earlier call has had its look at the last commit, and the owner has heard the bell. */
  const caughtUp = async () => {
    await connection.result(await connection.dispatch(echo));
  };
  return { path, engine, connection, caughtUp };
}

/** A workflow whose one handler ends when it is told to. */
function slowWorkflow() {
  let release: () => void;
  const released = new Promise<object>((resolve) => {
    release = () => resolve({ done: true });
  });
  return { slow: workflow('slow').step('one', () => released), release };
}

describe.each(['step', 'periodic'] as const)('with durability %s, no timer is needed', (durability) => {
  const options = { durability, snapshotInterval: '1h' } as const;

  test('for the result of a run that ends later', async () => {
    const { slow, release } = slowWorkflow();
    const { connection, caughtUp } = await site({ ...options, workflows: [echo, slow] });
    const result = connection.result(await connection.dispatch(slow));
    await caughtUp();
    release();
    expect(await result).toEqual({ done: true });
  });

  test('for the result of a run that ended, unsaved, before anybody listened', async () => {
    const { slow, release } = slowWorkflow();
    const { connection, engine } = await site(options);
    const id = await engine.dispatch(slow);
    await engine.snapshot();
    release();
    for (const _ of range(20)) await setImmediate();
    expect(await connection.status(id)).toMatchObject({ status: 'running' });
    expect(await connection.result(id)).toEqual({ done: true });
  });
});

describe.each([
  ['entries of the journal', '1h'],
  ['snapshots', 0],
] as const)('when commits are %s', (_, snapshotInterval) => {
  test('unrelated runs cost pending results and streams no look', async () => {
    const { connection, engine, caughtUp } = await site({ snapshotInterval });
    const ids = await engine.dispatchMany(range(200).map((id) => ({ workflow: held, id: `held-${id}` })));
    await caughtUp();
    const results = ids.map((id) => connection.result(id));
    const streams = ids.map((id, index) => connection.stream(id, { descendants: index % 2 === 0 }).next());
    await caughtUp();
    const get = vi.spyOn(RunTable.prototype, 'get');
    for (const _ of range(10)) await engine.result(await engine.dispatch(echo));
    await caughtUp();
    expect(get.mock.calls.filter(([id]) => id.startsWith('held-'))).toEqual([]);
    expect(get).toHaveBeenCalled();

    await Promise.all(ids.map((id) => engine.signal(id, 'go')));
    expect(await Promise.all(results)).toHaveLength(200);
    expect((await Promise.all(streams)).every(({ done }) => done)).toBe(true);
  });

  test("a stream is woken by its chunks, by a descendant's, and by the end of the last of those", async () => {
    const { connection, engine, caughtUp } = await site({ snapshotInterval });
    const id = await engine.dispatch(parent, { items: [1] });
    const { ids } = (await engine.result(id)) as unknown as { ids: string[] };
    const streams = [connection.stream(ids[0]), connection.stream(id, { descendants: true })];
    for (const [signal, expected] of [
      ['speak', { value: { data: 'hello' } }],
      ['go', { done: true }],
    ] as const) {
      const next = Promise.all(streams.map((stream) => stream.next()));
      await caughtUp();
      await engine.signal(ids[0], signal);
      expect(await next).toMatchObject([expected, expected]);
    }
  });

  test('a reader sees only whole commits', async () => {
    const { connection, engine } = await site({ snapshotInterval });
    let isOver = false;
    const writing = (async () => {
      for (const _ of range(40)) await engine.dispatchMany(range(3).map(() => ({ workflow: held })));
      isOver = true;
    })();
    const counts = new Set<number>();
    for (; !isOver; await setImmediate()) {
      const [{ runs }, stats] = await Promise.all([connection.list({ limit: 200 }), connection.stats()]);
      counts.add(runs.length).add(Object.values(stats.runs).reduce((sum, count) => sum + count));
    }
    await writing;
    expect(counts.size).toBeGreaterThan(10);
    expect([...counts].filter((count) => count % 3 !== 0)).toEqual([]);
  });
});

test('a commit that lands in the middle of a read does not show in it', async () => {
  const { connection, engine, path } = await site({ snapshotInterval: 0 });
  const id = await engine.dispatch(held);
  const file = join(path, 'data.mdb');
  const before = readFileSync(file);
  const signalled = engine.signal(id, 'go');
  // The owner's commit goes on in another thread while this one reads.
  for (let isSeen = false; !isSeen; await setImmediate()) {
    const [first, last] = readStore(connection, ({ peek }) => {
      const first = peek(id).status;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
      return [first, peek(id).status];
    });
    expect(last).toBe(first);
    isSeen = first === 'completed';
  }
  await signalled;
  expect(readFileSync(file).equals(before)).toBe(false);
});

test('a waiting connection applies none of the journal for unrelated runs', async () => {
  const { connection, engine, caughtUp } = await site({ snapshotInterval: '1h' });
  const id = await engine.dispatch(held);
  const result = connection.result(id);
  await caughtUp();
  const latest = vi.spyOn(Store.prototype, 'latest');
  for (const _ of range(10)) await engine.result(await engine.dispatch(echo));
  expect(latest).not.toHaveBeenCalled();
  await engine.signal(id, 'go');
  await result;
  expect(latest).toHaveBeenCalled();
});

test('a burst of commands is not gone through at each commit', async () => {
  const { connection } = await site();
  const has = vi.spyOn(Inbox.prototype, 'has');
  await Promise.all(range(3000).map(() => connection.dispatch(held)));
  // The owner asks twice for each.
  expect(has.mock.calls.length).toBeLessThan(3000 * 3.2);
});

test('an owner tells of its commits only while somebody has rung lately', async () => {
  const { engine, caughtUp } = await site({ snapshotInterval: 0 });
  const spies = [vi.spyOn(NewsWriter.prototype, 'announce'), vi.spyOn(NewsWriter.prototype, 'describe')];
  const tells = async () => {
    for (const spy of spies) spy.mockClear();
    await engine.result(await engine.dispatch(echo));
    return spies.map(({ mock }) => mock.calls.length > 0);
  };
  expect(await tells()).toEqual([false, false]);
  await caughtUp();
  expect(await tells()).toEqual([true, true]);
  vi.advanceTimersByTime(3000);
  expect(await tells()).toEqual([false, false]);
});

test('a connection holds a watcher and a timer only while a call waits', async () => {
  const { connection, engine, caughtUp } = await site();
  const heldNow = () => [
    process.getActiveResourcesInfo().filter((name) => name === 'FSEventWrap').length,
    vi.getTimerCount(),
  ];
  const id = await engine.dispatch(held);
  const idle = heldNow();
  const stop = new AbortController();
  const { signal } = stop;
  const calls = [connection.result(id, { signal }), connection.stream(id, { signal }).next()].map(codeOf);
  await eventually(() => expect(heldNow()).toEqual(idle.map((count) => count + 1)));
  await caughtUp();
  stop.abort();
  expect(await Promise.all(calls)).toEqual(['aborted', 'aborted']);
  await eventually(() => expect(heldNow()).toEqual(idle));
});

test.each([
  ['deleted', (file: string) => rmSync(file)],
  ['garbled', (file: string) => writeFileSync(file, Buffer.alloc(statSync(file).size + 9, 255))],
])('the slow check finds a result though the news is %s', async (_, spoil) => {
  const { connection, engine, path, caughtUp } = await site({ snapshotInterval: 0 });
  const id = await engine.dispatch(held);
  const result = connection.result(id);
  await caughtUp();
  vi.spyOn(NewsWriter.prototype, 'describe').mockImplementation(() => {});
  vi.spyOn(NewsWriter.prototype, 'announce').mockImplementation(() => {});
  spoil(join(path, 'news'));
  await engine.signal(id, 'go');
  await until(engine, id, 'completed');
  vi.advanceTimersByTime(100);
  expect(await result).toEqual(await engine.result(id));
});
