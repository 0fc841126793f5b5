import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { createActor, createEmptyActor } from 'xstate';
import { positionOf, snapshotAt } from '../../machines/position.js';
import { STEP_CHARTS } from '../../machines/steps/index.js';

const ODD_NAMES = [
  ...['a.b', 'a_b', 'a#b', 'a\\b', 'a\\.b', 'a_b_', '#id', '.', '..', '*', 'a.*', 'a:b', '(machine)'],
  ...[
    'completed',
    'failed',
    'cancelled',
    'failing',
    'cancelling',
    'failed_',
    'running',
    'xstate.init',
    'undefined',
  ],
  ...['__proto__', '__proto_', 'constructor', 'toString', 'hasOwnProperty'],
  ...['2', '1', '0', '-1', ' ', 'two\nlines', '"quoted"', 'шаг', '步骤', '🚀', 'x'.repeat(5000)],
];

function machineWith(stepNames: string[], name = 'odd') {
  return stepNames.reduce((builder, step) => builder.step(step, () => {}), workflow(name)).machine;
}

/** Sends each event to an actor restored from the position before it, and gives the positions. */
function walk(machine, events: object[]) {
  const parent = createEmptyActor();
  const positions = [positionOf(createActor(machine, { parent }).start().getSnapshot())];
  for (const event of events) {
    const actor = createActor(machine, { parent, snapshot: snapshotAt(machine, positions.at(-1)) }).start();
    actor.send(event);
    positions.push(positionOf(actor.getSnapshot()));
  }
  return positions.map(({ step, phase }) => (step === undefined ? { end: phase } : step));
}

describe('any text names a step', () => {
  const succeed = { type: 'step.succeeded' };

  test.each([
    ['as listed', ODD_NAMES],
    ['reversed', ODD_NAMES.toReversed()],
  ])('each is run, failed, retried and restored under its own name, %s', (_order, names) => {
    const events = names.flatMap((step) => [{ type: 'step.failed' }, { type: 'retry', step }, succeed]);
    const expected = names.flatMap((step) => [step, { end: 'failed' }, step]);
    expect(walk(machineWith(names), events)).toEqual([...expected, { end: 'completed' }]);
  });

  test('a step named like an ending is not that ending', () => {
    const machine = machineWith(['cancelled', 'completed']);
    expect(walk(machine, [{ type: 'cancel' }])).toEqual(['cancelled', { end: 'cancelled' }]);
    expect(walk(machine, [succeed, succeed])).toEqual(['cancelled', 'completed', { end: 'completed' }]);
  });

  test.each(['a.b', '#a', 'a\\', 'a:b', '__proto__', '🚀'])('a workflow may be named %j', (name) => {
    const events = [succeed, { type: 'step.failed' }];
    expect(walk(machineWith(['a', 'b'], name), events)).toEqual(['a', 'b', { end: 'failed' }]);
  });

  test('a retry of a step that is not there leaves the run failed', () => {
    const events = [{ type: 'step.failed' }, { type: 'retry', step: 'a_b' }];
    expect(walk(machineWith(['a.b']), events)).toEqual(['a.b', { end: 'failed' }, { end: 'failed' }]);
  });
});

describe("XState's two builds", () => {
  const SCRIPT = `
    import { createActor, createEmptyActor } from 'xstate';
    import { createSupervisorMachine } from './machines/supervisor.js';
    import { createWorkflowMachine } from './machines/workflow.js';

    const { plan, events } = JSON.parse(process.argv[1]);
    const machine = createWorkflowMachine(plan);
    const posted = [];
    const mail = [];
    const waiter = createEmptyActor().start();
    const supervisor = createActor(createSupervisorMachine({
      post: (id, outcome) => posted.push(outcome) && mail.push({ waiter, outcome }),
      isAwaited: () => true,
    }), { systemId: 'supervisor' }).start();
    const [run, cancelled, released] = ['a', 'b', 'c'].map((id) =>
      createActor(machine, { parent: supervisor, id }).start());
    for (const event of events) run.send(event);
    for (const type of ['cancel', 'handler.ended']) cancelled.send({ type });
    supervisor.send({ type: 'release', run: released });
    while (mail.length > 0) supervisor.send({ type: 'deliver', ...mail.shift() });
    console.log(JSON.stringify({ isDevelopment: import.meta.resolve('xstate').includes('development'), posted }));
  `;
  const counted = { type: 'tally.counted', tally: { total: 2, needed: 1, succeeded: 0, failed: 0 } };
  const timerSet = { type: 'timer.set', wakeAt: 1 };
  const attemptFailed = { type: 'attempt.failed', retryAt: 1 };
  const waysThrough = {
    step: [attemptFailed, 'timer.fired', attemptFailed, { type: 'retry', step: 'a.step' }, 'step.succeeded'],
    forEach: [counted, 'item.failed', 'item.succeeded', 'step.succeeded'],
    parallel: [counted, 'item.succeeded', 'undo.added', 'step.succeeded'],
    start: ['pause', 'resume', 'step.succeeded'],
    wait: [counted, 'dependency.failed', 'dependency.retried', 'dependency.completed', 'step.succeeded'],
    child: [counted, 'dependency.completed', 'step.succeeded'],
    signal: [counted, 'signal.received', 'step.succeeded'],
    gate: [timerSet, 'gate.answered'],
    delay: [timerSet, 'timer.fired', 'step.succeeded'],
    loop: ['loop.repeated', timerSet, 'timer.fired', 'step.succeeded', 'step.succeeded'],
    script: [
      timerSet,
      'script.parked',
      'call.decided',
      'script.parked',
      'dependency.completed',
      'step.succeeded',
    ],
  };
  const kinds = Object.keys(STEP_CHARTS);
  const options = {
    retry: { maxAttempts: 2 },
    branches: ['a.gate'],
    isCompensable: true,
    gate: 'approval',
    target: 'a.delay',
    maxIterations: 2,
  };
  const steps = kinds.map((kind) => ({ kind, name: `a.${kind}`, ...options }));
  const plan = { name: 'all.kinds', version: 1, steps, compensateOnFailure: true, hasOnCancel: true };
  const events = kinds
    .flatMap((kind) => waysThrough[kind])
    .map((event) => (typeof event === 'string' ? { type: event } : event));

  test.each([
    ['development', ['--conditions=development']],
    ['production', []],
  ])('the machines run under the %s build without a warning', async (build, flags) => {
    const { stdout, stderr } = await promisify(execFile)(
      process.execPath,
      [...flags, '--import=tsx', '--input-type=module', '--eval', SCRIPT, JSON.stringify({ plan, events })],
      { cwd: new URL('../..', import.meta.url) },
    );
    expect(stderr).toBe('');
    expect(JSON.parse(stdout)).toEqual({
      isDevelopment: build === 'development',
      posted: ['failed', 'retried', 'completed', 'cancelled'],
    });
  });
});
