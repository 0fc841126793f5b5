import { describe, expect, test } from 'vitest';
import { createActor } from 'xstate';
import { positionOf, snapshotAt } from '../../machines/position.js';
import { FRESH_CONTEXT } from '../../machines/run.js';
import { STEP_CHARTS } from '../../machines/steps/index.js';
import { createWorkflowMachine } from '../../machines/workflow.js';
import { transitionsTaken } from './harness/coverage.js';
import { SUBJECT } from './harness/model.js';
import { plansOf, STEP_OPTIONS } from './harness/transitions.js';
import { MACHINE_ONLY } from './machine-only.js';

const tally = { total: 4, needed: 2, succeeded: 1, failed: 1 };

/** Where the run comes to rest, by the last word of the label, or by its event if it stays. */
const OUTCOMES = {
  cancelled: { phase: 'cancelled' },
  failed: { phase: 'failed' },
  cancelling: { kind: 'cancelling', phase: 'undoing', context: { tally: undefined, undos: 1 } },
  failing: { kind: 'failing', phase: 'undoing', context: { tally: undefined, undos: 1 } },
  'subject.counting': { step: SUBJECT, phase: 'counting', context: { tally: undefined } },
  'dependency.retried': { step: SUBJECT, phase: 'waiting', context: { tally: { ...tally, failed: 0 } } },
  'dependency.reopened': { step: SUBJECT, phase: 'waiting', context: { tally: { ...tally, succeeded: 0 } } },
};

describe.each(Object.entries(MACHINE_ONLY))('%s, on the machine alone', (kind, labels) => {
  test.each(labels)('%s', (label) => {
    const [, phase, type, target] = label.match(/^subject\.(\w+) --(\S+)--> ([\w.]+)$/);
    // The first plan has no compensation, and the last has all of it.
    const machine = createWorkflowMachine(plansOf(kind).at(target.endsWith('ing') ? -1 : 0));
    const context = { ...FRESH_CONTEXT, tally, undos: 1 };
    const snapshot = snapshotAt(machine, { kind, step: SUBJECT, phase, context });
    const inspected = [];
    const actor = createActor(machine, { snapshot, inspect: (event) => inspected.push(event) }).start();
    actor.send({ type });
    expect(transitionsTaken(inspected)).toContain(label);
    expect(positionOf(actor.getSnapshot())).toMatchObject(OUTCOMES[target === 'itself' ? type : target]);
  });
});

test.each(Object.keys(STEP_CHARTS))('%s: every option that shapes its chart is varied', (kind) => {
  const read = new Set();
  for (const { steps } of plansOf(kind)) {
    const watched = new Proxy(steps[1], { get: (step, key) => read.add(key) && step[key] });
    STEP_CHARTS[kind].phases(watched, { jumpTo: () => ({}) });
  }
  read.delete('name');
  expect(read, 'add it to STEP_OPTIONS').toEqual(new Set(Object.keys(STEP_OPTIONS[kind])));
});
