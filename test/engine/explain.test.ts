import { describe, expect, test } from 'vitest';
import { type Explanation, workflow } from 'waitstate';
import { testConnection, warnings } from '../connect/support.js';
import { reopenable, testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { tempDirectory } from '../support/stores.js';
import { eventually, failure, parked, until } from '../support/until.js';

const waiter = workflow('waiter').waitForWorkflows('ids', { ifMissing: 'wait' });
const review = workflow('review').waitForApproval();
const nap = workflow('nap').delay('2 days');
const fail = () => {
  throw new Error('no luck');
};

const flatten = (node: Explanation): Explanation[] => [node, ...node.causes.flatMap(flatten)];
const times = <Value>(length: number, make: (index: number) => Promise<Value>) =>
  Promise.all(Array.from({ length }, (_, index) => make(index)));
const explains = (engine, id: string, reason: string, message: RegExp) =>
  eventually(async () =>
    expect(await engine.explain(id)).toMatchObject({ reason, message: expect.stringMatching(message) }),
  );

describe('reasons', () => {
  const flow = workflow('flow');
  test.each([
    ['completed', flow, /completed/],
    ['failed', flow.step('s', fail, { maxAttempts: 1 }), /step_failed: no luck/],
    ['retry_due', flow.step('s', fail, { backoff: '1 day' }), /Attempt 2 is due at .* \(in .*no luck/],
    ['sleeping', nap, /wakes at .* \(in 2 days\)/],
    [
      'signal',
      flow.waitForSignal('paid', { timeout: '3 days' }),
      /the signal "paid".* times out .*in 3 days/,
    ],
    [
      'signal',
      flow.waitForSignals(['a', 'b', 'c'], { mode: 'quorum', quorum: 2 }),
      /2 of the signals "a", "b"/,
    ],
    ['gate', review, /approve or reject/],
    ['gate', flow.waitForInput(), /submitInput/],
    ['running', flow.step('s', new Gate().handler), /handler has been running for/],
    [
      'running',
      flow.forEach('items', (_, state, ctx) => new Gate().handler(state, ctx)),
      /2 more of 2 items/,
    ],
  ])('%s', async (reason, definition, message) => {
    const engine = await testEngine();
    await explains(engine, await engine.dispatch(definition, { items: [1, 2] }), reason, message);
  });

  test('queued, behind a handler that holds the only slot', async () => {
    const gate = new Gate();
    const slow = flow.step('s', gate.handler);
    const engine = await testEngine({ concurrency: 1 });
    await engine.dispatch(slow);
    await gate.reached();
    await explains(engine, await engine.dispatch(slow), 'queued', /waiting for its turn/);
  });

  test('paused, blocked and cancelled', async () => {
    warnings();
    const reopen = reopenable();
    const first = await reopen(review);
    const id = await first.dispatch(review);
    await first.pause(id);
    await explains(first, id, 'paused', /Resume/);
    const second = await reopen();
    await explains(second, id, 'blocked', /"review" version 1 is not registered/);
    await second.cancel(id);
    await explains(second, id, 'cancelled', /cancelled/);
  });

  test('an undo under way', async () => {
    const gate = new Gate();
    const engine = await testEngine();
    const id = await engine.dispatch(
      flow.step('book', () => {}, { compensate: gate.handler }).waitForApproval(),
    );
    await until(engine, id, 'waiting_for_signal');
    await engine.cancel(id);
    await explains(engine, id, 'running', /undoing its steps, with 1 left/);
  });

  test('a mistyped signal is pointed out', async () => {
    const engine = await testEngine();
    const id = await engine.dispatch(flow.waitForSignal('paid'));
    await engine.signal(id, 'payed');
    await explains(engine, id, 'signal', /does not take: "payed"/);
  });

  test('so is one whose data does not fit', async () => {
    const engine = await testEngine();
    const id = await engine.dispatch(flow.waitForSignal('paid', { correlationKey: 'order' }), { order: 7 });
    await engine.signal(id, 'paid', { order: 8 });
    await explains(
      engine,
      id,
      'signal',
      /"paid"\. It holds signals whose data does not fit [^.]*: "paid"\.$/,
    );
  });

  test("an item's error is quoted, but not that of an earlier step", async () => {
    const engine = await testEngine();
    const failing = flow.forEach('items', fail, { backoff: '1 day' });
    await explains(engine, await engine.dispatch(failing, { items: [1] }), 'running', /1 item.*no luck/);
    const recovered = workflow('recovered')
      .step('s', (_, { attempt }) => (attempt === 1 ? fail() : {}), { backoff: 1 })
      .forEach('items', (_, state, ctx) => new Gate().handler(state, ctx));
    await explains(engine, await engine.dispatch(recovered, { items: [1] }), 'running', /1 item.* ago\.$/);
  });

  test('missing, whether the wait goes on or has failed', async () => {
    const engine = await testEngine();
    for (const [definition, reason] of [
      [waiter, 'dependencies'],
      [flow.waitForWorkflows('ids'), 'failed'],
    ] as const) {
      const explanation = await engine.explain(await engine.dispatch(definition, { ids: ['absent'] }));
      expect(explanation).toMatchObject({ reason, causes: [{ id: 'absent', reason: 'missing' }] });
    }
  });
});

describe('size', () => {
  test('a wide wait gives one of each kind, and the one that needs a person first', async () => {
    const engine = await testEngine();
    const ids = [...(await times(2000, () => engine.dispatch(nap))), await engine.dispatch(review)];
    const { causes, omitted } = await engine.explain(await engine.dispatch(waiter, { ids }));
    expect(causes).toMatchObject([{ reason: 'gate' }, { id: ids[0], reason: 'sleeping', similar: 1999 }]);
    expect(omitted).toBeUndefined();
  });

  test('past five kinds, the rest are counted', async () => {
    const engine = await testEngine();
    const ids = await times(8, (index) => engine.dispatch(workflow(`kind ${index}`).waitForApproval()));
    const { causes, omitted } = await engine.explain(await engine.dispatch(waiter, { ids }));
    expect([causes.length, omitted]).toEqual([5, 3]);
  });

  test('a chain of 10,000 shows its two ends', async () => {
    const engine = await testEngine();
    await engine.dispatch(review, {}, { id: 0 });
    await times(9999, (index) => engine.dispatch(waiter, { ids: [index] }, { id: index + 1 }));
    const chain = flatten(await engine.explain(9999));
    expect(chain.map(({ id }) => id)).toEqual(['9999', '9998', '9997', '2', '1', '0']);
    expect([chain[3].skipped, chain[5].reason]).toEqual([9994, 'gate']);
  });

  test('a ladder with 2^40 paths stays small, and reaches its root cause', async () => {
    const engine = await testEngine();
    const other = workflow('other').waitForWorkflows('ids');
    let ids = [await engine.dispatch(review)];
    for (let rung = 0; rung < 40; rung++)
      ids = await Promise.all([engine.dispatch(waiter, { ids }), engine.dispatch(other, { ids })]);
    const nodes = flatten(await engine.explain(ids[0]));
    expect(nodes.length).toBeLessThan(100);
    expect(nodes.filter(({ reason }) => reason === 'gate')).toHaveLength(1);
  });
});

describe('cycles', () => {
  test('one that a timeout will break ends where it began', async () => {
    const engine = await testEngine();
    await engine.dispatch(waiter, { ids: ['b'] }, { id: 'a' });
    const patient = workflow('patient').waitForWorkflows('ids', { timeout: '1 day' });
    await parked(engine, await engine.dispatch(patient, { ids: ['a'] }, { id: 'b' }));
    expect(flatten(await engine.explain('a'))).toMatchObject([
      { id: 'a' },
      { id: 'b', message: expect.stringContaining('times out') },
      { id: 'a', reason: 'repeated' },
    ]);
  });

  test('a deadlock is followed once around', async () => {
    const engine = await testEngine();
    await engine.dispatch(waiter, { ids: ['b'] }, { id: 'a' });
    await engine.dispatch(waiter, { ids: ['a'] }, { id: 'b' });
    await failure(engine, 'a');
    expect(flatten(await engine.explain('a'))).toMatchObject([
      { id: 'a' },
      { id: 'b', message: expect.stringContaining('deadlock') },
      { id: 'a', reason: 'repeated' },
    ]);
  });
});

test('timeline keeps the last 1,000 events', async () => {
  const engine = await testEngine();
  const id = await engine.dispatch(review);
  await times(1234, (index) => engine.signal(id, `s${index}`));
  const names = (await engine.timeline(id)).map(({ signal }) => signal);
  expect(names).toEqual(Array.from({ length: 1000 }, (_, index) => `s${index + 234}`));
});

test('stats counts runs by workflow, handlers and snapshots', async () => {
  const gate = new Gate();
  const slow = workflow('slow').step('s', gate.handler);
  const engine = await testEngine({ concurrency: 1, workflows: [nap, review, slow] });
  const before = (await engine.stats()).snapshots.count;
  await times(3, () => engine.dispatch(slow));
  await engine.cancel(await engine.dispatch(review));
  await gate.reached();
  await engine.snapshot();
  const stats = await engine.stats();
  expect(stats).toMatchObject({
    runs: { running: 3, cancelled: 1, sleeping: 0 },
    workflows: [
      { name: 'nap' },
      { name: 'review', runs: { cancelled: 1 } },
      { name: 'slow', runs: { running: 3 } },
    ],
    handlers: { running: 1, waiting: 2 },
    snapshots: { lagMs: 0 },
  });
  expect(stats.snapshots.count).toBeGreaterThan(before);
});

test('a reader counts a dependency that a wide wake-up has yet to tell the waiter of', async () => {
  const path = tempDirectory();
  const script = workflow('script').script(
    'wait',
    async (_, run) => void (await run.waitForWorkflows('both', ['first', 'second'], { ifMissing: 'wait' })),
  );
  const engine = await testEngine({ path, workflows: [waiter, review] });
  const connection = await testConnection(path);
  await engine.dispatch(review, {}, { id: 'first' });
  await times(3000, () => engine.dispatch(waiter, { ids: ['first', 'second', 'third'] }));
  await engine.dispatch(waiter, { ids: ['first', 'second', 'third'] }, { id: 'last' });
  await engine.dispatch(waiter, { ids: ['first'] }, { id: 'met' });
  await parked(engine, await engine.dispatch(script, {}, { id: 'script' }));
  const seen = new Promise<Explanation[]>((resolve) => {
    const stop = engine.on('completed', () => {
      stop();
      resolve(Promise.all(['last', 'met', 'script'].map((id) => connection.explain(id))));
    });
  });
  await engine.approve('first');
  expect((await seen).map(({ message }) => message)).toEqual([
    'It is waiting for 2 more of 3 runs to succeed (1 succeeded).',
    'It is waiting for its wake-up, since enough runs have finished.',
    expect.stringContaining('is waiting for 1 more of 2 runs to succeed (1 succeeded).'),
  ]);
});
