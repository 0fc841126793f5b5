import { beforeEach, describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { z } from 'zod';
import { Simulation, simulate } from '../support/simulation.js';
import { countsOf, muteWarnings, noop, range } from './support.js';

beforeEach(muteWarnings);

const CHILDREN = 2000;
const xs = range(CHILDREN);
const isLast = (item) => item === CHILDREN - 1;

test.each([
  ["does not fit the child's schema", 'invalid_input', (item) => ({ item: isLast(item) ? 'text' : item })],
  ['cannot be stored', 'invalid_value', (item) => ({ item, extra: isLast(item) ? noop : 0 })],
  ['cannot be built', 'step_failed', (item) => (isLast(item) ? JSON.parse('{') : { item })],
])('no child of a wide fan-out starts if the last input %s', async (_, code, input) => {
  const child = workflow('child', { input: z.object({ item: z.number() }) });
  const { sim, engine } = await simulate();
  const id = await engine.dispatch(workflow('parent').startWorkflows('xs', child, { input }), { xs });
  await sim.idle();
  expect((await engine.status(id)).error?.code).toBe(code);
  expect(await countsOf(engine, 'child')).toEqual({});
});

describe('once one child of a wide fan-out exists, each will, once,', () => {
  /** Calls `interrupt` from the first child's handler, and resolves when the engine has come to rest. */
  async function begin(interrupt, { options = {}, parentOptions = {} } = {}) {
    const sim = new Simulation({ concurrency: 100, ...options });
    const idsByItem = new Map();
    const child = workflow('child').step('work', ({ item }, { id }) => {
      const isFirst = idsByItem.size === 0;
      idsByItem.set(item, new Set(idsByItem.get(item)).add(id));
      if (isFirst) interrupt(sim, engine);
    });
    const parent = workflow('parent', parentOptions).startWorkflows('xs', child).waitForApproval();
    const engine = await sim.open(parent);
    void engine.dispatch(parent, { xs }, { id: 'parent' });
    await sim.idle();
    async function expectAll(last = engine) {
      expect(await countsOf(last, 'child')).toEqual({ completed: CHILDREN });
      expect(xs.filter((item) => idsByItem.get(item)?.size !== 1)).toEqual([]);
    }
    return { sim, engine, parent, child, idsByItem, expectAll };
  }

  test.each([1000, 0])('through crash after crash, with a working set of %i', async (workingSet) => {
    const { sim, parent, idsByItem, expectAll } = await begin((sim) => sim.crash(), {
      options: { workingSet },
    });
    for (const lifetime of [1, 2, 3, 4]) {
      let commits = 0;
      const crashed = new Promise((resolve) => {
        sim.onCommit = () => ++commits === lifetime && resolve(sim.crash());
      });
      // An engine that crashes as it opens never says so.
      await Promise.race([sim.open(parent), crashed]);
      await sim.idle();
    }
    sim.onCommit = noop;
    const engine = await sim.open(parent);
    await expectAll(engine);
    const { startedWorkflowIds } = (await engine.status('parent')).state;
    expect(startedWorkflowIds).toEqual(xs.flatMap((item) => [...idsByItem.get(item)]));
  });

  test('through a cancel of the parent', async () => {
    const { engine, expectAll } = await begin((_sim, engine) => void engine.cancel('parent'));
    expect((await engine.status('parent')).status).toBe('cancelled');
    await expectAll();
  });

  test('through a cancel of the parent, a prune and a crash', async () => {
    const { sim, parent, idsByItem } = await begin(async (sim, engine) => {
      await engine.cancel('parent');
      await engine.prune({ olderThan: 0 });
      sim.crash();
    });
    await sim.open(parent);
    expect(xs.filter((item) => idsByItem.get(item)?.size !== 1)).toEqual([]);
  });

  test("through the parent's deadline", async () => {
    const { sim, parent, expectAll } = await begin((sim) => sim.crash(), {
      parentOptions: { deadline: 1000 },
    });
    sim.clock.now += 2000;
    const engine = await sim.open(parent);
    expect((await engine.status('parent')).error?.code).toBe('deadline_exceeded');
    await expectAll(engine);
  });

  test('through a deploy that lacks the code for a while', async () => {
    const { sim, parent, expectAll } = await begin((sim) => sim.crash());
    await sim.open();
    await expectAll(await sim.open(parent));
  });
});
