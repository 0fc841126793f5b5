import { getEventListeners } from 'node:events';
import { expect, test } from 'vitest';
import { type AnyWorkflow, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { Disk } from '../simulation/disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { Simulation, simulate } from '../support/simulation.js';
import { startOn } from '../support/start.js';
import { codeOf, rejection } from '../support/until.js';
import { brief, collect, expectSound, follow, Puppet, read, streamKeys } from './support.js';

const descendants = true;
const gated = workflow('gated').waitForApproval();
const talker = workflow('talker').step('speak', (_, { emit }) => {
  for (let index = 0; index < 600; index++) emit(index);
});

test('a reader is shown nothing that has yet to be saved, not even the end', async () => {
  const [clock, disk, puppet] = [new ManualClock(), new Disk(), new Puppet()];
  let landing = Promise.resolve();
  const database = disk.open((writes) => landing.then(() => disk.apply(writes)));
  const engine = await startOn(database, clock.environment());
  const id = await engine.dispatch(workflow('flow').step('speak', puppet.handler));
  await clock.idle();
  puppet.emit('saved');
  const stream = engine.stream(id);
  await stream.next();
  let land: () => void;
  landing = new Promise((resolve) => {
    land = resolve;
  });
  puppet.emit('unsaved');
  puppet.finish();
  await clock.idle();
  const reader = follow(stream);
  await clock.idle();
  expect([reader.seen(), reader.end]).toEqual([[], undefined]);
  land();
  await clock.idle();
  await clock.advance(100);
  expect([reader.seen(), reader.end]).toEqual([['unsaved'], 'done']);
});

test('a waiting reader is ended by its signal, by return and by close', async () => {
  const { sim, engine } = await simulate();
  const id = await engine.dispatch(gated);
  const [aborting, kept] = [new AbortController(), new AbortController()];
  const left = engine.stream(id, { signal: kept.signal });
  const readers = [engine.stream(id, { signal: aborting.signal }), left, engine.stream(id)].map(follow);
  await sim.idle();
  aborting.abort();
  await left.return();
  expect(getEventListeners(kept.signal, 'abort')).toEqual([]);
  await engine.close();
  await sim.idle();
  expect(readers.map(({ end }) => end)).toEqual(['aborted', 'done', 'engine_closed']);
  expect(await codeOf(collect(engine.stream(id)))).toBe('engine_closed');
});

test.each([
  ['nobody', undefined, 'unknown_run'],
  ['', undefined, 'invalid_id'],
  ['run', { after: 'not a cursor' }, 'invalid_argument'],
  ['run', { after: 'zzzz' }, 'invalid_argument'],
  ['run', { children: true }, 'invalid_argument'],
  ['run', { signal: AbortSignal.abort() }, 'aborted'],
])('stream(%j, %j) rejects with %s', async (id, options: object, code) => {
  const { engine } = await simulate();
  await engine.dispatch(gated, {}, { id: 'run' });
  expect(await codeOf(collect(engine.stream(id, options)))).toBe(code);
});

test('a reader that a prune overtakes is told, though the id is used again', async () => {
  const { engine } = await simulate();
  await engine.result(await engine.dispatch(talker, {}, { id: 'run' }));
  const stream = engine.stream('run');
  await stream.next();
  await engine.prune({ olderThan: 0 });
  await engine.result(await engine.dispatch(talker, {}, { id: 'run' }));
  expect(await codeOf(collect(stream))).toBe('unknown_run');
  expect(await read(engine.stream('run'))).toHaveLength(600);
});

test('a long stream is pruned over several commits, each sound, through a crash', async () => {
  // They take turns, so that no two chunks share a row.
  const speak = async (_, { emit }) => {
    for (let index = 0; index < 300; index++) await emit(index);
  };
  const parent = workflow('parent').runWorkflow(workflow('talkers').parallel({ one: speak, other: speak }));
  const sim = new Simulation();
  sim.clock.batchSize = 16;
  const engine = await sim.open(parent);
  await engine.result(await engine.dispatch(parent));
  const whole = streamKeys(sim).length;
  await new Promise<void>((resolve) => {
    sim.onCommit = () => {
      if (streamKeys(sim).length > whole - 100) return;
      sim.onCommit = () => {};
      sim.crash();
      resolve();
    };
    void engine.prune({ olderThan: 0 });
  });
  expect(streamKeys(sim).length).toBeGreaterThan(100);
  expectSound(sim);
  await sim.open(parent);
  expect(streamKeys(sim)).toEqual([]);
});

test.each([1000, 0])(
  'descendants are merged, and waited for after their parents end (workingSet %i)',
  async (workingSet) => {
    const leaf = workflow('leaf')
      .step('early', (_, { emit }) => emit('early'))
      .waitForApproval()
      .step('late', (_, { emit }) => emit('late'));
    const middle = workflow<{ items: number[] }>('middle').startWorkflows('items', leaf);
    const top = workflow('top')
      .step('open', (_, { emit }) => emit('open'))
      .runWorkflow(middle, { input: () => ({ items: [1, 2] }) });
    const { sim, engine } = await simulate({ workingSet });
    const id = await engine.dispatch(top);
    const reader = follow(engine.stream(id, { descendants }));
    await sim.idle();
    // Another family, which stays unfinished.
    await engine.dispatch(top);
    expect(await read(engine.stream(id))).toEqual(['open']);
    const [, one, two] = reader.events;
    expect(one.source).not.toBe(two.source);
    await engine.approve(one.id);
    await sim.idle();
    expect([reader.seen(), reader.end]).toEqual([['open', 'early', 'early', 'late'], undefined]);
    await engine.cancel(two.id);
    await sim.idle();
    expect(reader.end).toBe('done');
    expect(await collect(engine.stream(id, { descendants, after: one.cursor }))).toEqual(
      reader.events.slice(2),
    );
    expectSound(sim);
  },
);

test('every level of a deep family reads what is below it, and a chunk costs a bounded number of rows', async () => {
  const say = (level: number) => workflow(`level${level}`).step('speak', (_, { emit }) => emit(level));
  let flow: AnyWorkflow = say(11);
  for (let level = 10; level >= 0; level--) flow = say(level).runWorkflow(flow as never);
  const { sim, engine } = await simulate();
  const events = await collect(engine.stream(await engine.dispatch(flow), { descendants }));
  expect(brief(events)).toEqual([...Array(12).keys()]);
  for (const [level, { id }] of events.entries())
    expect(await collect(engine.stream(id, { descendants }))).toEqual(events.slice(level));
  expect(sim.keys('feed/')).toHaveLength(1 + 2 + 3 + 4 + 5 + 6 + 7 + 4 * 8);
  await engine.prune({ olderThan: 0 });
  expect(streamKeys(sim)).toEqual([]);
});

test('an unfinished descendant is found behind many unrelated runs', async () => {
  const parent = workflow<{ items: number[] }>('parent').waitForApproval().startWorkflows('items', gated);
  const { sim, engine } = await simulate();
  const id = await engine.dispatch(parent, { items: [0] });
  await Promise.all(Array.from({ length: 150 }, () => engine.dispatch(gated)));
  await engine.approve(id);
  const reader = follow(engine.stream(id, { descendants }));
  await sim.idle();
  expect(reader.end).toBeUndefined();
  await engine.cancel((await engine.list({ limit: 1 })).runs[0].id);
  await sim.idle();
  expect(reader.end).toBe('done');
});

test('a stream with descendants outlasts a fan-out that goes on after a cancel', async () => {
  // With no steps, each child has finished before the next is made.
  const parent = workflow<{ items: number[] }>('parent').startWorkflows('items', workflow('child'));
  const sim = new Simulation();
  sim.clock.batchSize = 2;
  const engine = await sim.open(parent);
  const off = engine.on('started', ({ id }) => id !== 'run' && void [off(), engine.cancel('run')]);
  await engine.dispatch(parent, { items: Array(60).fill(0) }, { id: 'run' });
  await collect(engine.stream('run', { descendants }));
  expect(sim.keys('run/')).toHaveLength(61);
  expect(await codeOf(engine.result('run'))).toBe('cancelled');
});

test('on the test engine a crash ends a reader, and a stalled one says what the run waits for', async () => {
  const puppet = new Puppet();
  await using engine = await createTestEngine();
  const id = await engine.dispatch(workflow('flow').step('speak', puppet.handler));
  await engine.runUntilIdle({ held: ['speak'] });
  puppet.emit('a');
  const stream = engine.stream(id);
  const { cursor: after } = (await stream.next()).value;
  const pending = codeOf(stream.next());
  await engine.crash();
  expect([await pending, await codeOf(stream.next())]).toEqual(['engine_closed', 'engine_closed']);
  await engine.runUntilIdle({ held: ['speak'] });
  puppet.finish();
  expect(await read(engine.stream(id, { after }))).toEqual(['RESET']);

  await using impatient = await createTestEngine({ idleTimeout: 50 });
  const error = await rejection(collect(impatient.stream(await impatient.dispatch(gated))));
  expect(error).toMatchObject({ code: 'timeout', message: expect.stringMatching(/^stream: .*approv/) });
});
