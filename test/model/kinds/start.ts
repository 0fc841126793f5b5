import { expect } from 'vitest';
import { workflow } from 'waitstate';
import { positionOf } from '../../../machines/position.js';
import { RUN, SUBJECT } from '../harness/model.js';
import type { Kind, Scenario } from '../harness/scenario.js';
import type { World } from '../harness/world.js';
import { absentKey } from './variations.js';

const child = workflow('child').step('work', () => {});
const ITEMS = ['x', { task: 'y' }];
const STARTED = { passes: { startedWorkflowIds: ITEMS.map(() => expect.any(String)) } };

const common = {
  input: { items: ITEMS },
  build: (builder, options) => builder.startWorkflows('items', 'child', options),
  /** All start or none does, and none twice. */
  async check({ engine }: World, { hasPassed }) {
    const { runs } = await engine.list({ workflow: 'child' });
    if (!hasPassed) return expect(runs).toEqual([]);
    const ids = (await engine.status(RUN)).state.startedWorkflowIds;
    expect(runs.map(({ id }) => id).sort()).toEqual(ids.toSorted());
    expect(await Promise.all(ids.map((id) => engine.result(id)))).toEqual([
      { before: true, item: 'x', startItemIndex: 0 },
      { before: true, task: 'y', startItemIndex: 1 },
    ]);
  },
};

const registeredLate: Scenario<{ isRegistered: boolean }> = {
  ...common,
  name: 'a child that may not be registered yet',
  facts: { isRegistered: false },
  moves: ({ isRegistered }) =>
    isRegistered
      ? []
      : [{ name: 'register', facts: { isRegistered: true }, cause: (world) => world.deploy('child', child) }],
  answers: { starting: ({ isRegistered }) => ({ type: isRegistered ? 'step.succeeded' : 'step.failed' }) },
  verdict: ({ isRegistered }) => (isRegistered ? STARTED : { fails: { code: 'unknown_workflow' } }),
};

const blockedOnArrival: Scenario<{ hasCode: boolean }> = {
  ...common,
  name: 'a step that is withdrawn as the run reaches it',
  // A blocked run loses its actor, and the next one does not begin at the start.
  maxRemembered: 1,
  arrange(world) {
    world.onTransition = (snapshot) => {
      if (positionOf(snapshot).step !== SUBJECT) return;
      world.onTransition = undefined;
      world.withdrawStep();
    };
    return world.deploy('child', child);
  },
  facts: { hasCode: false },
  moves: (_facts, stage) =>
    stage === 'at'
      ? [{ name: 'restore', facts: { hasCode: true }, cause: (world) => world.restoreStep() }]
      : [],
  answers: { starting: ({ hasCode }) => (hasCode ? { type: 'step.succeeded' } : undefined) },
  verdict: ({ hasCode }) =>
    hasCode ? STARTED : { stays: { status: 'blocked', blockedReason: expect.stringContaining(SUBJECT) } },
};

export const startKind: Kind = {
  scenarios: [blockedOnArrival, absentKey('starting', common.build)],
  disturbed: [registeredLate],
};
