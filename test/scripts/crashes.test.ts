import { describe, expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { auditStore } from '../../src/store/audit.js';
import { Store } from '../../src/store/store.js';
import { Simulation, simulate } from '../support/simulation.js';

const scripted = (script, name = 'scripted') => workflow(name).script('think', script);
const never = () => new Promise(() => {});
const recordOf = (sim: Simulation, id: string) => new Store(sim.disk.open()).runs.get(id);

/** Each batch and slice is over at once, so commits come in the middle of jobs. */
function hurried(): Simulation {
  const sim = new Simulation();
  const environment = sim.clock.environment.bind(sim.clock);
  sim.clock.environment = () => ({ ...environment(), batchSize: 1, startSlice: () => () => true });
  return sim;
}

test('an early signal is taken, though a crash comes while its wait looks for it', async () => {
  const flow = scripted(async (_, run) => {
    await run.waitForApproval('start');
    return { got: await run.waitForSignal('wanted') };
  });
  for (let crashAt = 1, hasCrashed = true; hasCrashed; crashAt++) {
    const sim = hurried();
    const first = await sim.open(flow);
    await first.dispatch(flow, {}, { id: 'run' });
    const names = [...Array(100).fill('other'), 'wanted'];
    await Promise.all(names.map((name) => first.signal('run', name, name)));
    await sim.idle();
    let commits = 0;
    hasCrashed = false;
    sim.onCommit = () => {
      hasCrashed ||= ++commits === crashAt;
      if (commits === crashAt) sim.crash();
    };
    // Its answer may never come.
    void first.approve('run');
    await sim.idle();
    sim.onCommit = () => {};
    const engine = await sim.open(flow);
    expect(await engine.status('run')).toMatchObject({ status: 'completed', state: { got: 'wanted' } });
  }
});

test('a commit that comes while a script opens its waits leaves the store sound', async () => {
  const flow = scripted((_, run) =>
    Promise.all([...'abcdefghijklmnop'].map((name) => run.delay(name, '1h'))),
  );
  const sim = hurried();
  const engine = await sim.open(flow);
  const problems = [];
  sim.onCommit = () => problems.push(...auditStore(sim.disk.open()));
  const id = await engine.dispatch(flow);
  await sim.idle();
  expect((await engine.status(id)).waits).toHaveLength(16);
  expect(problems).toEqual([]);
});

test('a retried script takes no answer for a gate that it is about to close', async () => {
  const flow = scripted(async ({ on }, run) => {
    const [answer] = await Promise.all([run.waitForInput('ask'), run.waitForWorkflows('others', on)]);
    return { answer };
  });
  let isMended = false;
  const flaky = workflow('flaky').step('work', () => {
    if (!isMended) throw new NonRetryableError('no');
  });
  const sim = new Simulation();
  sim.clock.batchSize = 1;
  const engine = await sim.open(flow, flaky);
  const on = await Promise.all([...'abcdefgh'].map(() => engine.dispatch(flaky)));
  await sim.idle();
  const id = await engine.dispatch(flow, { on });
  await sim.idle();
  isMended = true;
  // The script goes on only when the last of the others has been retried.
  const retried = engine.retry(id, { dependencies: true });
  const outcomes = [];
  do
    outcomes.push(
      await engine.submitInput(id, 'yes').then(
        () => 'taken',
        ({ code }) => code,
      ),
    );
  while (outcomes.at(-1) === 'not_waiting');
  await retried;
  await sim.idle();
  expect(await engine.status(id)).toMatchObject({ status: 'completed', state: { answer: 'yes' } });
});

test('a wait goes on if the run that failed it was retried while the script was blocked', async () => {
  const review = workflow('review').waitForApproval();
  const flow = scripted((_, run) => run.waitForWorkflow('reviewed', 'review').then(() => ({ done: true })));
  const { sim, engine } = await simulate({ workflows: [review, flow] });
  for (const act of [
    () => engine.dispatch(review, {}, { id: 'review' }),
    () => engine.dispatch(flow, {}, { id: 'run' }),
    () => engine.pause('run'),
    () => engine.reject('review'),
    () => engine.register(workflow('scripted').step('other', () => {})),
    () => engine.retry('review'),
    () => engine.register(flow),
    () => engine.resume('run'),
    () => engine.approve('review'),
  ])
    await act().then(() => sim.idle());
  expect(await engine.status('run')).toMatchObject({ status: 'completed', state: { done: true } });
});

describe('a script that kills the process', () => {
  const MAX_RECOVERIES = 6;

  /** Opens one engine after another, as a supervisor would, until one lives. */
  async function crashLoop(kills: (run, die: () => Promise<unknown>) => Promise<unknown>, others = {}) {
    const sim = new Simulation({ maxRecoveries: MAX_RECOVERIES });
    let deaths = 0;
    const die = () => {
      deaths++;
      sim.crash();
      return never();
    };
    const flows = {
      killer: scripted((_, run) => run.delay('nap', 10).then(() => kills(run, die)), 'killer'),
      ...others,
    };
    const first = await sim.open(...Object.values(flows));
    for (const [id, flow] of Object.entries(flows)) await first.dispatch(flow, {}, { id });
    await sim.advance(10);
    for (let lives = 1; lives === deaths && lives < 4 * MAX_RECOVERIES; lives++) {
      sim.open(...Object.values(flows));
      await sim.idle();
      await sim.idle();
    }
    const outcomes = Object.keys(flows).map((id) => [
      id,
      recordOf(sim, id).error?.code ?? recordOf(sim, id).status,
    ]);
    return { deaths, ...Object.fromEntries(outcomes) };
  }

  const KILLS = {
    'between calls': (_, die) => die(),
    'after a saved call': (run, die) => run.step('first', () => 1).then(die),
  };

  test.each(Object.keys(KILLS))('%s fails, and its neighbours go on', async (when) => {
    const steps = async (_, run) => {
      await run.delay('nap', 10);
      for (let index = 0; index < 3; index++) await run.step('work', () => index);
    };
    const others = {
      script: scripted(steps, 'script'),
      another: scripted(steps, 'another'),
      declared: workflow('declared')
        .delay(10)
        .step('work', () => {}),
    };
    const { deaths, ...outcomes } = await crashLoop(KILLS[when], others);
    expect(outcomes).toEqual({
      killer: 'crash_loop',
      script: 'completed',
      another: 'completed',
      declared: 'completed',
    });
    expect(deaths).toBeGreaterThanOrEqual(MAX_RECOVERIES);
  });

  test('after it has awaited something else fails too', async () => {
    const sim = new Simulation({ maxRecoveries: MAX_RECOVERIES });
    const flow = scripted(never);
    await (await sim.open(flow)).dispatch(flow, {}, { id: 'run' });
    await sim.idle();
    for (let lives = 0; lives <= MAX_RECOVERIES; lives++) await sim.open(flow);
    expect(recordOf(sim, 'run').error).toMatchObject({ code: 'crash_loop' });
  });

  test('is not one that awaits something else through many closes', async () => {
    const sim = new Simulation({ maxRecoveries: 2 });
    const flow = scripted(never);
    let engine = await sim.open(flow);
    await engine.dispatch(flow, {}, { id: 'run' });
    for (let lives = 0; lives < 5; lives++) {
      await sim.idle();
      await engine.close();
      engine = await sim.open(flow);
    }
    expect(await engine.status('run')).toMatchObject({ status: 'running' });
  });
});
