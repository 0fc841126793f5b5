// Two races that the seeded scenarios only allow for. Here each has an exact outcome, judged through the public API.
import { describe, expect, onTestFinished, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { auditStore } from '../../src/store/audit.js';
import { ManualClock } from '../support/manual-clock.js';
import { Simulation } from '../support/simulation.js';
import { startOn } from '../support/start.js';
import { Disk } from './disk.js';

const range = (count: number) => Array.from({ length: count }, (_, index) => index);

describe('an id that is used again, right after a prune', () => {
  const LENGTHS = [18, 2, 17];
  const outputOf = (round: number, call: number) => `${round}.${call} `.repeat(call % 2 ? 100 : 1);

  /** False if it had fewer commits than that. */
  async function play(options, crashAt: number): Promise<boolean> {
    const sim = new Simulation(options);
    const keys = new Map<string, string[]>();
    const agent = workflow('agent').script('think', async ({ round }, run) => {
      const outputs = [];
      for (const call of range(LENGTHS[round])) {
        const work = ({ idempotencyKey }) => {
          keys.set(`${round}.${call}`, [...(keys.get(`${round}.${call}`) ?? []), idempotencyKey]);
          return outputOf(round, call);
        };
        outputs.push(await run.step('model', work));
      }
      return { outputs };
    });
    const waiter = workflow('waiter').waitForWorkflow('on', { ifMissing: 'wait', resultKey: 'got' });
    const results = [];
    let round = 0;
    const goOn = async (engine) => {
      for (; round < LENGTHS.length; round++) {
        if (results.length === round) {
          await engine.dispatch(waiter, { on: 'agent' }, { id: 'waiter' });
          await engine.dispatch(agent, { round }, { id: 'agent' });
          results.push((await engine.result('waiter')).got);
        }
        await engine.prune({ olderThan: 0 });
      }
    };
    let commits = 0;
    sim.onCommit = () => ++commits === crashAt && sim.crash();
    sim.onOpen = goOn;
    for (const _ of range(2)) {
      void sim.open(agent, waiter);
      await sim.advance(1000);
      expect([...auditStore(sim.disk.open())]).toEqual([]);
    }
    expect(results).toEqual(
      LENGTHS.map((length, round) => ({
        round,
        outputs: range(length).map((call) => outputOf(round, call)),
      })),
    );
    // One key for each call, which no call of another round has.
    expect(new Set([...keys.values()].flat()).size).toBe(keys.size);
    if (options.durability === 'step')
      expect([...keys.values()].flat().length).toBeLessThanOrEqual(keys.size + 1);
    const hasCrashed = commits >= crashAt;
    sim.onCommit = () => {};
    await (await sim.open()).close();
    expect(sim.keys().filter((key) => /^(run|part|value|dependents?)\//.test(key))).toEqual([]);
    return hasCrashed;
  }

  test.each([
    { durability: 'step', snapshotInterval: 0 },
    { durability: 'step', snapshotInterval: 50 },
    { durability: 'periodic', snapshotInterval: 50, workingSet: 1 },
  ])('has nothing of the run before, wherever a crash comes, with %j', async (options) => {
    let crashAt = 2;
    while (await play(options, crashAt)) crashAt++;
    expect(crashAt).toBeGreaterThan(12);
  });
});

describe.each(['step', 'parallel'])('two retries of a %s that are both ahead of the disk', (kind) => {
  test.each([0, 1, 2])('count as often as they were saved, when %i more commits land', async (landing) => {
    const [clock, disk] = [new ManualClock(), new Disk()];
    onTestFinished(() => clock.drop());
    let calls = 0;
    const work = () => {
      calls++;
      throw new NonRetryableError('No.');
    };
    const flow = kind === 'step' ? workflow('flow').step('work', work) : workflow('flow').parallel({ work });
    let held: (() => void)[] | undefined;
    const open = async () => {
      const database = disk.open(async (writes) => {
        if (held) await new Promise<void>((resolve) => held.push(resolve));
        disk.apply(writes);
      });
      return startOn(database, clock.environment(), { workflows: [flow], durability: 'periodic' });
    };
    const first = await open();
    await first.dispatch(flow, {}, { id: 'run' });
    await clock.advance(1000);

    held = [];
    let acknowledged = 0;
    for (const _ of range(2)) {
      void first.retry('run').then(() => acknowledged++);
      await clock.idle();
    }
    expect({ calls, acknowledged }).toEqual({ calls: 3, acknowledged: 0 });
    for (const _ of range(landing)) {
      held.shift()();
      await clock.idle();
    }
    expect(acknowledged).toBe(landing);

    clock.drop();
    held = undefined;
    const second = await open();
    await clock.advance(1000);
    const [{ status }, timeline] = [await second.status('run'), await second.timeline('run')];
    expect([status, timeline.filter(({ type }) => type === 'retried').length]).toEqual(['failed', landing]);
    expect(calls).toBeLessThanOrEqual(landing === 1 ? 4 : 3);
  });
});

test('a run that fails and is retried before its first commit starts no handler until that has landed', async () => {
  const [clock, disk] = [new ManualClock(), new Disk()];
  onTestFinished(() => clock.drop());
  let [calls, isBroken] = [0, true];
  const flow = workflow('flow')
    .delay(() => (isBroken ? 'never ever' : 0))
    .step('work', () => void calls++);
  let landing: Promise<void> | undefined;
  const database = disk.open(async (writes) => {
    await landing;
    disk.apply(writes);
  });
  const engine = await startOn(database, clock.environment(), { workflows: [flow], durability: 'periodic' });
  let land: () => void;
  landing = new Promise((resolve) => {
    land = resolve;
  });
  void engine.dispatch(flow, {}, { id: 'run' });
  await clock.idle();
  isBroken = false;
  const retried = engine.retry('run');
  await clock.advance(10);
  expect(calls).toBe(0);
  land();
  await retried;
  await clock.advance(1000);
  expect(calls).toBe(1);
});
