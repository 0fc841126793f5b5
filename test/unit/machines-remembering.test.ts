import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { createActor, createMachine } from 'xstate';
import { positionOf, snapshotAt } from '../../machines/position.js';
import { placed } from '../../machines/remembering.js';
import { FRESH_CONTEXT } from '../../machines/run.js';
import { STEP_CHARTS } from '../../machines/steps/index.js';
import { emptyTally } from '../../machines/tally.js';
import { everyKind } from './definition-support.js';

const { machine } = workflow('w')
  .step('2', () => {})
  .step('1', () => {})
  .step('last', () => {});
const START = { kind: 'step', step: '2', phase: 'running', context: FRESH_CONTEXT } as const;
const SUCCEEDED = { type: 'step.succeeded' };

function start(position = START) {
  const { logic, snapshot } = placed(machine, position);
  return createActor(logic, { snapshot }).start();
}

function positionsAlong(actor, events) {
  return events.map((event) => {
    actor.send(event);
    return positionOf(actor.getSnapshot());
  });
}

test('runs with times, passes and wide tallies of their own take a transition from the machine only once', () => {
  const { machine } = workflow<{ ids: string[] }>('wide').waitForWorkflows('ids', { name: 'all' });
  const transition = vi.spyOn(machine, 'transition');
  const play = (number: number) => {
    const context = { ...FRESH_CONTEXT, deadlineAt: 9000 + number, pass: number };
    const { logic, snapshot } = placed(machine, { kind: 'wait', step: 'all', phase: 'counting', context });
    const actor = createActor(logic, { snapshot }).start();
    const total = 100 + number;
    actor.send({ type: 'tally.counted', tally: emptyTally('all', total, undefined), wakeAt: 500 + number });
    for (let heard = 0; heard < total; heard++) actor.send({ type: 'dependency.completed' });
    expect(positionOf(actor.getSnapshot())).toMatchObject({
      phase: 'met',
      context: { ...context, tally: { succeeded: total } },
    });
  };
  play(1);
  expect(transition).toHaveBeenCalledTimes(3);
  play(2);
  expect(transition).toHaveBeenCalledTimes(3);
});

test('from any position, any event leads where the machine alone would go', () => {
  const { machine } = everyKind;
  const places = Object.values(machine.root.states)
    .filter(({ meta }) => meta?.kind in STEP_CHARTS)
    .flatMap(({ meta, states }) => Object.keys(states).map((phase) => ({ ...meta, phase })));
  const time = fc.option(fc.nat(10_000), { nil: undefined });
  const tally = fc
    .tuple(
      fc.constantFrom('all', 'any', 'quorum', 'settled'),
      fc.nat(5),
      fc.integer({ min: 1, max: 5 }),
      fc.nat(5),
      fc.nat(5),
    )
    .map(([mode, total, quorum, succeeded, failed]) => ({
      ...emptyTally(mode, total, quorum),
      succeeded: Math.min(succeeded, total),
      failed: Math.min(failed, Math.max(0, total - succeeded)),
    }));
  const context = fc.record({
    attempt: fc.integer({ min: 1, max: 4 }),
    wakeAt: time,
    tally: fc.option(tally, { nil: undefined }),
    deadlineAt: time,
    isPaused: fc.boolean(),
    pass: fc.nat(3),
    repeats: fc.constantFrom([], [['loop', 1]]),
    undos: fc.nat(3),
  });
  const plain = [
    ...[
      'step.succeeded',
      'timer.fired',
      'undo.added',
      'dependency.completed',
      'dependency.failed',
      'item.succeeded',
    ],
    ...['item.failed', 'signal.received', 'gate.answered', 'script.parked', 'call.decided'],
  ];
  const event = fc.oneof(
    { arbitrary: fc.constantFrom(...plain).map((type) => ({ type })), weight: 5 },
    fc.record({ type: fc.constant('attempt.failed'), retryAt: fc.nat(10_000) }),
    fc.record({ type: fc.constant('timer.set'), wakeAt: time }),
    fc.record({ type: fc.constant('tally.counted'), tally, wakeAt: time }),
  );
  const after = ({ logic, snapshot }, sent) =>
    positionsAlong(createActor(logic, { snapshot }).start(), [sent]);
  const cases = fc.sample(fc.noBias(fc.tuple(fc.constantFrom(...places), context, event)), {
    seed: 8,
    numRuns: 20_000,
  });
  for (const [place, given, sent] of cases) {
    const position = { ...place, context: { ...given } };
    const expected = after({ logic: machine, snapshot: snapshotAt(machine, position) }, sent);
    expect(after(placed(machine, position), sent), JSON.stringify([position, sent])).toEqual(expected);
  }
});

test.each([
  [[SUCCEEDED, SUCCEEDED, SUCCEEDED]],
  [[SUCCEEDED, { type: 'attempt.failed', retryAt: 5 }, { type: 'timer.fired' }, SUCCEEDED]],
  [[{ type: 'pause' }, SUCCEEDED, { type: 'resume' }, SUCCEEDED, { type: 'cancel' }]],
])('a run goes where the machine alone would take it, the first time and again: %j', (events) => {
  const expected = positionsAlong(createActor(machine).start(), events);
  expect(positionsAlong(start(), events)).toEqual(expected);
  expect(positionsAlong(start(), events)).toEqual(expected);
});

test('a run with a context of its own keeps it', () => {
  const context = { ...FRESH_CONTEXT, deadlineAt: 7 };
  const [position] = positionsAlong(start({ ...START, context }), [SUCCEEDED]);
  expect(position).toMatchObject({ step: '1', context: { deadlineAt: 7 } });
});

test('no step of any kind has an action to perform when it succeeds', () => {
  const { machine } = everyKind;
  const steps = Object.values(machine.root.states).filter(({ meta }) => meta?.kind in STEP_CHARTS);
  expect(new Set(steps.map(({ meta }) => meta.kind))).toEqual(new Set(Object.keys(STEP_CHARTS)));
  const actionsAt = ({ kind, step }, phase, event) => {
    const actions = [];
    const parent = createActor(createMachine({}), { systemId: 'supervisor' }).start();
    const snapshot = snapshotAt(machine, { kind, step, phase, context: FRESH_CONTEXT });
    const actor = createActor(machine, { parent, snapshot }).start();
    parent.system.inspect((seen) => seen.type === '@xstate.action' && actions.push(seen.action.type));
    actor.send(event);
    return actions;
  };
  for (const { meta, states } of steps)
    for (const phase of Object.keys(states)) expect(actionsAt(meta, phase, SUCCEEDED)).toEqual([]);
  expect(actionsAt(steps[0].meta, 'running', { type: 'step.failed' })).toEqual(['xstate.sendTo']);
});
