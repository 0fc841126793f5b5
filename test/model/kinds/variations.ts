import { expect } from 'vitest';
import type { RunMachineEvent } from '../../../machines/run.js';
import { RUN, SUBJECT } from '../harness/model.js';
import { FAILED } from '../harness/rules.js';
import type { Move, Scenario } from '../harness/scenario.js';
import type { World } from '../harness/world.js';

const TIMEOUT_MS = 60_000;

/** Stops 1 ms short first, so that an early timer is caught as well as a late one. */
export async function passTime(world: World, ms: number): Promise<void> {
  const before = await world.engine.status(RUN);
  world.clock.jump(ms - 1);
  await world.settle();
  expect(await world.engine.status(RUN), '1 ms before the timer').toEqual(before);
  world.clock.jump(1);
}

export function timerFires<Facts>(name: string, ms: number, facts: Facts): Move<Facts> {
  return { name, event: { type: 'timer.fired' }, ms, facts, cause: (world) => passTime(world, ms) };
}

/** `recount` is what the machine hears once its step is back. */
export function whileBlocked<Facts>(move: Move<Facts>, recount: RunMachineEvent): Move<Facts> {
  return {
    name: `${move.name} while the run is blocked`,
    event: recount,
    facts: move.facts,
    async cause(world) {
      await world.withdrawStep();
      await move.cause(world);
      await world.settle();
      await world.gap();
      expect(await world.engine.status(RUN)).toMatchObject({ status: 'blocked', step: SUBJECT });
      await world.restoreStep();
    },
  };
}

/** A step whose state key is absent fails in its first phase, however often it is retried. */
export function absentKey(firstPhase: string, build: Scenario['build']): Scenario<null> {
  return {
    name: 'an absent state key',
    build,
    facts: null,
    moves: () => [],
    answers: { [firstPhase]: () => FAILED },
    verdict: () => ({ fails: { code: 'invalid_state' } }),
  };
}

type Late<Facts> = Facts & { isLate?: boolean };

/** The same wait with a timeout. It fails the run, unless `partial` gives the patch to go on with. */
export function timed<Facts extends object>(
  wait: Scenario<Facts>,
  partial?: (facts: Facts) => object,
): Scenario<Late<Facts>> {
  const options = { timeout: TIMEOUT_MS, onTimeout: partial ? 'continue' : 'fail' };
  const withTimer = (event) =>
    /tally.counted|timer.set/.test(event?.type) ? { ...event, wakeAt: 0 } : event;
  const answers = Object.entries(wait.answers).map(([phase, answer]) => [phase, (f) => withTimer(answer(f))]);
  return {
    ...wait,
    name: `${wait.name}, ${partial ? 'going on' : 'failing'} at a timeout`,
    build: (builder, common, hold) => wait.build(builder, { ...common, ...options }, hold),
    key: ({ isLate, ...facts }) => wait.key?.(facts) ?? facts,
    moves(facts, stage) {
      const moves = wait.moves(facts, stage).map((move) => ({ ...move, event: withTimer(move.event) }));
      if (stage !== 'at') return moves;
      return [...moves, timerFires('the time runs out', TIMEOUT_MS, { ...facts, isLate: true })];
    },
    answers: { ...Object.fromEntries(answers), timedOut: () => FAILED },
    retried: ({ isLate, ...facts }) => wait.retried?.(facts) ?? facts,
    verdict(facts) {
      if (facts.isLate) return partial ? { passes: partial(facts) } : { fails: { code: 'wait_timeout' } };
      const verdict = wait.verdict(facts);
      return 'stays' in verdict ? { ...verdict, dueInMs: TIMEOUT_MS } : verdict;
    },
  };
}

/** Its time runs out while it is blocked, and whatever comes after that is too late. */
export function lateWhileBlocked<Facts extends object>(untimed: Scenario<Facts>): Scenario<Late<Facts>> {
  const wait = timed(untimed);
  const late = (facts: Facts) => (move: Move<Facts>) => {
    const cause = (world: World) => {
      world.clock.jump(TIMEOUT_MS + 1);
      return move.cause(world);
    };
    const tooLate = { name: `${move.name} too late`, facts: { ...move.facts, isLate: true }, cause };
    return { ...whileBlocked(tooLate, { type: 'timer.fired' }), recount: wait.answers.counting(facts) };
  };
  return {
    ...wait,
    name: `${untimed.name}, blocked past its timeout`,
    moves: (facts, stage) => (stage === 'at' ? untimed.moves(facts, stage).map(late(facts)) : []),
  };
}

export const LONG_TEXT = 'x'.repeat(1000);

/** The state has room for less than `LONG_TEXT`, which the step's patch must hold. */
export function overflowing<Facts>(step: Scenario<Facts>): Scenario<Facts> {
  return {
    ...step,
    name: `${step.name}, with no room for the result`,
    input: { ...step.input, padding: LONG_TEXT.repeat(3) },
    options: { limits: { maxStateBytes: LONG_TEXT.length * 3.9 } },
    answers: { ...step.answers, met: () => FAILED, unanswered: () => FAILED },
    verdict(facts) {
      const verdict = step.verdict(facts);
      return 'passes' in verdict ? { fails: { code: 'limit_exceeded' } } : verdict;
    },
  };
}
