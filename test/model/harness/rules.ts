import { workflow } from 'waitstate';
import type { RunMachineEvent } from '../../../machines/run.js';
import { type Expected, RUN, SUBJECT, type Turn } from './model.js';
import type { Leaving, LeftWork, Move, Scenario } from './scenario.js';
import type { World } from './world.js';

// The rules that hold for a step of any kind. Nothing here looks at a machine.

/** What else goes on around the step. */
export interface Surroundings {
  /** Pauses, and a cancel that comes in the same instant as a timer. */
  readonly interrupts?: boolean;
  /** Steps have undos, which a failure runs too. */
  readonly undoes?: boolean;
  /** It is nearer than any timer of the step. */
  readonly hasDeadline?: boolean;
}

export interface Situation<Facts = unknown> {
  /** A `held` run has reached the step, but a pause keeps it from beginning, or from going on with its script. */
  readonly stage: 'before' | 'held' | 'at' | 'after' | 'completed' | 'failed' | 'cancelled';
  readonly facts: Facts;
  /** The facts that the step was last decided on. A jump leaves them behind. */
  readonly judged?: Facts;
  /** The public state so far. */
  readonly state: object;
  readonly pass: number;
  readonly hasBegun: boolean;
  readonly hasPassed: boolean;
  readonly isPaused: boolean;
  /** Latest first. */
  readonly undos: Expected['undone'];
  /** What it went on without when it last left the step, and how often it has left something. */
  readonly left?: LeftWork;
  readonly timesLeft: number;
  readonly error?: object;
}

export const DEADLINE_MS = 1;
export const RETRY = { type: 'retry', step: SUBJECT } as const;
export const SUCCEEDED = { type: 'step.succeeded' } as const;
export const FAILED = { type: 'step.failed' } as const;
export const ADDED = { type: 'undo.added' } as const;
export const ENDED = { type: 'handler.ended' } as const;
const CANCEL = { type: 'cancel' } as const;
// Each time lengthens the stack of undos, and the paths must end.
const MAX_TIMES_LEFT = 2;

type Turns = Turn<Situation>[];

export class Rules {
  constructor(
    private readonly scenario: Scenario,
    private readonly around: Surroundings,
  ) {}

  opening(): Situation {
    const { facts, input: state = {} } = this.scenario;
    const flags = { hasBegun: false, hasPassed: false, isPaused: false };
    return { stage: 'before', facts, state, pass: 0, undos: [], timesLeft: 0, ...flags };
  }

  /** All that can happen next. */
  turnsFrom(now: Situation): Turns {
    const { stage, isPaused } = now;
    if (stage === 'completed' || stage === 'cancelled') return [];
    if (stage === 'failed')
      return this.around.undoes || now.timesLeft === MAX_TIMES_LEFT ? [] : this.#whileFailed(now);
    if (stage === 'held') return [this.#resume(now), ...this.#stops(now)];
    if (stage === 'at') return [...this.#atTheStep(now), ...this.#stops(now)];
    if (isPaused) return [this.#resume(now)];
    if (stage === 'before') return [...this.#aside(now, 'before'), ...this.#arrivals(now)];
    const next = { ...now, stage: 'completed', state: { ...now.state, after: true } } as const;
    const finish = turn('finish', [SUCCEEDED], next, (w) => w.returns('after', { after: true }));
    return this.around.undoes ? [finish, this.#cancel(now)] : [finish];
  }

  expected({ stage, facts, state, isPaused, hasPassed, undos, error }: Situation, now: number): Expected {
    const step = stage === 'before' ? stage : hasPassed ? 'after' : SUBJECT;
    const run = { id: RUN, workflow: 'model', version: 1, state };
    if (stage === 'completed') return { run: { ...run, status: stage }, handlers: {}, undone: [] };
    if (stage === 'failed' || stage === 'cancelled')
      return { run: { ...run, status: stage, step }, error, handlers: {}, undone: undos };

    const verdict = stage === 'at' ? this.scenario.verdict(facts) : { handlers: { [step]: 1 } };
    const { stays = { status: 'running' }, handlers = {}, dueInMs } = verdict;
    const wakeAt = dueInMs && new Date(now + dueInMs);
    const deadlineAt = this.around.hasDeadline && new Date(now + DEADLINE_MS);
    return {
      run: { ...run, step, ...stays, wakeAt, deadlineAt, ...(isPaused && { status: 'paused' }) },
      handlers: isPaused ? {} : handlers,
      undone: [],
    };
  }

  /** What happens while the run is not at the step changes only the facts. */
  #aside(now: Situation, stage: 'before' | 'failed'): Turns {
    return this.#moves(now, stage).map(({ name, event, facts, cause }) =>
      event?.type === 'retry'
        ? turn(name, [event], this.#retried({ ...now, facts }), cause)
        : turn(name, [], { ...now, facts }, cause),
    );
  }

  #moves({ facts }: Situation, stage: 'before' | 'at' | 'failed'): Move<unknown>[] {
    return this.scenario.moves(facts, stage).filter(({ ms }) => !(ms && this.around.hasDeadline));
  }

  #arrivals(now: Situation): Turns {
    const plain = [{ name: 'arrive', patch: { before: true }, facts: now.facts }];
    return (this.scenario.arrivals?.(now.facts) ?? plain).flatMap(({ name, patch, facts }) => {
      const state = { ...now.state, ...patch };
      const arrived = { ...now, facts, state, undos: this.#undos(now, 'before', state) };
      const arrive = turn(name, [SUCCEEDED], this.#decide(arrived), (w) => w.returns('before', patch));
      if (!this.around.interrupts) return [arrive];
      return [arrive, afterPause(arrive, { ...arrived, stage: 'held', isPaused: true })];
    });
  }

  #atTheStep(now: Situation): Turns {
    const moves = this.#moves(now, 'at');
    const heard = (from: Situation) => (move: Move<unknown>) =>
      turn(
        move.name,
        [move.recount, move.event, move.aftermath].filter((event) => event !== undefined),
        this.#decide({ ...from, facts: move.facts }),
        move.cause,
      );
    const turns = moves.map(heard(now));
    if (!this.around.interrupts) return turns;

    const hasHandler = Object.keys(this.scenario.verdict(now.facts).handlers ?? {}).length > 0;
    if (now.isPaused) return [...(hasHandler ? [] : turns), this.#resume(now)];
    const paused = { ...now, isPaused: true };
    // No restart comes between the pause and the handler's end, since it would end the handler.
    if (hasHandler) return [...turns, ...moves.map(heard(paused)).map((one) => afterPause(one, one.next))];
    const races = moves
      .filter(({ ms }) => ms !== undefined)
      .map((move) => race(this.#cancel(now).next, move));
    return [...turns, turn('pause', [{ type: 'pause' }], paused, (w) => w.engine.pause(RUN)), ...races];
  }

  #whileFailed(now: Situation): Turns {
    const retry = turn('retry', [RETRY], this.#retried(now), (w) => w.engine.retry(RUN));
    return [...(now.hasBegun ? this.#aside(now, 'failed') : []), retry];
  }

  #stops(now: Situation): Turns {
    if (!this.around.hasDeadline) return [this.#cancel(now)];
    const next = this.#failed(now, { code: 'deadline_exceeded' });
    return [turn('the deadline passes', [FAILED], next, (w) => w.clock.jump(DEADLINE_MS))];
  }

  #resume(now: Situation): Turn<Situation> {
    const resumed = { ...now, isPaused: false };
    const next = now.stage === 'held' ? this.#decide(resumed) : resumed;
    return turn('resume', [{ type: 'resume' }], next, (w) => w.engine.resume(RUN));
  }

  #retried(now: Situation): Situation {
    return this.#decide({
      ...now,
      error: undefined,
      facts: this.scenario.retried?.(now.facts, now.error) ?? now.facts,
    });
  }

  #decide(from: Situation): Situation {
    const now = { ...from, hasBegun: true, judged: from.facts };
    if (now.isPaused && this.scenario.isHeldByPause?.(now.facts)) return { ...now, stage: 'held' };
    const verdict = this.scenario.verdict(now.facts);
    if ('fails' in verdict) return this.#failed(now, verdict.fails);
    if ('stays' in verdict) return { ...now, stage: 'at' };
    const state = { ...now.state, ...verdict.passes, ...verdict.patch };
    const undos = this.scenario.isCompensable ? this.#undos(now, SUBJECT, state) : now.undos;
    if ('passes' in verdict) return { ...this.#leave(now, 'after'), hasPassed: true, state, undos };
    const { jumpsTo: stage, facts } = verdict;
    const jumped = { ...now, facts, state, undos, pass: now.pass + 1 };
    return stage === SUBJECT ? this.#decide(jumped) : { ...jumped, stage, hasPassed: stage === 'after' };
  }

  #failed(now: Situation, error: object): Situation {
    return { ...this.#leave(now, 'failed'), isPaused: false, error: { step: SUBJECT, ...error } };
  }

  #cancel(now: Situation): Turn<Situation> {
    const next = now.hasPassed ? ({ ...now, stage: 'cancelled' } as const) : this.#leave(now, 'cancelled');
    return turn('cancel', [CANCEL], next, (w) => w.engine.cancel(RUN));
  }

  #leave(now: Situation, to: Leaving['to']): Situation {
    const { facts, state, hasBegun, isPaused, timesLeft } = now;
    const left = this.scenario.leaves?.(facts, {
      to,
      state,
      hasBegun,
      isPaused,
      undoes: this.around.undoes === true,
    });
    const undos = left?.patch ? this.#undos(now, SUBJECT, { ...state, ...left.patch }) : now.undos;
    return { ...now, stage: to, left, timesLeft: timesLeft + (left ? 1 : 0), undos };
  }

  #undos({ undos }: Situation, step: string, state: object): Situation['undos'] {
    return this.around.undoes ? [[step, state], ...undos] : undos;
  }
}

export function turn<Next>(
  name: string,
  events: readonly RunMachineEvent[],
  next: Next,
  cause: (world: World) => unknown,
): Turn<Next> {
  return { name, events, next, cause };
}

export function afterPause<Next>({ name, events, cause }: Turn<Next>, next: Next): Turn<Next> {
  return turn(`pause, then ${name}`, [{ type: 'pause' }, ...events], next, async (world) => {
    await world.engine.pause(RUN);
    await cause(world);
  });
}

const impatient = workflow('impatient').waitForWorkflow(
  { id: RUN },
  { timeout: 1, onTimeout: 'continue', cancelRemaining: true },
);

/** Both timers are overdue at once. The waiter's is the earlier, so the run is cancelled before its own fires. */
function race(cancelled: Situation, { name, ms }: Move<unknown>): Turn<Situation> {
  return turn(`a waiter gives up as ${name}`, [CANCEL], cancelled, async (world) => {
    await world.deploy('impatient', impatient);
    await world.engine.dispatch(impatient, {}, { id: 'impatient' });
    await world.settle();
    await world.gap();
    world.clock.jump(ms);
  });
}
