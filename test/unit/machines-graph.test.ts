import { getShortestPaths } from '@xstate/graph';
import { describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { createActor } from 'xstate';
import { positionOf } from '../../machines/position.js';
import { everyKind } from './definition-support.js';

const nothing = () => {};
const valuesOf = (paths) => new Set(paths.map(({ state }) => JSON.stringify(state.value)));
const setOf = (...values) => new Set(values.map((value) => JSON.stringify(value)));

describe('`workflow.machine` works with no parent actor', () => {
  test('getShortestPaths needs no options, and reaches each way to finish', () => {
    const { machine } = workflow('pair', { maxAttempts: 2 }).step('a', nothing).step('b', nothing);
    const phases = ['running', 'backoff'].flatMap((phase) => [{ a: phase }, { b: phase }]);
    expect(valuesOf(getShortestPaths(machine))).toEqual(setOf(...phases, 'completed', 'failed', 'cancelled'));
  });

  test('an actor fails, is retried and completes', () => {
    const actor = createActor(workflow('one').step('a', nothing).machine).start();
    for (const type of ['step.failed', 'retry', 'step.succeeded']) actor.send({ type, step: 'a' });
    expect(actor.getSnapshot()).toMatchObject({ status: 'done', output: 'completed' });
  });

  test('every kind of step is reached, given the events and states told apart by their value', () => {
    const { machine } = everyKind;
    const tally = { total: 0, needed: 0, succeeded: 0, failed: 0 };
    const types = [
      'step.succeeded',
      'step.failed',
      'timer.set',
      'timer.fired',
      'gate.answered',
      'cancel',
      'handler.ended',
    ];
    const paths = getShortestPaths(machine, {
      events: [{ type: 'tally.counted', tally }, ...types.map((type) => ({ type }))],
      serializeState: ({ value }) => JSON.stringify(value),
    });
    const places = paths.map(({ state }) => positionOf(state)).map(({ kind, phase }) => kind ?? phase);
    expect(new Set(places)).toEqual(
      new Set([
        ...[
          'step',
          'forEach',
          'parallel',
          'start',
          'wait',
          'child',
          'signal',
          'gate',
          'delay',
          'loop',
          'script',
        ],
        ...['cancelling', 'completed', 'failed', 'cancelled'],
      ]),
    );
  });
});
