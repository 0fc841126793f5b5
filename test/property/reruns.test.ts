import fc from 'fast-check';
import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { problemsIn } from '../support/audit.js';
import { settings } from './settings.js';

const MODES = ['all', 'any', 'quorum', 'settled'];

/** Each node waits for some of those before it, and then has a child work out its own value. */
const graphs = fc
  .array(
    fc.record({
      picks: fc.array(fc.nat(20), { minLength: 1, maxLength: 3 }),
      mode: fc.constantFrom(...MODES),
      isScript: fc.boolean(),
    }),
    { minLength: 3, maxLength: 8 },
  )
  .map((nodes) =>
    nodes.map(({ picks, mode, isScript }, index) => {
      const from = index < 2 ? [] : [...new Set(picks.map((pick) => `n${pick % index}`))];
      return {
        id: `n${index}`,
        from,
        mode: from.length === 0 ? 'all' : mode,
        quorum: Math.min(2, from.length) || 1,
        isScript,
      };
    }),
  );

const moves = fc.array(
  fc.record({
    kind: fc.constantFrom('change', 'change', 'changeChild', 'changeMany', 'break', 'cancel', 'mend'),
    pick: fc.nat(20),
    // How many turns of the event loop the engine gets before it crashes, if it does.
    crashAfter: fc.option(fc.nat(12), { nil: undefined }),
  }),
  { minLength: 2, maxLength: 6 },
);

function define(world) {
  const select = ({ value }) => value;
  const own = workflow('own').step('read', ({ node }) => {
    if (world.broken.has(node)) throw new NonRetryableError('broken');
    return { value: world.values.get(node) };
  });
  const combine = ({ id, idempotencyKey }, found, mine) => {
    world.ran.set(idempotencyKey, id);
    const used = Object.entries(found).map(([from, got]) => [
      from,
      typeof got === 'string' ? got : (got.state ?? got.status),
    ]);
    return { used: Object.fromEntries(used), value: `${mine}(${used.map(([, value]) => value)})` };
  };
  const declared = MODES.map((mode) =>
    workflow(mode)
      .waitForWorkflows('from', {
        mode,
        select,
        resultKey: '_found',
        ...(mode === 'quorum' && { quorum: ({ quorum }) => quorum }),
      })
      .runWorkflow(own, { input: ({ id }) => ({ node: id }), select, resultKey: '_mine' })
      .step('combine', ({ _found, _mine }, context) => combine(context, _found, _mine)),
  );
  const scripted = workflow('script').script(
    'work',
    async ({ id, from, mode, quorum }, run) => {
      const found = await run.waitForWorkflows('found', from, {
        mode,
        select,
        ...(mode === 'quorum' && { quorum }),
      });
      const mine = await run.runWorkflow('mine', own, { node: id }, { select });
      return run.step('combine', (context) => combine(context, found, mine));
    },
    { children: [own] },
  );
  return [...declared, scripted];
}

const halfOf = (index) => ({ half: `${index % 2}` });

/** Reruns the children of every other node in one call. Children inherit their tags. */
async function changeMany(engine, graph, world, pick, turn) {
  for (const [index, { id }] of graph.entries())
    if (index % 2 === pick % 2) world.values.set(id, `${id}.${turn}`);
  world.ran.clear();
  await engine.rerunMany({ workflow: 'own', tags: halfOf(pick) }, { dependents: true });
  await engine.runUntilIdle();
}

async function play(graph, script, workingSet) {
  const world = { values: new Map(graph.map(({ id }) => [id, id])), broken: new Set(), ran: new Map() };
  const engine = await createTestEngine({ workflows: define(world), workingSet });
  const look = async () =>
    new Map(await Promise.all(graph.map(async ({ id }) => [id, await engine.status(id)])));
  const childOf = async (id) =>
    (await engine.list({ workflow: 'own', limit: 1000 })).runs.find(({ parentId }) => parentId === id);
  try {
    for (const [index, node] of graph.entries())
      await engine.dispatch(node.isScript ? 'script' : node.mode, node, { id: node.id, tags: halfOf(index) });
    await engine.runUntilIdle();
    for (const [turn, { kind, pick, crashAfter }] of script.entries()) {
      const before = await look();
      if (kind === 'changeMany') {
        await changeMany(engine, graph, world, pick, turn);
        const planned = graph.map(({ id }) => id);
        check(graph, world, { before, after: await look(), planned });
        continue;
      }
      const unwell = graph.filter(({ id }) => before.get(id).status !== 'completed');
      const { id } = (kind === 'mend' && unwell[0]) || graph[pick % graph.length];
      const child = await childOf(id);
      const wasBroken = world.broken.delete(id);
      const isRetry =
        kind === 'mend' && before.get(id).status === 'failed' && wasBroken && child?.status === 'failed';
      const root =
        isRetry || (kind === 'changeChild' && before.get(id).status === 'completed') ? child.id : id;
      world.values.set(id, `${id}.${turn}`);
      if (kind === 'break') world.broken.add(id);
      world.ran.clear();
      const planned = isRetry
        ? undefined
        : (await engine.rerun(root, { dependents: true, dryRun: true })).ids;
      const call = () =>
        isRetry
          ? engine.retry(root, { dependents: true })
          : engine.rerun(root, { dependents: true, idempotencyKey: `${turn}` });
      if (kind === 'cancel') await Promise.all([call(), engine.cancel(id).catch(() => {})]);
      else if (crashAfter === undefined) await call();
      else {
        const first = call().catch(() => {});
        for (let left = crashAfter; left > 0; left--) await new Promise(setImmediate);
        await Promise.all([first, engine.crash()]);
        await call().catch((error) => expect(isRetry && error.code).toBe('not_failed'));
      }
      await engine.runUntilIdle();
      check(graph, world, { before, after: await look(), planned, id, isRetry });
    }
    expect(await problemsIn(engine)).toEqual([]);
    await engine.prune({ olderThan: 0 });
    await engine.runUntilIdle();
    expect(await problemsIn(engine)).toEqual([]);
  } finally {
    await engine.close();
  }
}

function check(graph, world, { before, after, planned, id: changed, isRetry }) {
  const ran = [...world.ran.values()];
  expect(new Set(ran).size, 'none ran twice').toBe(ran.length);
  for (const { id, from, mode, quorum } of graph) {
    const { status, state } = after.get(id);
    const earlier = before.get(id);
    const completed = from.filter((other) => after.get(other).status === 'completed');
    expect(['completed', 'failed', 'cancelled']).toContain(status);
    const isUntouched = planned ? !planned.includes(id) : earlier.status !== 'failed';
    if (isUntouched) expect([ran.includes(id), after.get(id)]).toEqual([false, earlier]);
    const canBeMet = completed.length >= { all: from.length, any: 1, quorum, settled: 0 }[mode];
    if (status === 'failed' && planned?.includes(id))
      expect(world.broken.has(id) || !canBeMet, `${id} has a reason to fail`).toBe(true);
    if (status !== 'completed') continue;
    for (const [other, used] of Object.entries(state.used)) {
      const now = after.get(other);
      // A retry does not bring back a run that has settled for the failure.
      if (mode === 'settled' && used === 'failed' && (isRetry || isUntouched)) continue;
      expect(used, `${id} holds the present result of ${other}`).toBe(
        now.status === 'completed' ? now.state.value : now.status,
      );
    }
    if (id === changed || ran.includes(id))
      expect(state.value).toBe(`${world.values.get(id)}(${Object.values(state.used)})`);
    const winners = Object.keys(earlier.state.used ?? {});
    if (
      id !== changed &&
      earlier.status === 'completed' &&
      winners.every((winner) => completed.includes(winner))
    )
      expect(Object.keys(state.used), `${id} keeps its winners`).toEqual(winners);
  }
}

test('after reruns, retries, cancels and crashes, a graph holds what working it out afresh would give', async () => {
  await fc.assert(fc.asyncProperty(graphs, moves, fc.constantFrom(0, 1000), play), settings(25));
}, 600_000);
