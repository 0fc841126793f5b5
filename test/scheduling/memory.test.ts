import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tempDirectory } from '../support/stores.js';

const SCRIPT = fileURLToPath(new URL('heavy.ts', import.meta.url));
const HEAP_MB = 64;
const workingSetBytes = 8 * 1024 * 1024;

/** Gives a function that does a job of `heavy.ts` in a new process with a small heap, each on the same store. */
function cappedSite(shared: object, heapMb = HEAP_MB) {
  const path = tempDirectory();
  return async (job: string, options: object = {}) => {
    const flags = [`--max-old-space-size=${heapMb}`, '--expose-gc', '--import', 'tsx'];
    const argument = JSON.stringify({ path, job, ...shared, ...options });
    const child = spawn(process.execPath, [...flags, SCRIPT, argument], {
      cwd: new URL('../..', import.meta.url),
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const [out, errors, [code, signal]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, 'close'),
    ]);
    if (signal === 'SIGKILL') return 'killed';
    expect(code, `${job}: ${errors.match(/FATAL ERROR.*/)?.[0] ?? errors}`).toBe(0);
    return JSON.parse(out);
  };
}

describe('in a heap that could not hold them all', () => {
  test('waiters on a large result finish, through a kill', async () => {
    const run = cappedSite({ count: 700, bytes: 200_000, workingSetBytes });
    expect(await run('wake', { dieAt: 100 })).toBe('killed');
    expect(await run('wake')).toMatchObject({ completed: 701 });
  });

  test('large runs park within the default workingSetBytes, and all go on at once', async () => {
    const run = cappedSite({ count: 700, bytes: 300_000 }, 144);
    expect(await run('park')).toMatchObject({ waiting_for_signal: 700 });
    expect(await run('signalAll')).toMatchObject({ completed: 700 });
  });

  test.each([
    ['many scripts', { count: 100, calls: 10, bytes: 100_000 }],
    ['a script with many large outcomes', { count: 1, calls: 100, bytes: 1_000_000 }],
  ])('%s can be replayed', async (_, shape) => {
    const run = cappedSite({ ...shape, workingSetBytes });
    expect(await run('parkScripts')).toMatchObject({ waiting_for_workflows: shape.count });
    expect(await run('wakeScripts')).toMatchObject({ completed: shape.count + 1 });
  });

  const many = { count: 8000, bytes: 10_000, workingSetBytes };

  test('parked runs are blocked by a deploy that lacks their code, and unblocked by the next', async () => {
    const run = cappedSite(many);
    await run('park');
    expect(await run('block')).toMatchObject({ blocked: many.count });
    expect(await run('unblock')).toMatchObject({ waiting_for_signal: many.count, blocked: 0 });
  });

  test('a backlog builds up, is reopened and drains', async () => {
    const run = cappedSite(many);
    expect(await run('enqueue')).toMatchObject({ running: many.count });
    expect(await run('drain')).toMatchObject({ completed: many.count });
  });

  test('the children of a wide fan-out start and finish', async () => {
    const run = cappedSite({ count: 24_000, bytes: 2, workingSetBytes });
    expect(await run('fanOut')).toMatchObject({ completed: 24_001 });
  });
});

test.each([
  ['a priority that is used once', 'risingPriorities', {}],
  ['a key that is used once', 'newKeys', { perKey: { concurrency: 1 } }],
])('%s leaves nothing on the heap', async (_, job, queue) => {
  const run = cappedSite({ count: 8000, bytes: 100, queues: { a: queue } });
  expect((await run(job)).bytesPerRun).toBeLessThan(80);
});
