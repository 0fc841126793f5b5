import { describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { testEngine } from '../support/engines.js';
import { codeOf } from '../support/until.js';
import { HOUR, names, noop, queueLab } from './support.js';

const byTenant = { queue: 'a', queueKey: ({ tenant }) => tenant };
const oneEach = { perKey: { concurrency: 1 } };
const oneASecondEach = { perKey: { rateLimit: { limit: 1, per: '1s' } } };

/** `ask` starts runs whose key is the first letter of their id. */
async function setUp(queue, options = {}) {
  const lab = await queueLab({ ...options, queues: { a: queue } }, (work) => [
    workflow('ask').step('work', work, byTenant),
  ]);
  async function ask(ids, input = {}) {
    await Promise.all(ids.map((id) => lab.start('ask', [id], { tenant: id[0], ...input })));
  }
  return Object.assign(lab, { ask });
}

describe.each([1000, 0])('with a working set of %i', (workingSet) => {
  test("a key runs no more at once than its limit, nor all keys more than the queue's", async () => {
    const { ask, release, order } = await setUp(
      { concurrency: 3, perKey: { concurrency: 2 } },
      { workingSet },
    );
    await ask(['x1', 'x2', 'x3'], { hold: true });
    await ask(['y1', 'y2'], { hold: true });
    expect(order()).toEqual(['x1', 'x2', 'y1']);
    await release('y1');
    await release('y2');
    expect(order()).toEqual(['x1', 'x2', 'y1', 'y2']);
    await release('x1');
    expect(order().at(-1)).toBe('x3');
  });

  test.each([false, true])('keys take turns, each in its own order (restart: %s)', async (restarts) => {
    const { ask, release, restart, order } = await setUp({ concurrency: 1 }, { workingSet });
    await ask(['hog'], { hold: true });
    await ask([...names('x', 300), ...names('y', 3), ...names('z', 3)]);
    if (restarts) await restart();
    await release('hog');
    const started = order().filter((id) => id !== 'hog');
    for (const turn of [0, 1, 2])
      expect(started.slice(3 * turn, 3 * turn + 3).sort()).toEqual([`x${turn}`, `y${turn}`, `z${turn}`]);
    expect(started.slice(9)).toEqual(names('x', 300).slice(3));
  });

  test("a key's rate limit is its own, and outlasts a restart", async () => {
    const { sim, ask, restart, times } = await setUp(oneASecondEach, { workingSet });
    await ask(['x1', 'x2', 'x3', 'z1']);
    await sim.advance(400);
    await restart();
    await ask(['y1', 'y2', 'z2']);
    await sim.advance(HOUR);
    expect(times()).toEqual({ x1: 0, x2: 1000, x3: 2000, y1: 400, y2: 1400, z1: 0, z2: 1000 });
  });
});

test('priority comes before turns', async () => {
  const { ask, release, order } = await setUp({ concurrency: 1 });
  await ask(['hog'], { hold: true });
  await ask(['y1', 'x3']);
  await ask(['x1', 'x2'], { priority: 1 });
  await release('hog');
  expect(order().slice(0, 3)).toEqual(['hog', 'x1', 'x2']);
});

test('a full key holds up no other, even from a higher priority', async () => {
  const { ask, order } = await setUp(oneEach, { concurrency: 2 });
  await ask(names('x', 600), { hold: true, priority: 9 });
  await ask(['y1']);
  expect(order()).toEqual(['x0', 'y1']);
});

test("the queue's rate limit holds over all its keys", async () => {
  const { sim, ask, times } = await setUp({ ...oneASecondEach, rateLimit: { limit: 2, per: '10s' } });
  await ask(['x1', 'y1', 'z1']);
  await sim.advance(HOUR);
  expect(times()).toEqual({ x1: 0, y1: 0, z1: 10_000 });
});

test("a key's limit holds after a crash, and a cancel or a pause passes its place on", async () => {
  const lab = await setUp(oneEach);
  await lab.ask(['x1', 'x2', 'x3', 'x4', 'x5'], { hold: true });
  await lab.restart();
  expect(lab.order()).toEqual(['x1', 'x1']);
  await lab.engine.cancel('x2');
  await lab.engine.pause('x3');
  await lab.engine.cancel('x1');
  await lab.sim.idle();
  expect(lab.order()).toEqual(['x1', 'x1', 'x4']);
});

test('a key is shared by steps, items, branches and undos, but not with another queue', async () => {
  const lab = await queueLab({ queues: { a: oneEach, b: oneEach } });
  const { engine, sim, start, stamp, work, order } = lab;
  const flows = {
    undo: workflow('undo')
      .step('book', noop, { ...byTenant, compensate: work })
      .waitForApproval(),
    item: workflow('item').forEach('xs', stamp, byTenant),
    branch: workflow('branch').parallel({ only: work }, byTenant),
  };
  await start(flows.undo, ['undo'], { tenant: 'x' });
  await start(workflow('step').step('work', work, byTenant), ['hog'], { tenant: 'x', hold: true });
  await start(flows.item, ['items'], { tenant: 'x', xs: ['item'] });
  await start(flows.branch, ['branch'], { tenant: 'x' });
  await engine.cancel('undo');
  await sim.idle();
  await start(workflow('apart').step('work', work, { ...byTenant, queue: 'b' }), ['apart'], { tenant: 'x' });
  expect(order()).toEqual(['hog', 'apart']);
  await lab.release('hog');
  expect(order()).toEqual(['hog', 'apart', 'item', 'branch', 'undo']);
});

test("one key's many items do not delay another key's first job", async () => {
  const { ask, start, stamp, release, order } = await setUp({ concurrency: 1 });
  await ask(['hog'], { hold: true });
  await start(workflow('items').forEach('xs', stamp, byTenant), ['items'], {
    tenant: 'x',
    xs: names('x', 100),
  });
  await ask(['y1']);
  await release('hog');
  expect(order().slice(1, 3).sort()).toEqual(['x0', 'y1']);
});

describe('steps of the queue that have no key', () => {
  test('have no limit per key', async () => {
    const { start, order } = await setUp({ perKey: { ...oneEach.perKey, ...oneASecondEach.perKey } });
    await start('a', '123', { hold: true });
    expect(order()).toEqual([...'123']);
  });

  test('take turns with the keys as one more', async () => {
    const { ask, start, release, order } = await setUp({ concurrency: 1 });
    await ask(['hog'], { hold: true });
    await start('a', names('n', 5));
    await ask([...names('x', 5), ...names('y', 5)]);
    await release('hog');
    expect(order().slice(1, 4).sort()).toEqual(['n0', 'x0', 'y0']);
    expect(order().slice(4, 7).sort()).toEqual(['n1', 'x1', 'y1']);
  });
});

test('any string is a key, and no two are taken for one', async () => {
  const long = 'k'.repeat(5000);
  const keys = [
    '',
    ' ',
    '/',
    'x',
    'x/',
    'x/y',
    'x\0',
    'x\0y',
    '\n',
    '__proto__',
    'undefined',
    '\uffff',
    '😀',
  ];
  keys.push('é', 'e\u0301', '\ud800', '\ud801', '\ufffd', `${long}1`, `${long}2`);
  const lab = await queueLab({ queues: { a: oneEach } }, (work) => [
    workflow('ask').step('work', work, { queue: 'a', queueKey: ({ index }) => keys[index] }),
  ]);
  for (const round of ['first', 'second'])
    for (const index of keys.keys()) await lab.start('ask', [`${round}${index}`], { index, hold: true });
  const firsts = names('first', keys.length);
  expect(lab.order()).toEqual(firsts);
  await lab.restart();
  expect(lab.order().slice(keys.length).sort()).toEqual(firsts.toSorted());
  await lab.release(...firsts);
  expect(
    lab
      .order()
      .slice(2 * keys.length)
      .sort(),
  ).toEqual(names('second', keys.length).sort());
});

test('keys that have gone idle leave nothing in the store', async () => {
  const { engine, sim, start } = await setUp({ perKey: { ...oneEach.perKey, ...oneASecondEach.perKey } });
  async function rowsAfter(tenants) {
    await Promise.all(tenants.map((tenant) => start('ask', [tenant], { tenant })));
    await sim.advance(HOUR);
    // The queue may put off tidying up until it is used again.
    await start('ask', ['last'], { tenant: 'last' });
    expect(await engine.prune({ olderThan: 0 })).toEqual({ pruned: tenants.length + 1 });
    await sim.advance(HOUR);
    return sim.rows.size;
  }
  const few = await rowsAfter(names('early', 2));
  expect(await rowsAfter(names('tenant', 300))).toBeLessThanOrEqual(few + 5);
});

describe('mistakes', () => {
  describe.each([
    ['step', (handler, options) => workflow('flow').step('work', handler, options)],
    ['forEach', (handler, options) => workflow('flow').forEach('xs', handler, options)],
    ['parallel', (handler, options) => workflow('flow').parallel({ only: handler }, options)],
  ])('in %s', (_, define) => {
    test.each([
      ['without a queue', { queueKey: () => 'x' }],
      ['that is no function', { queue: 'a', queueKey: 7 }],
    ])('a queueKey %s is invalid_definition', async (_, options) => {
      const { engine } = await queueLab();
      await engine.register(define(noop, byTenant));
      const register = async () => (await queueLab()).engine.register(define(noop, options));
      expect(await codeOf(register())).toBe('invalid_definition');
    });

    test.each([
      ['throws', 'step_failed', () => JSON.parse('{')],
      ['gives a number', 'invalid_state', () => 7],
      ['gives undefined', 'invalid_state', noop],
      ['gives a promise', 'invalid_state', async () => 'x'],
    ])('a queueKey that %s fails its run alone, with %s', async (_, code, queueKey) => {
      const { engine, sim, start, stamp, order } = await queueLab({ queues: { a: { concurrency: 1 } } });
      await start(define(stamp, { queue: 'a', queueKey }), ['bad'], { xs: [1] });
      await start('a', ['good']);
      await sim.advance(HOUR);
      expect(await engine.status('bad')).toMatchObject({ status: 'failed', error: { code } });
      expect(order()).toEqual(['good']);
    });
  });

  test.each([[3], [{ concurrency: 0 }], [{ limit: 1 }], [{ rateLimit: { limit: 1 } }], [oneEach]])(
    'perKey: %j is invalid_argument',
    async (perKey) =>
      expect(await codeOf(testEngine({ queues: { a: { perKey } } }))).toBe('invalid_argument'),
  );
});
