import { expect, test, vi } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { Gate } from '../support/gates.js';
import { failure, parked, rejection, until } from '../support/until.js';
import { conformance } from './suite.js';

const everyKind = () => ({
  json: { text: 'né 🙂\0', empty: '', fraction: 0.1, large: 2 ** 53, no: false, none: null, list: [[], {}] },
  numbers: [Number.NaN, Infinity, -Infinity, 2 ** 32, -(2 ** 31) - 1],
  absent: undefined,
  holes: { key: undefined, list: [undefined, 1] },
  dates: [new Date('2031-02-03T04:05:06.789Z'), new Date(-1), new Date(8.64e15)],
  bigints: [0n, 1n, -(2n ** 63n), 10n ** 40n, -(10n ** 40n)],
  bytes: new Uint8Array([0, 255]),
  view: new Uint8Array([1, 2, 3, 4]).subarray(1, 3),
  buffer: Buffer.from('hi'),
  map: new Map([
    [1, 'number'],
    ['1', new Set([new Date(0)])],
    [{ object: 'key' }, new Map()],
  ]),
  set: new Set(['b', 'a', 3n]),
  inheritedNames: { toString: 1, hasOwnProperty: 2, toJSON: 3 },
});

function cycle() {
  const loop = {};
  loop.self = loop;
  return loop;
}

const REFUSED = [
  ['a function', () => () => 1],
  ['a symbol', () => Symbol('s')],
  ['a class instance', () => new (class Point {})()],
  ['an error', () => new Error('as a value')],
  ['a regular expression', () => /x/],
  ['a promise', () => Promise.resolve()],
  ['a subclass of Map', () => new (class Registry extends Map {})()],
  ['a function in a Map', () => new Map([['key', () => 1]])],
  ['a function in a Set', () => new Set([() => 1])],
  ['a cycle', cycle],
  ['a __proto__ key', () => JSON.parse('{"__proto__":{"admin":true}}')],
];

/** Tries to change a value in place. A host may freeze it instead of copying it. */
function tamper({ box }) {
  const attempts = [
    () => box.list.push('changed'),
    () => Object.assign(box, { added: true }),
    () => box.map.set('added', 1),
    () => box.set.add('added'),
    () => box.date.setTime(1),
    () => box.bytes.fill(9),
  ];
  for (const attempt of attempts) {
    try {
      attempt();
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
    }
  }
}

const boxed = () => ({
  box: { list: [1], map: new Map(), set: new Set(), date: new Date(0), bytes: new Uint8Array(1) },
});

conformance('values', (open) => {
  test.each([false, true])('a step sees every kind of value intact (restart: %s)', async (restart) => {
    const gate = new Gate();
    const look = vi.fn();
    const flow = workflow('flow')
      .step('make', () => ({ made: everyKind() }))
      .step('hold', gate.handler)
      .step('look', look);
    const { client } = await open(flow);
    const id = await client.dispatch(flow, everyKind());
    await gate.reached();
    if (restart) await client.restart();
    gate.open();
    const expected = { ...everyKind(), made: everyKind() };
    expect(await client.result(id)).toStrictEqual(expected);
    const [seen] = look.mock.calls[0];
    expect(seen).toStrictEqual(expected);
    expect(Object.keys(seen)).toEqual(Object.keys(expected));
    expect([...seen.set]).toEqual(['b', 'a', 3n]);
  });

  test('a negative zero and a lone surrogate come back as they are', async () => {
    const flow = workflow('flow').step('make', () => ({ zero: -0, text: 'a\ud800b' }));
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    expect(await client.result(id)).toEqual({ zero: -0, text: 'a\ud800b' });
    await client.restart();
    expect(await client.result(id)).toEqual({ zero: -0, text: 'a\ud800b' });
  });

  test('no key or text spoils its own value, or that of a later run', async () => {
    const flow = workflow('flow').waitForSignal('go', { resultKey: 'sent' });
    const { client } = await open(flow);
    const values = [
      { order: 1, __keys__: 1 },
      { order: 2 },
      { order: 3, __keys__: 1, length: 2 },
      { __keys__: {} },
      { constructor: 1, toJSON: 2, hasOwnProperty: 3, '': 4, 7: 5, '\ud800': 6, '\ud801': 7 },
      { text: `\ufeff${'x'.repeat(100)}` },
    ];
    const ids = [];
    for (const given of values) ids.push(await client.dispatch(flow, { given }));
    await client.restart();
    for (const [index, id] of ids.entries()) await client.signal(id, 'go', values[index]);
    await client.restart();
    for (const [index, id] of ids.entries())
      expect(await client.result(id)).toEqual({ given: values[index], sent: values[index] });
  });

  test.each([1, 20])('a negative zero correlates with zero, and matches it (signals: %i)', async (count) => {
    const flow = workflow('flow')
      .waitForSignal('go')
      .waitForSignal('paid', { correlationKey: 'line', match: { fees: [0] }, resultKey: 'paid' });
    const { client } = await open(flow);
    const id = await client.dispatch(flow, { line: 0 });
    for (let line = count - 1; line >= 0; line--)
      await client.signal(id, 'paid', { line: -line, fees: [-0] });
    await client.signal(id, 'go');
    expect((await client.result(id)).paid).toEqual({ line: -0, fees: [-0] });
  });

  test('an error that is too long is not cut in the middle of a character', async () => {
    const long = `x${'🙂'.repeat(10_000)}`;
    const flow = workflow('flow').step('throw', () => {
      throw Object.assign(new NonRetryableError(long), { detail: long });
    });
    const { client } = await open(flow);
    const { message, fields } = await failure(client, await client.dispatch(flow));
    for (const text of [message, fields.detail]) expect(text).toMatch(/^x(🙂)+…$/u);
  });

  test('an object that appears twice is not a cycle', async () => {
    const flow = workflow('flow');
    const { run } = await open(flow);
    const shared = { n: 1 };
    expect(await run(flow, { pair: [shared, shared] })).toEqual({ pair: [{ n: 1 }, { n: 1 }] });
  });

  test('a patch can set a key to undefined', async () => {
    const flow = workflow('flow').step('clear', () => ({ n: undefined }));
    const { run } = await open(flow);
    expect(await run(flow, { n: 1 })).toEqual({ n: undefined });
  });

  test.each(REFUSED)('%s is refused in an input and in a patch, with its path', async (_, make) => {
    const holder = () => ({ user: { tags: ['a', 'b', make()] } });
    const handler = vi.fn(() => ({ fine: 1, ...holder() }));
    const flow = workflow('profile', { backoff: 0 }).step('load', handler);
    const { client } = await open(flow);
    const refusal = { code: 'invalid_value', path: expect.stringContaining('user.tags[2]') };

    const refused = await rejection(client.dispatch(flow, holder()));
    expect(refused).toMatchObject(refusal);
    expect(refused.message).toContain('user.tags[2]');
    expect((await client.list()).runs).toEqual([]);

    const { error, state } = await until(client, await client.dispatch(flow), 'failed');
    expect(error).toMatchObject({ ...refusal, step: 'load' });
    expect(state).toEqual({});
    expect(handler).toHaveBeenCalledTimes(1);
  });

  test('a __proto__ key at the top of a patch is refused', async () => {
    const flow = workflow('flow').step('parse', () => JSON.parse('{"__proto__":{"admin":true}}'));
    const { client } = await open(flow);
    expect((await failure(client, await client.dispatch(flow))).code).toBe('invalid_value');
  });

  test.each([[7], ['text'], [false], [[1]], [new Map()]])('%o is not a patch', async (returned) => {
    const handler = vi.fn(() => returned);
    const flow = workflow('flow', { backoff: 0 }).step('work', handler);
    const { client } = await open(flow);
    const error = await failure(client, await client.dispatch(flow));
    expect(error).toMatchObject({ code: 'invalid_value', step: 'work' });
    expect(handler).toHaveBeenCalledTimes(1);
  });
});

conformance('mutation does not change a run', (open) => {
  test('of the state in a step, a failed attempt, an item or a selector', async () => {
    const tamperThen = (returned) => (state) => {
      tamper(state);
      Reflect.set(state, 'added', true);
      return returned;
    };
    const flow = workflow('flow', { backoff: 0 })
      .step('step', tamperThen(undefined))
      .step('attempt', (state, { attempt }) => {
        tamper(state);
        if (attempt === 1) throw new Error('again');
      })
      .forEach('_items', (_, state) => tamper(state), { resultKey: '_results' })
      .waitForWorkflows(tamperThen([]))
      .step('look', ({ box }) => ({ seen: { box } }));
    const { run } = await open(flow);
    expect(await run(flow, { ...boxed(), _items: [1] })).toEqual({ ...boxed(), seen: boxed() });
  });

  test('of an input after dispatch, even before it resolves', async () => {
    const flow = workflow('flow').step('look', ({ box }) => ({ seen: { box } }));
    const { client } = await open(flow);
    const input = boxed();
    const dispatched = client.dispatch(flow, input);
    tamper(input);
    expect(input.box.list, "the caller's object is not frozen").toEqual([1, 'changed']);
    expect(await client.result(await dispatched)).toEqual({ ...boxed(), seen: boxed() });
  });

  test('of a patch after it was returned', async () => {
    const patch = boxed();
    const flow = workflow('flow')
      .step('make', () => patch)
      .step('tamper', () => tamper(patch));
    const { run } = await open(flow);
    expect(await run(flow)).toEqual(boxed());
  });

  test('of a result or a status', async () => {
    const flow = workflow('flow');
    const { client } = await open(flow);
    const id = await client.dispatch(flow, boxed());
    tamper(await client.result(id));
    tamper((await client.status(id)).state);
    expect(await client.result(id)).toEqual(boxed());
  });

  test("of a dependency's state by a waiter, or of inherited state by a child", async () => {
    const child = workflow('child').step('tamper', tamper);
    const parent = workflow('parent')
      .startWorkflows('xs', child)
      .waitForWorkflows('startedWorkflowIds', { resultKey: 'children' })
      .step('tamper', ({ children }) => Object.values(children).forEach(tamper));
    const { client, run } = await open(parent);
    const state = await run(parent, { ...boxed(), xs: [1, 2] });
    expect(state.box).toEqual(boxed().box);
    expect(state.startedWorkflowIds).toHaveLength(2);
    for (const id of state.startedWorkflowIds) {
      expect(state.children[id].box).toEqual(boxed().box);
      expect((await client.result(id)).box).toEqual(boxed().box);
    }
  });
});

conformance('private keys', (open) => {
  test("are seen by the run's own steps, also after a restart, but not by status or result", async () => {
    const gate = new Gate();
    const flow = workflow('flow')
      .step('make', () => ({ _made: 2, nested: { _kept: 3 } }))
      .step('hold', gate.handler)
      .step('use', ({ _given, _made }) => ({ sum: _given + _made }));
    const { client } = await open(flow);
    const id = await client.dispatch(flow, { _given: 1 });
    expect((await until(client, id, { step: 'hold' })).state).toEqual({ nested: { _kept: 3 } });
    await client.restart();
    gate.open();
    expect(await client.result(id)).toEqual({ nested: { _kept: 3 }, sum: 3 });
  });

  test('are not seen by waiters, keyed or merged', async () => {
    const look = vi.fn();
    const waiter = workflow('waiter')
      .waitForWorkflow('id', { resultKey: 'keyed' })
      .waitForWorkflow('id')
      .step('look', look);
    const { client, jobs } = await open(waiter);
    await jobs.start('a');
    const id = await client.dispatch(waiter, { id: 'a', _token: 'mine' });
    await parked(client, id);
    await jobs.complete('a', { shown: 1, _token: 'theirs' });
    await client.result(id);
    expect(look.mock.calls[0][0]).toEqual({ id: 'a', _token: 'mine', keyed: { shown: 1 }, shown: 1 });
  });

  test('are not inherited by children', async () => {
    const look = vi.fn();
    const parent = workflow('parent').startAgents('xs', workflow('child').step('look', look)).waitForAgents();
    const { run } = await open(parent);
    await run(parent, { xs: ['x'], shown: 1, _token: 'secret' });
    expect(look.mock.calls[0][0]).toEqual({ shown: 1, agentTask: 'x', startItemIndex: 0 });
  });
});
