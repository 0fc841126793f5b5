import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { launch } from '../crash/processes.js';
import { DURABILITIES } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const never = () => new Promise<never>(() => {});

test('of six handlers that real kills interrupt, only the one that kills fails', async () => {
  const path = tempDirectory();
  let life = { code: null, output: '' };
  for (let lives = 0; lives < 8 && life.code === null; lives++)
    life = await launch('../engine/culprit.ts', { path, maxRecoveries: 2 }).exited;
  expect(life.output).toContain('outcomes: completed,completed,crash_loop,completed,completed,completed');
}, 60_000);

/** A service that its supervisor restarts after each crash. */
function service(options: object) {
  const sim = new Simulation(options);
  const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warnings.mockRestore());
  const environments = vi.spyOn(sim.clock, 'environment');
  let isDead = false;
  let flows = [];
  const self = {
    sim,
    warnings,
    engine: undefined,
    deaths: 0,
    sleep: (ms: number) =>
      new Promise<void>((resolve) => environments.mock.results.at(-1).value.after(ms, resolve)),
    async dieAfter(ms: number) {
      if (ms > 0) await self.sleep(ms);
      self.deaths++;
      isDead = true;
      sim.crash();
      return never();
    },
    async restart() {
      isDead = false;
      void sim.open(...flows);
      await sim.idle();
    },
    async start(runs: Record<string, ReturnType<typeof workflow>>, others = []) {
      flows = [...new Set([...Object.values(runs), ...others])];
      await self.restart();
      const entries = Object.entries(runs).map(([id, flow]) => ({
        workflow: flow,
        id,
        input: { xs: [0, 1, 2] },
      }));
      void self.engine.dispatchMany(entries);
      await sim.idle();
    },
    async live(ms: number, stepMs: number) {
      for (let left = ms; left > 0 && self.deaths < 60; left -= stepMs)
        await (isDead ? self.restart() : sim.advance(stepMs));
    },
    async outcomes(...ids: string[]) {
      const statuses = await Promise.all(ids.map((id) => self.engine.status(id)));
      return statuses.map(
        ({ status, error, compensationErrors }) => compensationErrors?.[0]?.code ?? error?.code ?? status,
      );
    },
  };
  sim.onOpen = (engine) => {
    self.engine = engine;
  };
  return self;
}

const refuse = () => Promise.reject(new NonRetryableError('No.'));

/** Each puts some work in another kind of place. */
const PLACES = {
  step: (name, work) => workflow(name).step('work', work),
  item: (name, work) => workflow(name).forEach('xs', (x) => (x === 1 ? work() : x), { concurrency: 3 }),
  branch: (name, work) => workflow(name).parallel({ quick() {}, work }),
  'step of a script': (name, work) => workflow(name).script('all', (_, run) => run.step('work', work)),
  'script itself': (name, work) =>
    workflow(name).script('all', (_, run) => run.step('first', () => {}).then(work)),
  undo: (name, work) =>
    workflow(name, { compensateOnFailure: true })
      .step('first', () => {}, { compensate: work })
      .step('second', refuse),
};

describe.each(Object.keys(PLACES))('a culprit (%s)', (place) => {
  test.each([
    [1, 0],
    [1, 10 * SECOND],
    [2, 100],
    [5, 10 * SECOND],
  ])('fails alone, with maxRecoveries %i, when it kills after %i ms', async (maxRecoveries, delayMs) => {
    const app = service({ maxRecoveries });
    const slow = Object.entries(PLACES).map(([name, make]) => [name, make(name, () => app.sleep(MINUTE))]);
    const fatal = PLACES[place]('fatal', () => app.dieAfter(delayMs));
    await app.start(Object.fromEntries(slow.toSpliced(3, 0, ['fatal', fatal])));
    await app.live(20 * MINUTE, 5 * SECOND);
    expect(await app.outcomes('fatal', ...Object.keys(PLACES))).toEqual([
      'crash_loop',
      ...Array(5).fill('completed'),
      'step_failed',
    ]);
    expect(app.deaths).toBeLessThanOrEqual(maxRecoveries + 8);
  });
});

test.each(DURABILITIES)(
  'two culprits both fail, beside steps that run for hours (%s)',
  async (durability) => {
    const app = service({ maxRecoveries: 3, durability });
    const slow = PLACES.step('slow', () => app.sleep(5 * HOUR));
    const fatal = PLACES.step('fatal', () => app.dieAfter(100));
    await app.start({ a: slow, b: fatal, c: slow, d: fatal, e: slow });
    await app.live(5 * MINUTE, SECOND);
    expect(await app.outcomes(...'abcde')).toEqual([
      'running',
      'crash_loop',
      'running',
      'crash_loop',
      'running',
    ]);
    await app.live(6 * HOUR, HOUR);
    expect(await app.outcomes(...'ace')).toEqual(Array(3).fill('completed'));
  },
);

test('a list that gets a little further before each kill does not put the blame on its neighbour', async () => {
  const app = service({ maxRecoveries: 1 });
  const slow = PLACES.step('slow', () => app.sleep(HOUR));
  const fatal = workflow('fatal')
    .step('list', () => ({ xs: Array.from({ length: 30 }, (_, index) => index) }))
    .forEach('xs', (x) => (x === 0 ? app.dieAfter(2500) : app.sleep(SECOND)), { concurrency: 2 });
  await app.start({ slow, fatal });
  await app.live(5 * HOUR, MINUTE);
  expect(await app.outcomes('slow', 'fatal')).toEqual(['completed', 'crash_loop']);
});

test('a culprit is found while new runs keep arriving', async () => {
  const app = service({ maxRecoveries: 2 });
  const slow = PLACES.step('slow', () => app.sleep(MINUTE));
  await app.start({ fatal: PLACES.step('fatal', () => app.dieAfter(500)), first: slow });
  const ids = ['first'];
  for (let life = 0; life < 10; life++) {
    const { deaths } = app;
    await app.sim.advance(10 * SECOND);
    if (app.deaths > deaths) await app.restart();
    ids.push(await app.engine.dispatch(slow));
  }
  expect(await app.outcomes('fatal')).toEqual(['crash_loop']);
  await app.live(48 * HOUR, HOUR);
  expect(await app.outcomes(...ids)).toEqual(ids.map(() => 'completed'));
});

describe('suspects that wait for their turn', () => {
  async function afterTwoCrashes() {
    const app = service({ maxRecoveries: 1 });
    let isMended = false;
    const gate = new Gate();
    const waiter = PLACES.step('waiter', (_, context) => (isMended ? gate.handler({}, context) : never()));
    const awaited = PLACES.step('awaited', () => (isMended ? gate.open() : never()));
    await app.start({ waiter, awaited }, [PLACES.step('fresh', () => {})]);
    await app.restart();
    isMended = true;
    await app.restart();
    return app;
  }

  test('say so, and go on though the one ahead waits for them', async () => {
    const app = await afterTwoCrashes();
    expect(await app.engine.explain('awaited')).toMatchObject({
      reason: 'queued',
      message: expect.stringContaining('waiting for its turn'),
    });
    expect(app.warnings.mock.calls).toMatchObject([
      [expect.stringContaining('"waiter"'), { code: 'WAITSTATE_CRASH_SUSPECTS' }],
    ]);
    await app.sim.advance(SECOND);
    expect(await app.outcomes('waiter', 'awaited')).toEqual(['completed', 'completed']);
  });

  test('hold up no other run', async () => {
    const app = await afterTwoCrashes();
    const id = await app.engine.dispatch('fresh');
    await app.sim.idle();
    expect(await app.outcomes(id, 'awaited')).toEqual(['completed', 'running']);
  });

  test('go on as soon as the one ahead is cancelled', async () => {
    const app = await afterTwoCrashes();
    await app.engine.cancel('waiter');
    await app.sim.idle();
    expect(await app.outcomes('waiter', 'awaited')).toEqual(['cancelled', 'completed']);
  });

  test('can be paused, resumed and cancelled', async () => {
    const app = await afterTwoCrashes();
    await app.engine.pause('awaited');
    await app.sim.advance(MINUTE);
    expect(await app.outcomes('awaited')).toEqual(['paused']);
    await app.engine.resume('awaited');
    await app.sim.idle();
    expect(await app.outcomes('awaited')).toEqual(['completed']);
    const other = await afterTwoCrashes();
    await other.engine.cancel('awaited');
    await other.sim.advance(MINUTE);
    expect(await other.outcomes('awaited')).toEqual(['cancelled']);
  });

  test('can be pruned once they are cancelled', async () => {
    const app = await afterTwoCrashes();
    await app.engine.cancel('awaited');
    await app.sim.advance(MINUTE);
    await app.engine.prune({ olderThan: 0 });
    expect(await app.engine.status('awaited')).toBeUndefined();
  });

  test('go on after a close', async () => {
    const app = await afterTwoCrashes();
    await app.engine.close({ timeout: 0 });
    await app.restart();
    expect(await app.outcomes('waiter', 'awaited')).toEqual(['completed', 'completed']);
  });
});
