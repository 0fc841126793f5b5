import { describe, expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { Disk } from '../simulation/disk.js';
import { DURABILITIES, reopenable, testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { defineJobs } from '../support/jobs.js';
import { ManualClock } from '../support/manual-clock.js';
import { startOn } from '../support/start.js';
import { eventually, failure } from '../support/until.js';

// Events are reported once they are on disk, so they show when a snapshot was taken.
function savedSteps(engine) {
  const steps = [];
  engine.on('stepCompleted', ({ step }) => steps.push(step));
  return steps;
}

/** Runs `first` when the test says, so that no call's snapshot can save it, and then stays in `second`. */
async function runFirstStep(options) {
  const [first, second] = [new Gate(), new Gate()];
  const engine = await testEngine(options);
  const saved = savedSteps(engine);
  await engine.dispatch(workflow('flow').step('first', first.handler).step('second', second.handler));
  await first.reached();
  await engine.snapshot();
  first.open();
  await second.reached();
  return { engine, saved };
}

describe('commits', () => {
  test('by default a step is saved before the next starts, without waiting for the interval', async () => {
    const { saved } = await runFirstStep({ snapshotInterval: '1 hour' });
    expect(saved).toEqual(['first']);
  });

  test('with periodic durability handlers run ahead, until snapshot() is called', async () => {
    const { engine, saved } = await runFirstStep({ durability: 'periodic', snapshotInterval: '1 hour' });
    expect(saved).toEqual([]);
    await engine.snapshot();
    expect(saved).toEqual(['first']);
  });

  test('a change is saved at the interval when nobody asks', async () => {
    const { saved } = await runFirstStep({ durability: 'periodic', snapshotInterval: 5 });
    await eventually(() => expect(saved).toEqual(['first']));
  });

  test('snapshot() resolves when nothing has changed', async () => {
    const engine = await testEngine({ snapshotInterval: '1 hour' });
    expect(await Promise.all([engine.snapshot(), engine.snapshot()])).toEqual([undefined, undefined]);
  });

  test.each(DURABILITIES)('no call or child waits for the interval (%s durability)', async (durability) => {
    const child = workflow('child').step('work', () => ({ done: true }));
    const parent = workflow('parent').startWorkflows('xs', child).waitForWorkflows('startedWorkflowIds');
    const engine = await testEngine({ durability, snapshotInterval: '1 hour' });
    expect(await engine.result(await engine.dispatch(parent, { xs: [1, 2] }))).toMatchObject({ done: true });
  });
});

describe.each(DURABILITIES)('the order of finishes (%s durability)', (durability) => {
  const race = workflow('race').waitForWorkflows('ids', { mode: 'any' });

  test.each(['complete', 'fail'])('holds across restarts, for runs that %s', async (verb) => {
    const { job, jobsOn } = defineJobs();
    const reopen = reopenable({ durability });
    let engine = await reopen(job, race);
    await jobsOn(engine).start('a', 'b', 'c', 'd');
    // The winner is the last to finish in its engine's life, and its rival the first in the next.
    for (const id of 'dc') await jobsOn(engine)[verb](id);
    engine = await reopen(job, race);
    for (const id of 'ab') await jobsOn(engine)[verb](id);
    engine = await reopen(job, race);
    const id = await engine.dispatch(race, { ids: ['a', 'b', 'c'] });
    const first = verb === 'fail' ? (await failure(engine, id)).rootCause.id : (await engine.result(id)).from;
    expect(first).toBe('c');
  });

  test('holds for runs that finish in the same instant', async () => {
    const { job, jobsOn } = defineJobs();
    const reopen = reopenable({ durability });
    let engine = await reopen(job, race);
    const jobs = jobsOn(engine);
    await jobs.start('a', 'b', 'c');
    for (const id of 'abc') await jobs.gate(id).reached();
    await Promise.all([...'bca'].map((id) => jobs.complete(id)));
    engine = await reopen(job, race);
    expect(await engine.result(await engine.dispatch(race, { ids: ['a', 'b', 'c'] }))).toMatchObject({
      from: 'b',
    });
  });

  test('counts a retried run from its completion, not from its failure', async () => {
    const engine = await testEngine({ durability });
    const jobs = defineJobs().jobsOn(engine);
    await jobs.start('a', 'b');
    await jobs.fail('a');
    await jobs.complete('b');
    await engine.retry('a');
    await jobs.complete('a');
    expect(await engine.result(await engine.dispatch(race, { ids: ['a', 'b'] }))).toMatchObject({
      from: 'b',
    });
  });
});

test('while a commit is stuck, callers who await their dispatch are held back, and handlers too', async () => {
  const disk = new Disk();
  let stuck = Promise.resolve();
  const database = disk.open((writes) => stuck.then(() => disk.apply(writes)));
  const work = vi.fn();
  const job = workflow('job').step('work', work);
  const clock = new ManualClock();
  const engine = await startOn(database, clock.environment());
  let release: () => void;
  stuck = new Promise((resolve) => {
    release = resolve;
  });
  let calls = 0;
  const callers = Array.from({ length: 5 }, async () => {
    for (let turn = 0; turn < 10; turn++) await engine.dispatch(job, { call: calls++ });
  });
  await clock.advance(60_000);
  expect([calls, work.mock.calls.length]).toEqual([5, 0]);

  release();
  await Promise.all(callers);
  await clock.advance(1000);
  expect([calls, work.mock.calls.length]).toEqual([50, 50]);
  await engine.close();
});
