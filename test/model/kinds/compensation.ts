import { expect } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { codeOf } from '../../support/until.js';
import { type Expected, type Model, RUN, SUBJECT, type Turn } from '../harness/model.js';
import { ADDED, afterPause, ENDED, FAILED, SUCCEEDED, turn } from '../harness/rules.js';
import type { World } from '../harness/world.js';
import { passTime } from './variations.js';

const STEPS = ['before', SUBJECT, 'after'];
const MAX_ATTEMPTS = 2;
const BACKOFF_MS = 1000;
// Shorter than the backoff, so that it passes while an undo waits for its next attempt.
const DEADLINE_MS = 500;

interface Options {
  compensable: string[];
  compensateOnFailure?: boolean;
  hasOnCancel?: boolean;
  /** The subject's handler and undo are those of a script's one call. */
  isScript?: boolean;
}

interface Entry {
  readonly step: string;
  /** What its undo sees. */
  readonly state: object;
  /** Its handler was `lost` with its process. A `void` one failed, or a later entry stands for it. */
  readonly is: 'due' | 'lost' | 'void';
  /** It stands for an earlier success too, and the two are listed together. */
  readonly hasTwin?: boolean;
}

interface Situation {
  pass: 0;
  /** Undefined once completed. */
  step: string | undefined;
  state: object;
  isPaused?: boolean;
  /** How the run ends, once that is certain. */
  ending?: 'failed' | 'cancelled';
  error?: object;
  isUndoing?: boolean;
  /** Its compensable handler has been aborted, and has yet to end. */
  isSettling?: boolean;
  /** What there is to undo, next first, and then `onCancel` if the run was cancelled. */
  todo: Entry[];
  attempt: number;
  isPausing?: boolean;
  undone: Expected['undone'];
  gaveUp: Entry[];
  /** Each happens once at most, so that the paths end. */
  hasLeftHandler?: boolean;
  hasTriedAgain?: boolean;
}

type Turns = Turn<Situation>[];

const isCompensating = ({ isUndoing, isSettling, todo }: Situation) =>
  isUndoing && (isSettling || todo.length > 0);
const isCompensated = ({ undone, gaveUp }: Situation) => undone.length + gaveUp.length > 0;
const patchOf = (step: string) => ({ [step]: true, latest: step });

/** Whatever else has its idempotency key is undone with it. */
function withSuccess({ step, state, todo }: Situation): Entry[] {
  const hasTwin = todo.some((one) => one.step === step && one.is === 'due');
  const earlier = todo.map((one): Entry => (one.step === step ? { ...one, is: 'void' } : one));
  return [{ step, state: { ...state, ...patchOf(step) }, is: 'due', hasTwin }, ...earlier];
}

/** The run fails without waiting for its aborted handler, whose entry is filled in later. */
function leavingHandler(failed: Situation): Turns {
  const { step, todo } = failed;
  const [success] = withSuccess(failed);
  const late = (name: string, is: Entry['is'], end: (world: World) => unknown) =>
    turn(
      `the deadline passes, and ${name}`,
      [ADDED, { ...FAILED, isHandlerRunning: true }],
      { ...failed, hasLeftHandler: true, todo: [{ ...success, is }, ...todo] },
      async (world) => {
        world.clock.jump(DEADLINE_MS);
        await world.settle();
        await end(world);
      },
    );
  if (failed.hasLeftHandler) return [];
  return [
    late('it returns later', 'due', (w) => w.returns(step, patchOf(step))),
    late('it throws later', 'void', (w) => w.throws(step, new Error('aborted'))),
    late('the process ends', 'lost', (w) => w.restart()),
  ];
}

function forward(options: Options, now: Situation): Turns {
  const { step, isPaused } = now;
  const isCompensable = options.compensable.includes(step);
  const isHandlerRunning = !isPaused;
  const stopped = (ending: Situation['ending'], error: object | undefined, isAborted: boolean): Situation => {
    const isUndoing = ending === 'cancelled' || options.compensateOnFailure;
    const last =
      ending === 'cancelled' && options.hasOnCancel
        ? [{ step: 'onCancel', state: now.state, is: 'due' } as const]
        : [];
    const isSettling = isUndoing && isAborted && isCompensable;
    return { ...now, ending, error, isUndoing, isSettling, isPaused: false, todo: [...now.todo, ...last] };
  };
  const overdue = stopped('failed', { code: 'deadline_exceeded', step }, isHandlerRunning);
  const stops = [
    turn(
      'cancel',
      [{ type: 'cancel', isHandlerRunning }],
      stopped('cancelled', undefined, isHandlerRunning),
      (w) => w.engine.cancel(RUN),
    ),
    ...(isCompensable && isHandlerRunning && !options.compensateOnFailure
      ? leavingHandler(overdue)
      : [
          turn('the deadline passes', [{ ...FAILED, isHandlerRunning }], overdue, (w) =>
            w.clock.jump(DEADLINE_MS),
          ),
        ]),
  ];
  if (isPaused)
    return [
      turn('resume', [{ type: 'resume' }], { ...now, isPaused: false }, (w) => w.engine.resume(RUN)),
      ...stops,
    ];

  const state = { ...now.state, ...patchOf(step) };
  const todo = isCompensable ? withSuccess(now) : now.todo;
  const next = { ...now, step: STEPS[STEPS.indexOf(step) + 1], state, todo };
  const returns = turn('it returns', [SUCCEEDED], next, (w) => w.returns(step, patchOf(step)));
  const throws = turn('it throws', [FAILED], stopped('failed', { code: 'step_failed', step }, false), (w) =>
    w.throws(step, new NonRetryableError('it broke')),
  );
  return [
    returns,
    throws,
    ...stops,
    ...(step === 'before' ? [afterPause(returns, { ...next, isPaused: true })] : []),
  ];
}

/** A late success is undone with its patch, which never becomes the run's state. */
function settling(now: Situation): Turns {
  const { step } = now;
  const settled = { ...now, isSettling: false };
  const late = { ...settled, todo: withSuccess(now) };
  return [
    turn('it returns all the same', [ADDED, ENDED], late, (w) => w.returns(step, patchOf(step))),
    turn('it throws', [ENDED], settled, (w) => w.throws(step, new Error('aborted'))),
  ];
}

/** Only running a lost handler again, aborted, tells whether there is anything to undo. */
function probing(now: Situation): Turns {
  const [lost, ...rest] = now.todo;
  const { step } = lost;
  const found = (is: Entry['is']) => ({ ...now, todo: [{ ...lost, is }, ...rest] });
  return [
    turn('the lost handler returns', [ADDED, ENDED], found('due'), (w) => w.returns(step, patchOf(step))),
    turn('the lost handler throws', [ADDED, ENDED], found('void'), (w) =>
      w.throws(step, new Error('aborted')),
    ),
  ];
}

function undoing(now: Situation): Turns {
  const [current, ...todo] = now.todo;
  if (current.is === 'lost') return probing(now);
  if (now.isPausing) {
    const next = { ...now, isPausing: false, attempt: now.attempt + 1 };
    return [turn('the pause ends', [{ type: 'timer.fired' }], next, (w) => passTime(w, BACKOFF_MS))];
  }
  const { step, state } = current;
  const ended = { ...now, todo, attempt: 1 };
  const gaveUp = { ...ended, gaveUp: [...now.gaveUp, current] };
  const throws = (Thrown) => (world) => world.throws(`undo ${step}`, new Thrown(`${step} is stuck`));
  const turns = [
    turn('the undo returns', [ENDED], { ...ended, undone: [...now.undone, [step, state] as const] }, (w) =>
      w.returns(`undo ${step}`),
    ),
  ];
  if (now.attempt === MAX_ATTEMPTS)
    return [...turns, turn('the undo throws', [ENDED], gaveUp, throws(Error))];
  return [
    turn(
      'the undo throws',
      [{ type: 'attempt.failed', retryAt: 0 }],
      { ...now, isPausing: true },
      throws(Error),
    ),
    turn('the undo throws for good', [ENDED], gaveUp, throws(NonRetryableError)),
    ...turns,
  ];
}

/** The listed undos are due again, in their order. No `onCancel` that has succeeded is. */
function compensateAgain({ hasOnCancel }: Options, now: Situation): Turn<Situation> {
  const { gaveUp, ending } = now;
  const todo = gaveUp.flatMap((one): Entry[] => (one.hasTwin ? [one, { ...one, is: 'void' }] : [one]));
  const undos = todo.filter(({ step }) => step !== 'onCancel').length;
  const done: Entry[] =
    ending === 'cancelled' && hasOnCancel && undos === todo.length
      ? [{ step: 'onCancel', state: now.state, is: 'void' }]
      : [];
  const next = { ...now, todo: [...todo, ...done], gaveUp: [], hasTriedAgain: true };
  // An observer is not told that a run has a new actor. It sees where that stands only as it first meets the run.
  const cause = async (world: World) => {
    const { isInspected } = world.manner;
    if (isInspected && ending === 'failed') await world.restart();
    await world.engine.compensate(RUN);
    await world.settle();
    if (isInspected && ending === 'cancelled') await world.restart();
  };
  if (ending === 'failed')
    return {
      ...turn('compensate', [{ type: 'compensate' }], next, cause),
      restores: { value: 'failed', undos },
    };
  const value = { cancelling: undos > 0 ? 'undoing' : 'onCancel' };
  return { ...turn('compensate', [], next, cause), restores: { value, undos } };
}

/** Undoing takes void entries off without running anything. */
function passingOverVoids(one: Turn<Situation>): Turn<Situation> {
  const { events, next } = one;
  if (!next.isUndoing || next.isSettling || next.todo[0]?.is !== 'void') return one;
  return passingOverVoids({
    ...one,
    events: [...events, ENDED],
    next: { ...next, todo: next.todo.slice(1) },
  });
}

function turnsFrom(options: Options, now: Situation): Turns {
  if (isCompensating(now)) {
    const ignored = turn('cancel, pause and resume do nothing', [], now, ({ engine }) =>
      Promise.all([engine.resume(RUN), engine.cancel(RUN), engine.pause(RUN)]),
    );
    return [ignored, ...(now.isSettling ? settling(now) : undoing(now))];
  }
  if (now.gaveUp.length > 0 && !now.hasTriedAgain) return [compensateAgain(options, now)];
  if (now.step === undefined || now.ending === 'cancelled') return [];
  if (now.ending === undefined) return forward(options, now);
  if (isCompensated(now)) return [];
  const next = { ...now, ending: undefined, error: undefined, isUndoing: false };
  return [turn('retry', [{ type: 'retry', step: now.step }], next, (w) => w.engine.retry(RUN))];
}

function expected(situation: Situation, now: number): Expected {
  const { step, state, isPaused, ending, error, todo, undone, gaveUp } = situation;
  const errors = gaveUp.map(({ step }) => expect.objectContaining({ step, message: `${step} is stuck` }));
  const compensationErrors = errors.length > 0 ? errors : undefined;
  const failedUndos = compensationErrors?.length;
  const run = { id: RUN, workflow: 'model', version: 1, step, state, compensationErrors, failedUndos };
  const shows = (fields: object, handlers = {}) => ({ run: { ...run, ...fields }, error, handlers, undone });
  if (isCompensating(situation)) {
    const status = 'compensating';
    if (situation.isSettling) return shows({ status }, { [step]: 'aborted' });
    if (todo[0].is === 'lost') return shows({ status }, { [todo[0].step]: 'aborted' });
    if (situation.isPausing) return shows({ status, wakeAt: new Date(now + BACKOFF_MS) });
    return shows({ status }, { [`undo ${todo[0].step}`]: situation.attempt });
  }
  if (ending || step === undefined) return shows({ status: ending ?? 'completed' });
  const deadlineAt = new Date(now + DEADLINE_MS);
  return isPaused
    ? shows({ status: 'paused', deadlineAt })
    : shows({ status: 'running', deadlineAt }, { [step]: 1 });
}

function compensation(name: string, options: Options): Model<Situation> {
  const { compensable, compensateOnFailure, hasOnCancel, isScript } = options;
  return {
    name,
    compensable,
    maxRemembered: 0,
    build({ hold, undo }) {
      const compensate = async (state, context) => {
        await hold(`undo ${context.step}`, context);
        undo(state, context);
      };
      const start = workflow('model', {
        maxAttempts: MAX_ATTEMPTS,
        backoff: BACKOFF_MS,
        deadline: DEADLINE_MS,
        compensateOnFailure,
        ...(hasOnCancel && { onCancel: compensate }),
      });
      return STEPS.reduce((builder, step) => {
        const isCompensable = compensable.includes(step);
        const handler = (context) => hold(step, context, { isDeaf: isCompensable });
        if (!isScript || step !== SUBJECT)
          return builder.step(
            step,
            (_state, context) => handler(context),
            isCompensable ? { compensate } : {},
          );
        return builder.script(step, (state, run) =>
          run.step('call', handler, {
            compensate: (patch, context) => compensate({ ...state, ...patch }, context),
          }),
        );
      }, start);
    },
    opening: { pass: 0, step: STEPS[0], state: {}, todo: [], attempt: 1, undone: [], gaveUp: [] },
    turnsFrom: (now) => turnsFrom(options, now).map(passingOverVoids),
    key: (now) => [
      now.todo.map(({ step, is, hasTwin }) => [step, is, hasTwin]),
      isCompensating(now) || [now.step, now.hasLeftHandler, isCompensated(now)],
      now.hasTriedAgain ?? now.gaveUp.map(({ step, hasTwin }) => [step, hasTwin]),
    ],
    expected,
    async check({ engine }, now) {
      if (now.ending === 'failed' && !isCompensating(now) && isCompensated(now))
        expect(await codeOf(engine.retry(RUN))).toBe('compensated');
    },
  };
}

const TWO = ['before', SUBJECT];

export const compensationModels = [
  compensation('undos after a failure too, then onCancel', {
    compensable: TWO,
    compensateOnFailure: true,
    hasOnCancel: true,
  }),
  compensation('undos after a cancel alone', { compensable: TWO }),
  compensation('onCancel alone', { compensable: [], hasOnCancel: true }),
  compensation("a script's undo, after a failure too", {
    compensable: [SUBJECT],
    compensateOnFailure: true,
    isScript: true,
  }),
  compensation("a script's undo, after a cancel alone", { compensable: TWO, isScript: true }),
];
