import { describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { waitstate } from '../cli/support.js';
import { site } from '../connect/support.js';
import { names } from '../scheduling/support.js';
import { simulate } from '../support/simulation.js';
import { gatherWarnings } from '../support/warnings.js';

const price = workflow('price').step('read', ({ n }) => ({ cents: n }));
const usingPrice = (name) =>
  workflow(name).waitForWorkflow({ id: 'price' }, { select: ({ cents }) => ({ cents }) });

describe('a child that used the result', () => {
  async function shop(orderOf) {
    const charges: number[] = [];
    const charge = usingPrice('charge').step('pay', ({ cents }) => void charges.push(cents));
    const order = orderOf(charge);
    const workflows = [price, order];
    const { sim, engine } = await simulate({ workflows });
    await engine.dispatch(price, { n: 1 }, { id: 'price' });
    await engine.result(await engine.dispatch(order, {}, { id: 'order' }));
    const [{ id: child }] = (await engine.list({ parentId: 'order' })).runs;
    return { sim, engine, workflows, charges, child };
  }
  const change = { patch: { n: 2 }, dependents: true };

  test('stays as it is if its parent starts another in its place, at each rerun', async () => {
    const { sim, engine, charges } = await shop((charge) => usingPrice('order').runWorkflow(charge));
    expect(await engine.rerun('price', { ...change, dryRun: true })).toEqual({ ids: ['price', 'order'] });
    expect(await engine.rerun('price', change)).toEqual({ ids: ['price', 'order'] });
    await sim.idle();
    expect(charges).toEqual([1, 2]);
    await engine.rerun('price', { ...change, patch: { n: 3 } });
    await sim.idle();
    expect(charges).toEqual([1, 2, 3]);
  });

  test('also if the engine crashes during the call', async () => {
    const { sim, engine, workflows, charges } = await shop((charge) =>
      usingPrice('order').runWorkflow(charge),
    );
    const crashed = new Promise((resolve) => {
      sim.onCommit = () => {
        sim.onCommit = () => {};
        sim.crash();
        resolve(undefined);
      };
    });
    void engine.rerun('price', change);
    await crashed;
    await (await sim.open(...workflows)).result('order');
    expect(charges).toEqual([1, 2]);
  });

  test('goes back if its parent keeps it', async () => {
    const { sim, engine, charges, child } = await shop((charge) => workflow('order').runWorkflow(charge));
    expect(await engine.rerun('price', change)).toEqual({ ids: ['price', child, 'order'] });
    await sim.idle();
    expect(charges).toEqual([1, 2]);
  });
});

describe('a failed child that a rerun of its parent has replaced', () => {
  const orders = {
    'a step': (charge) => workflow('order').runWorkflow(charge),
    'a fan-out': (charge) =>
      workflow('order').startWorkflows('items', charge).waitForWorkflows('startedWorkflowIds'),
    'a script': (charge) =>
      workflow('order').script('all', (_, run) => run.runWorkflow('pay', charge, {}), { children: [charge] }),
  };
  const retries = {
    'retry with dependents': (engine) => engine.retry('price', { dependents: true }),
    'retryMany with dependents': (engine) => engine.retryMany({ workflow: 'price' }, { dependents: true }),
    async retryMany(engine) {
      const planned = await engine.retryMany({ status: 'failed' }, { dryRun: true });
      expect(planned).toMatchObject({ matched: 4, changed: 3, refusals: [{ code: 'replaced' }] });
      expect(await engine.retryMany({ status: 'failed' })).toEqual(planned);
    },
  };
  const cases = Object.keys(orders).flatMap((order) => Object.keys(retries).map((retry) => [order, retry]));

  test.each(cases)('if %s started it, is left alone by %s', async (starter, retry) => {
    let isDown = true;
    let charges = 0;
    const flaky = workflow('price', { maxAttempts: 1 }).step('read', () => {
      if (isDown) throw new Error('Down');
    });
    const order = orders[starter](usingPrice('charge').step('pay', () => void charges++));
    const { sim, engine } = await simulate({ workflows: [flaky, order] });
    await engine.dispatch(flaky, {}, { id: 'price' });
    await engine.dispatch(order, { items: [1] }, { id: 'order' });
    await sim.idle();
    await engine.rerun('order');
    await sim.idle();
    isDown = false;
    await retries[retry](engine);
    await sim.idle();
    expect([(await engine.status('order')).status, charges]).toEqual(['completed', 1]);
  });
});

test('a child that a rerun has kept is retried with the rest', async () => {
  const charge = workflow('charge', { maxAttempts: 1 }).step('pay', () => Promise.reject(new Error('Down')));
  const order = workflow('order').script(
    'all',
    async (_, run) => {
      await run.startWorkflow('pay', charge, {});
      await run.step('mail', () => {});
    },
    { children: [charge] },
  );
  const { sim, engine } = await simulate({ workflows: [order] });
  await engine.result(await engine.dispatch(order, {}, { id: 'order' }));
  await engine.rerun('order', { from: { step: 'all', call: 'mail' } });
  await sim.idle();
  expect(await engine.retryMany({ status: 'failed' })).toMatchObject({ matched: 1, changed: 1 });
});

describe('a dependent that is undone during the call', () => {
  const follower = usingPrice('follower');
  const saga = usingPrice('saga')
    .step('book', () => {}, { compensate: () => {} })
    .step('fail', () => Promise.reject(new Error('Full')), { maxAttempts: 1 });
  const watcher = workflow('watcher').waitForWorkflows(['saga'], { mode: 'settled', resultKey: 'seen' });

  /** The saga's turn comes after those of many others. */
  async function crowded() {
    const place = await site(price, follower, saga, watcher);
    const { engine } = place;
    await engine.dispatch(price, { n: 1 }, { id: 'price' });
    const entries = [
      { workflow: saga, id: 'saga' },
      { workflow: watcher, id: 'watcher' },
      ...names('a', 1000).map((id) => ({ workflow: follower, id })),
      ...names('z', 1000).map((id) => ({ workflow: follower, id })),
    ];
    await Promise.allSettled((await engine.dispatchMany(entries)).map((id) => engine.result(id)));
    engine.on('retried', ({ id }) => id === 'price' && engine.compensate('saga'));
    return { ...place, warned: gatherWarnings() };
  }

  test.each(['engine', 'connection'])('is named to the caller of the %s, and in its own past', async (by) => {
    const place = await crowded();
    const { engine, warned } = place;
    const { ids, refusals } = await place[by].rerun('price', { patch: { n: 2 }, dependents: true });
    expect(refusals).toEqual([{ id: 'saga', code: 'compensated' }]);
    expect(ids.filter((id) => !/^[az]/.test(id))).toEqual(['price']);
    expect(ids).toHaveLength(2001);
    expect((await engine.explain('saga')).message).toMatch(/rerun has left out run "saga"/);
    expect((await engine.timeline('saga')).filter(({ type }) => type === 'refused')).toMatchObject([
      { signal: 'rerun', error: { code: 'compensated' } },
    ]);
    expect(warned).toEqual([expect.stringContaining('WAITSTATE_REFUSED')]);
  });

  test('is named by the command', async () => {
    const { path } = await crowded();
    const { err } = await waitstate('--store', path, 'rerun', 'price', '--dependents');
    expect(err).toContain('Run "saga" could not go back (compensated)');
  });
});
