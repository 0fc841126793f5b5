import { describe, expect, test } from 'vitest';
import { connect, NonRetryableError, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { names } from '../scheduling/support.js';
import { reopenable } from '../support/engines.js';
import { simulate } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf } from '../support/until.js';

const source = workflow('source').step('read', ({ n }) => ({ value: n }));
const follower = workflow('follower').waitForWorkflow({ id: 'root' }, { select: ({ value }) => ({ value }) });
const held = workflow('held').waitForSignal('go');

describe('with commands queued while no engine runs', () => {
  async function stopped(flows, fill) {
    const path = tempDirectory();
    const reopen = reopenable({ path });
    const engine = await reopen(...flows);
    await fill(engine);
    await engine.close();
    return { connection: await connect({ path }), reopen: () => reopen(...flows) };
  }

  test('a rerun may follow a cancel, and is refused without one', async () => {
    const site = await stopped([held], (engine) => engine.dispatch(held, {}, { id: 'a' }));
    await using connection = site.connection;
    expect(await codeOf(connection.rerun('a'))).toBe('not_finished');
    await connection.cancel('a');
    expect(await connection.rerun('a', { patch: { n: 2 } })).toEqual({ ids: ['a'] });
    const engine = await site.reopen();
    await engine.signal('a', 'go');
    expect(await engine.result('a')).toMatchObject({ n: 2 });
  });

  test("the engine's `result` waits for a rerun behind many others", async () => {
    const site = await stopped([source], async (engine) =>
      engine.result(await engine.dispatch(source, { n: 1 }, { id: 'a' })),
    );
    await using connection = site.connection;
    await Promise.all(names('other', 1000).map((id) => connection.dispatch(source, { n: 0 }, { id })));
    await connection.rerun('a', { patch: { n: 2 } });
    expect(await (await site.reopen()).result('a')).toMatchObject({ value: 2 });
  });

  test.each(['rerun', 'retry'])('`result` gives no old outcome while a wide %s goes on', async (call) => {
    let isDown = call === 'retry';
    const root = workflow('root').step('read', ({ n }) => {
      if (isDown) throw new NonRetryableError('Not yet');
      return { value: n };
    });
    const ids = names('follower', 1500);
    const site = await stopped([root, follower], async (engine) => {
      await engine.dispatch(root, { n: isDown ? 2 : 1 }, { id: 'root' });
      await engine.dispatchMany(ids.map((id) => ({ workflow: follower, id })));
      await Promise.allSettled(ids.map((id) => engine.result(id)));
    });
    isDown = false;
    await using connection = site.connection;
    await connection[call]('root', { dependents: true, ...(call === 'rerun' && { patch: { n: 2 } }) });
    const ends = (client) => Promise.all([ids[0], ids.at(-1)].map((id) => client.result(id)));
    const results = await Promise.all([ends(connection), site.reopen().then(ends)]);
    expect(results.flat().map(({ value }) => value)).toEqual([2, 2, 2, 2]);
  });

  test('a cancelMany reaches all the runs of a wide dispatchMany ahead of it', async () => {
    const site = await stopped([held, source], () => {});
    await using connection = site.connection;
    const tags = { batch: 'a' };
    await connection.dispatchMany(names('run', 2000).map((id) => ({ workflow: held, id, tags })));
    await connection.cancelMany({ tags });
    await connection.dispatch(held, {}, { id: 'later', tags });
    await connection.dispatch(source, {}, { id: 'last' });
    const engine = await site.reopen();
    await connection.result('last');
    expect((await engine.stats()).runs).toMatchObject({ cancelled: 2000, waiting_for_signal: 1 });
  });
});

test('while a dispatchMany creates its runs, a fork takes none of its ids, and a bulk call matches them all', async () => {
  const { sim, engine } = await simulate({ workflows: [source, held] });
  await engine.dispatch(source, { n: 1 }, { id: 'original' });
  const ids = names('run', 3000);
  const begun = new Promise((resolve) => engine.on('started', ({ id }) => id === ids[0] && resolve(id)));
  const call = engine.dispatchMany(ids.map((id) => ({ workflow: held, id })));
  await begun;
  const outcomes = await Promise.all([
    codeOf(engine.fork('original', { id: ids.at(-1) })),
    engine.cancelMany({ workflow: held }),
    engine.dispatch(held, {}, { id: 'later' }),
  ]);
  expect(outcomes).toEqual([
    'id_conflict',
    { matched: 3000, changed: 3000, alsoChanged: 0, skipped: 0, refusals: [] },
    'later',
  ]);
  await call;
  await sim.idle();
  expect((await engine.stats()).runs).toMatchObject({ cancelled: 3000, waiting_for_signal: 1 });
});

test("a fork of a scheduled run is not one of the schedule's", async () => {
  const schedules = { nightly: { workflow: source, every: '1d', id: () => 'tick' } };
  await using engine = await createTestEngine({ schedules });
  await engine.advance('1d');
  await engine.fork('tick');
  expect((await engine.list({ tags: { schedule: 'nightly' } })).runs.map(({ id }) => id)).toEqual(['tick']);
});
