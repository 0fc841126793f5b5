// Work that no peer is measured on, to hold each feature to the last release.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { graphOf } from '../harness/graph.js';
import { aboveParents, increment, modelCall, stateOf, total } from '../harness/handlers.js';
import { concurrently, events, median, range, timed, WARM_UP_MS } from '../harness/measure.js';
import { openEngine, workflow } from '../harness/product.js';
import { held, oneStep, reader } from '../harness/workflows.js';

const ROUNDS = 3;

const writtenBytes = () =>
  process.platform === 'linux'
    ? Number(/^write_bytes: (\d+)/m.exec(readFileSync('/proc/self/io', 'utf8'))[1])
    : 0;

/** `work` is given the engine, a size and a name for its ids. Halves of it warm the engine up first. */
function shape(definition, work, options = {}) {
  return async ({ directory, count }) => {
    const engine = await openEngine({ path: directory, workflows: [definition], ...options });
    for (let round = 0, warmAt = performance.now() + WARM_UP_MS; performance.now() < warmAt; round++)
      await work(engine, Math.ceil(count / 2), `warm${round}`);
    const before = writtenBytes();
    const times = [];
    for (const round of range(ROUNDS))
      times.push((await timed(() => work(engine, count, `round${round}`))).ms);
    await engine.close();
    return {
      perSecond: (count / median(times)) * 1000,
      bytes: (writtenBytes() - before) / ROUNDS,
    };
  };
}

/** Starts so many runs, calls `then` for each once all exist, and waits for all. */
const many = (definition, start = () => [{ value: 0 }], then = undefined) =>
  async function work(engine, count, name) {
    const completed = events(engine, 'completed', count);
    await concurrently(count, (index) => {
      const [input, options] = start(index);
      return engine.dispatch(definition, input, { id: `${name}-${index}`, ...options });
    });
    if (then) await concurrently(count, (index) => then(engine, `${name}-${index}`));
    await completed;
  };

const one = (definition, input) => async (engine, count) =>
  engine.result(await engine.dispatch(definition, input(count)));

const limited = { timeout: '1m', queue: 'tenants', queueKey: ({ tenant }) => tenant };
const dressed = workflow('dressed', { deadline: '1h' })
  .step('one', increment, limited)
  .step('two', increment, limited)
  .step('three', increment, limited);

export const options = shape(
  dressed,
  many(dressed, (index) => [
    { value: 0, tenant: `t${index % 40}` },
    { tags: { tenant: `t${index % 40}`, plan: 'paid' } },
  ]),
  { queues: { tenants: { perKey: { concurrency: 10 } } } },
);

const node = workflow('node')
  .waitForWorkflows('parents', { resultKey: '_outputs', ifMissing: 'wait', timeout: '1h' })
  .step('add', ({ _outputs }) => aboveParents(Object.values(_outputs)));

async function graph(engine, count, name) {
  const nodes = graphOf(count, name);
  const completed = events(engine, 'completed', nodes.length);
  await concurrently(nodes.length, (n) =>
    engine.dispatch(node, { parents: nodes[n].parents }, { id: nodes[n].id }),
  );
  await completed;
  assert.equal((await engine.result(nodes[0].id)).value, nodes[0].value);
}

export const waits = shape(node, graph);

export const waitsOnDisk = shape(node, graph, { workingSet: 200 });

/** Each reader parks on one of so many runs, and then those are signalled. */
const readersOf = (headCount) =>
  shape(reader, async (engine, count, name) => {
    const heads = [];
    await concurrently(headCount(count), async (index) => {
      heads[index] = await engine.dispatch(held, { records: [] });
    });
    const completed = events(engine, 'completed', count + heads.length);
    await concurrently(count, (value) =>
      engine.dispatch(reader, { after: heads[value % heads.length], value }, { id: `${name}-${value}` }),
    );
    await concurrently(heads.length, (index) => engine.signal(heads[index], 'go'));
    await completed;
    assert.equal((await engine.result(`${name}-${count - 1}`)).value, count);
  });

/** G, as every other shape is measured: in an engine that has been at work. */
export const crowd = readersOf(() => 1);

export const pairs = readersOf((count) => count);

/** Each caller awaits one run's result before it starts the next. */
const inTurn = (definition, input, check) => (engine, count) =>
  concurrently(count, async () => check(await engine.result(await engine.dispatch(definition, input))));

const auction = workflow('auction')
  .startWorkflows('items', oneStep, { input: (value) => ({ value }), resultKey: '_ids' })
  .waitForWorkflows('_ids', { mode: 'quorum', quorum: 3, resultKey: '_bids' })
  .step('count', ({ _bids }) => ({ bids: Object.keys(_bids).length }));

export const quorums = shape(
  auction,
  inTurn(auction, { items: range(5) }, ({ bids }) => assert(bids >= 3)),
);

const relay = workflow('relay').runWorkflow(oneStep).runWorkflow(oneStep).step('last', increment);

export const childrenInTurn = shape(
  relay,
  inTurn(relay, { value: 0 }, ({ value }) => assert.equal(value, 3)),
);

const join = workflow('join')
  .waitForWorkflows('ids', { resultKey: '_outputs' })
  .step('total', ({ _outputs }) => total(Object.values(_outputs)));

export const fanIn = shape(join, (engine, count) => {
  async function gather() {
    const ids = await Promise.all(range(40).map((value) => engine.dispatch(oneStep, { value })));
    assert.equal((await engine.result(await engine.dispatch(join, { ids }))).value, 820);
  }
  return concurrently(count, gather, 25);
});

const order = workflow('order')
  .waitForSignal('paid', { timeout: '1h' })
  .waitForSignal('shipped')
  .step('close', increment);

export const signals = shape(
  order,
  many(order, undefined, async (engine, id) => {
    await engine.signal(id, 'paid', { cents: 100 });
    await engine.signal(id, 'shipped', { by: 'post' });
  }),
);

const chat = workflow('chat').script('talk', async (_, run) => {
  for (const turn of range(6)) await run.step('model', () => modelCall(turn));
  await run.delay('rest', 1);
  await Promise.all(range(4).map((tool) => run.step('tool', () => tool)));
});

export const scripts = shape(chat, many(chat));

const conversation = workflow('conversation').script('talk', async (_, run) => {
  for (const _turn of range(4)) {
    const { turn } = await run.waitForSignal('message');
    await run.step('model', () => modelCall(turn));
  }
});

export const conversations = shape(conversation, (engine, count) => {
  async function converse() {
    const id = await engine.dispatch(conversation, {});
    for (const turn of range(4)) await engine.signal(id, 'message', { turn });
    await engine.result(id);
  }
  return concurrently(count, converse, 400);
});

async function plan(_, run) {
  for (const _round of range(3))
    await Promise.all(range(3).map((value) => run.runWorkflow('helper', oneStep, { value })));
}

const planner = workflow('planner').script('plan', plan, { children: [oneStep] });

export const scriptChildren = shape(planner, (engine, count) =>
  concurrently(count, async () => engine.result(await engine.dispatch(planner, {}))),
);

const talker = workflow('talker').script('talk', async ({ turns }, run) => {
  for (const turn of range(turns)) await run.step('model', () => modelCall(turn));
});

/** Scripts that ran together share the rows of their outputs. */
const pruningOf = (scripts) =>
  async function prune({ directory, count }) {
    const engine = await openEngine({ path: directory, workflows: [talker] });
    await many(talker, () => [{ turns: Math.ceil(count / scripts) }])(engine, scripts, 'talker');
    await engine.snapshot();
    const before = writtenBytes();
    const { ms } = await timed(async () =>
      assert.equal((await engine.prune({ olderThan: 0 })).pruned, scripts),
    );
    await engine.close();
    return { perSecond: (count / ms) * 1000, bytes: writtenBytes() - before };
  };

export const pruning = pruningOf(50);
export const pruningMany = pruningOf(1000);

const queued = workflow('queued').script('talk', async (_, run) => {
  for (const turn of range(50)) await run.step('model', () => modelCall(turn), { queue: 'model' });
});

export const queuedScripts = shape(queued, many(queued), { queues: { model: { concurrency: 50 } } });

const list = workflow('list').forEach('items', (value) => value + 1, { concurrency: 200, resultKey: '_out' });

export const items = shape(
  list,
  one(list, (count) => ({ items: range(count) })),
);

const sleeper = workflow('sleeper').delay(20).step('wake', increment).delay(5);

export const timers = shape(sleeper, many(sleeper));

const writer = workflow('writer').step('write', async ({ count }, { emit }) => {
  for (const index of range(count)) await emit({ index, text: 'a few words' });
});

export const streams = shape(writer, async (engine, count) => {
  let read = 0;
  for await (const _ of engine.stream(await engine.dispatch(writer, { count }))) read++;
  assert.equal(read, count);
});

const state = stateOf(100_000);
const heavy = workflow('heavy').step('one', increment).step('two', increment).step('three', increment);

export const largeStates = shape(
  heavy,
  many(heavy, () => [{ value: 0, ...state }]),
);

const diary = workflow('diary')
  .step('note', ({ notes, left }) => ({ notes: [...notes, ...stateOf(10_000).records], left: left - 1 }))
  .repeatUntil('note', ({ left }) => left === 0, { maxIterations: Infinity });

export const growingList = shape(
  diary,
  one(diary, (left) => ({ notes: [], left })),
);

const job = workflow('job').step('nothing', () => {});

export const oneAtATime = shape(job, many(job), { concurrency: 1 });
