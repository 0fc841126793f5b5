import { describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { Simulation, simulate } from '../support/simulation.js';
import { codeOf, rejection } from '../support/until.js';
import { brief, collect, expectSound, follow, Puppet, read, streamKeys } from './support.js';

describe.each([{}, { durability: 'periodic' as const }, { workingSet: 0 }])('with %o', (options) => {
  async function playing(stepOptions = {}) {
    const puppet = new Puppet();
    const flow = workflow('flow', { backoff: 10 })
      .step('first', (_, { emit }) => emit('first'))
      .step('speak', puppet.handler, stepOptions);
    const { sim, engine } = await simulate({ ...options, workflows: [flow] });
    await engine.dispatch(flow, {}, { id: 'run' });
    const reader = follow(engine.stream('run'));
    await sim.idle();
    puppet.emit('a', 'b');
    await sim.idle();
    expect(reader.seen()).toEqual(['first', 'a', 'b']);
    return { sim, engine, flow, puppet, reader };
  }

  test('a reader follows a run to its end, and another goes on from any cursor', async () => {
    const { sim, engine, puppet, reader } = await playing();
    expect(reader.end).toBeUndefined();
    puppet.emit('c');
    puppet.finish();
    await sim.idle();
    expect(reader.end).toBe('done');
    const cursor = expect.stringMatching(/^\w{1,10}$/);
    const { source } = reader.events[1];
    expect(reader.events[3]).toEqual({ type: 'data', cursor, id: 'run', step: 'speak', source, data: 'c' });
    for (const [index, { cursor: after }] of reader.events.entries())
      expect(await collect(engine.stream('run', { after }))).toEqual(reader.events.slice(index + 1));
    expect(await engine.result('run')).toEqual({});
  });

  test('another attempt resets only the readers that may have had its chunks', async () => {
    const { sim, engine, puppet, reader } = await playing();
    puppet.fail(new Error('Busy.'));
    await sim.advance(100);
    puppet.emit('A');
    puppet.finish();
    await sim.idle();
    expect(reader.seen()).toEqual(['first', 'a', 'b', 'RESET', 'A']);
    const [first, a, , reset] = reader.events;
    expect(reset).toEqual({
      type: 'reset',
      cursor: reset.cursor,
      id: 'run',
      step: 'speak',
      source: a.source,
    });
    expect(await read(engine.stream('run'))).toEqual(['first', 'A']);
    expect(await read(engine.stream('run', { after: first.cursor }))).toEqual(['A']);
    expect(await read(engine.stream('run', { after: a.cursor }))).toEqual(['RESET', 'A']);
    expect(await read(engine.stream('run', { after: reset.cursor }))).toEqual(['A']);
    expectSound(sim);
  });

  test('a failed run keeps its chunks until retry, which voids them though it emits nothing', async () => {
    const { sim, engine, puppet, reader } = await playing({ maxAttempts: 1 });
    puppet.fail(new Error('Broken.'));
    await sim.idle();
    expect(reader.end).toBe('done');
    expect(await read(engine.stream('run'))).toEqual(['first', 'a', 'b']);
    void engine.retry('run');
    const resumed = follow(engine.stream('run', { after: reader.events[2].cursor }));
    await sim.idle();
    expect([resumed.seen(), resumed.end]).toEqual([['RESET'], undefined]);
  });

  test('a crash loses only what no reader had, and resets the rest', async () => {
    const { sim, flow, puppet, reader } = await playing();
    puppet.emit('lost');
    const engine = await sim.open(flow);
    puppet.emit('A');
    puppet.finish();
    expect(await read(engine.stream('run', { after: reader.events[2].cursor }))).toEqual(['RESET', 'A']);
    expect(await read(engine.stream('run'))).toEqual(['first', 'A']);
    expectSound(sim);
  });

  test('a handler that has timed out emits nothing into the attempt after it', async () => {
    const { sim, puppet, reader } = await playing({ timeout: 1000 });
    await sim.advance(1100);
    await puppet.contexts[0].emit('late');
    puppet.emit('A');
    await sim.idle();
    expect(reader.seen()).toEqual(['first', 'a', 'b', 'RESET', 'A']);
  });

  test('a cancel ends the stream, and a handler that goes on leaves no row after a prune', async () => {
    const { sim, engine, puppet, reader } = await playing();
    await engine.cancel('run');
    puppet.emit('late');
    await sim.idle();
    expect(reader.end).toBe('done');
    expect(await read(engine.stream('run'))).toEqual(['first', 'a', 'b']);
    expect(streamKeys(sim)).not.toEqual([]);
    await engine.prune({ olderThan: 0 });
    puppet.emit('later');
    await engine.snapshot();
    expect(streamKeys(sim)).toEqual([]);
  });
});

test('every kind of handler emits, each as a source of its own', async () => {
  const say = (text: string) => (_, context) => ({ ...context }).emit(text);
  const flow = workflow<{ items: string[]; passes?: number }>('flow', { onCancel: say('onCancel') })
    .step('step', say('step'), { compensate: say('undo') })
    .forEach('items', (item, _, { emit }) => emit(item))
    .parallel({ left: say('left'), right: say('right') })
    .step('pass', ({ passes = 0 }, { emit }) => emit('pass').then(() => ({ passes: passes + 1 })))
    .repeatUntil('pass', ({ passes }) => passes === 2)
    .waitForApproval();
  const { sim, engine } = await simulate();
  const id = await engine.dispatch(flow, { items: ['x', 'y'] });
  await sim.idle();
  await engine.cancel(id);
  const events = await collect(engine.stream(id));
  expect(brief(events)).toEqual(['step', 'x', 'y', 'left', 'right', 'pass', 'pass', 'undo', 'onCancel']);
  expect(new Set(events.map(({ source }) => source)).size).toBe(events.length);
});

test('void chunks are never shown while they are being deleted, and those of other items stay', async () => {
  const puppet = new Puppet();
  const flow = workflow<{ items: number[] }>('flow', { backoff: 0 }).forEach('items', (_, state, context) =>
    puppet.handler(state, context),
  );
  const sim = new Simulation();
  sim.clock.batchSize = 4;
  const engine = await sim.open();
  const id = await engine.dispatch(
    workflow('parent').runWorkflow(flow, { input: () => ({ items: [0, 1] }) }),
  );
  await sim.idle();
  for (let index = 0; index < 300; index++) puppet.contexts[index % 100 === 99 ? 0 : 1].emit(index);
  puppet.fail(new Error('Busy.'));
  const reader = await new Promise<ReturnType<typeof follow>>((resolve) => {
    sim.onCommit = () => {
      if (puppet.contexts.length < 3) return;
      sim.onCommit = () => expectSound(sim);
      resolve(follow(engine.stream(id, { descendants: true })));
    };
  });
  await sim.advance(0);
  expect(reader.seen()).toEqual([99, 199, 299]);
  // Those three, and the reset.
  expect(sim.keys('feed/')).toHaveLength(4);
});

test('a run that never emits has no rows for it, and an empty stream', async () => {
  const { sim, engine } = await simulate();
  const id = await engine.dispatch(workflow('parent').runWorkflow(workflow('child').step('work', () => {})));
  expect(await read(engine.stream(id, { descendants: true }))).toEqual([]);
  expect(streamKeys(sim)).toEqual([]);
});

test('a chunk is copied at the call, and may be any value of state', async () => {
  const values = () => [undefined, { list: [1] }, new Map([[1n, new URL('https://example.com/')]])];
  const flow = workflow('flow').step('speak', (_, { emit }) => {
    const chunks = values();
    chunks.forEach(emit);
    Object.assign(chunks[1], { list: 'changed' });
  });
  const { engine } = await simulate();
  expect(await read(engine.stream(await engine.dispatch(flow)))).toEqual(values());
});

test('a producer that awaits is held to a bounded commit, and a long stream is read in order', async () => {
  const chunks = Array.from({ length: 5000 }, (_, index) => (index % 1000 < 4 ? 'x'.repeat(20_000) : index));
  const flow = workflow('flow').step('speak', async (_, { emit }) => {
    for (const chunk of chunks) await emit(chunk);
  });
  const { sim, engine } = await simulate();
  const sizes: number[] = [];
  sim.onCommit = ({ size }) => sizes.push(size);
  expect(await read(engine.stream(await engine.dispatch(flow)))).toEqual(chunks);
  expect(Math.max(...sizes)).toBeLessThan(1100);
});

test('a dropped handler that emits in a loop lets the event loop turn', async () => {
  const puppet = new Puppet();
  const { sim, engine } = await simulate();
  const id = await engine.dispatch(workflow('flow').step('speak', puppet.handler));
  await sim.idle();
  await engine.cancel(id);
  let hasTurned = false;
  setImmediate(() => {
    hasTurned = true;
  });
  await puppet.contexts[0].emit('late');
  expect(hasTurned).toBe(true);
});

describe('a refused chunk', () => {
  const limits = { maxStreamBytes: 2500 };
  const KB = 'x'.repeat(1000);

  test('fails a handler that neither awaits nor returns, without retries', async () => {
    const puppet = new Puppet();
    const { sim, engine } = await simulate({ limits });
    const id = await engine.dispatch(workflow('flow').step('speak', puppet.handler));
    await sim.idle();
    puppet.emit(KB, KB, KB, 'small');
    const message = expect.stringContaining('maxStreamBytes (2500)');
    expect(await rejection(engine.result(id))).toMatchObject({ code: 'limit_exceeded', message });
    expect(puppet.contexts.map(({ signal }) => signal.aborted)).toEqual([true]);
    expect(await read(engine.stream(id))).toEqual([KB, KB]);
  });

  test('rejects, and fails a handler that catches it', async () => {
    let caught: unknown;
    const flow = workflow('flow').step('speak', (_, { emit }) =>
      emit({ run() {} }).catch((error) => {
        caught = error;
      }),
    );
    const { engine } = await simulate();
    const refusal = { code: 'invalid_value', path: 'data.run' };
    expect(await rejection(engine.result(await engine.dispatch(flow)))).toMatchObject(refusal);
    expect(caught).toMatchObject(refusal);
  });

  test("counts the run's earlier steps, but not void chunks", async () => {
    const flow = workflow('flow', { limits, backoff: 0 })
      .step('twice', (_, { emit, attempt }) => {
        emit(KB + KB);
        if (attempt === 1) throw new Error('Busy.');
      })
      .step('more', (_, { emit }) => emit(KB));
    const { engine } = await simulate();
    const id = await engine.dispatch(flow);
    expect(await codeOf(engine.result(id))).toBe('limit_exceeded');
    expect(await engine.status(id)).toMatchObject({ step: 'more' });
  });
});
