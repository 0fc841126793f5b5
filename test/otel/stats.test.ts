import { expect, onTestFinished, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { openOwnedDatabase } from '../../src/store/open.js';
import { Gate } from '../support/gates.js';
import { ManualClock, START } from '../support/manual-clock.js';
import { startOn } from '../support/start.js';
import { tempDirectory } from '../support/stores.js';
import { eventually } from '../support/until.js';
import { open } from '../testing/support.js';

/** An engine whose commits wait at a gate. */
async function onSlowDisk(options = {}) {
  const database = await openOwnedDatabase(tempDirectory(), 'reject');
  const [clock, disk] = [new ManualClock(), new Gate()];
  const commit = database.commit.bind(database);
  vi.spyOn(database, 'commit').mockImplementation((writes) =>
    disk.stubbornHandler().then(() => commit(writes)),
  );
  disk.open();
  const engine = await startOn(database, clock.environment(), options);
  onTestFinished(() => {
    disk.open();
    return engine.close({ timeout: 0 });
  });
  return { engine, clock, disk, snapshots: async () => (await engine.stats()).snapshots };
}

test('lag grows while the disk is stuck, and the snapshot then reports how long it took', async () => {
  const { engine, clock, disk, snapshots } = await onSlowDisk();
  expect(await snapshots()).toEqual({ count: 1, lastAt: new Date(START), lastDurationMs: 0, lagMs: 0 });
  await clock.advance(1000);
  expect((await snapshots()).lagMs).toBe(0);

  disk.shut();
  const dispatched = engine.dispatch(workflow('w').waitForApproval());
  await disk.reached(2);
  await clock.advance(250);
  expect(await snapshots()).toEqual({ count: 1, lastAt: new Date(START), lastDurationMs: 0, lagMs: 250 });
  disk.open();
  await dispatched;
  expect(await snapshots()).toEqual({
    count: 2,
    lastAt: new Date(START + 1250),
    lastDurationMs: 250,
    lagMs: 0,
  });
});

test('lag counts the wait for the snapshot interval, and runs are counted only once saved', async () => {
  const { engine, clock, snapshots } = await onSlowDisk({ snapshotInterval: 500 });
  const gate = new Gate();
  await engine.dispatch(workflow('w').step('last', gate.handler));
  await gate.reached();
  gate.open();
  await clock.advance(499);
  expect(await engine.stats()).toMatchObject({
    runs: { running: 1, completed: 0 },
    snapshots: { lagMs: 499 },
  });
  await clock.advance(1);
  await eventually(async () => expect((await snapshots()).lagMs).toBe(0));
  expect((await engine.stats()).runs).toMatchObject({ running: 0, completed: 1 });
});

test('counts running and queued handlers', async () => {
  const { engine } = await open({ concurrency: 2 });
  const busy = workflow('busy').step('held', new Gate().handler);
  await Promise.all([1, 2, 3].map(() => engine.dispatch(busy)));
  await engine.runUntilIdle({ held: ['held'] });
  expect(await engine.stats()).toMatchObject({
    handlers: { running: 2, waiting: 1 },
    workflows: [{ name: 'busy', runs: { running: 3 } }],
  });
});
