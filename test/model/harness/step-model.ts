import { expect } from 'vitest';
import { workflow } from 'waitstate';
import { isCompensation } from '../../../machines/compensation.js';
import { NEEDS } from '../../../machines/needs.js';
import { needAt } from '../../../machines/position.js';
import { codeOf } from '../../support/until.js';
import { type Model, RUN, SUBJECT } from './model.js';
import { ADDED, DEADLINE_MS, ENDED, Rules, type Situation, type Surroundings } from './rules.js';
import type { Scenario } from './scenario.js';

export const DISTURBANCES: Record<string, Surroundings> = {
  interrupted: { interrupts: true },
  undone: { interrupts: true, undoes: true },
  'under a deadline': { interrupts: true, hasDeadline: true },
  'undone under a deadline': { interrupts: true, undoes: true, hasDeadline: true },
};

/** A scenario's step between two others, under the rules for any step. */
export function stepModel(scenario: Scenario, around: Surroundings = {}): Model<Situation> {
  const rules = new Rules(scenario, around);
  const { undoes, hasDeadline } = around;
  const compensable = undoes ? ['before', ...(scenario.isCompensable ? [SUBJECT] : [])] : [];
  return {
    name: scenario.name,
    input: scenario.input,
    arrange: scenario.arrange,
    compensable,
    maxRemembered: hasDeadline ? 0 : scenario.maxRemembered,
    build({ hold, undo }) {
      const held = (_state, context) => hold(context.step, context);
      const undoOf = (step: string) => (compensable.includes(step) ? { compensate: undo } : {});
      const options = {
        ...scenario.options,
        ...(undoes && { compensateOnFailure: true }),
        ...(hasDeadline && { deadline: DEADLINE_MS }),
      };
      const before = workflow('model', options).step('before', held, undoOf('before'));
      return scenario.build(before, { name: SUBJECT, ...undoOf(SUBJECT) }, hold).step('after', held);
    },
    opening: rules.opening(),
    turnsFrom: (situation) => rules.turnsFrom(situation),
    key({ stage, facts, hasBegun }) {
      const isOver = stage === 'after' || stage === 'completed' || stage === 'cancelled';
      return isOver ? stage : [stage, hasBegun, scenario.key?.(facts) ?? facts];
    },
    isNearEnd: ({ stage }) => stage === 'after',
    answers(position, { judged, left }) {
      if (isCompensation(position.kind))
        return [...(left?.isLookedInto ? [ADDED, ENDED] : []), ...Array(position.context.undos).fill(ENDED)];
      const isHeld = position.context.isPaused && NEEDS[needAt(position)] === 'begins';
      if (position.step !== SUBJECT || isHeld) return [];
      const event = scenario.answers?.[position.phase]?.(judged, position.context);
      return event ? [event] : [];
    },
    // No move lets a minute pass and leaves a script parked.
    afterRestart: ({ kind, phase, context }) =>
      kind === 'script' && phase === 'waiting' && !context.isPaused
        ? [{ type: 'call.decided' }, { type: 'script.parked' }]
        : [],
    leavesWork: ({ left }) => left !== undefined,
    expected: (situation, now) => rules.expected(situation, now),
    async check(world, situation) {
      if (undoes && situation.stage === 'failed')
        expect(await codeOf(world.engine.retry(RUN))).toBe('compensated');
      await scenario.check?.(world, situation, around);
    },
  };
}
