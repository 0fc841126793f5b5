import { type AnyActorRef, assign, enqueueActions, setup } from 'xstate';
import type { RetryPolicy } from './plan.js';
import { hasAttemptsLeft } from './retry.js';
import type { Outcome } from './supervisor.js';
import { cannotBeMet, counting, isMet, type Tally } from './tally.js';

/** Control data only. The user's state, id lists, item results and signals lie beside the actor. */
export interface RunContext {
  /** Counts from 1 at each step. */
  readonly attempt: number;
  /** When the step's timer is due, in epoch milliseconds. */
  readonly wakeAt: number | undefined;
  readonly tally: Tally | undefined;
  readonly deadlineAt: number | undefined;
  readonly isPaused: boolean;
  /** Jumps and repeats so far. A run visits a step at most once in each pass. */
  readonly pass: number;
  /** How often each loop that the run is inside has gone back. */
  readonly repeats: readonly (readonly [loop: string, count: number])[];
  /** Succeeded steps that have yet to be undone, should it come to that. */
  readonly undos: number;
}

const FRESH_STEP = { attempt: 1, wakeAt: undefined, tally: undefined };

export const FRESH_CONTEXT: RunContext = {
  ...FRESH_STEP,
  deadlineAt: undefined,
  isPaused: false,
  pass: 0,
  repeats: [],
  undos: 0,
};

export type RunMachineEvent =
  | { type: 'step.succeeded' }
  | { type: 'step.jumped'; step: string }
  | { type: 'step.failed'; isHandlerRunning?: boolean }
  | { type: 'attempt.failed'; retryAt: number }
  | { type: 'timer.set'; wakeAt: number | undefined }
  | { type: 'timer.fired' }
  | { type: 'tally.counted'; tally: Tally; wakeAt?: number | undefined }
  | { type: 'dependency.completed' }
  | { type: 'dependency.failed' }
  | { type: 'dependency.retried' }
  | { type: 'dependency.reopened' }
  | { type: 'tally.stale' }
  | { type: 'item.succeeded' }
  | { type: 'item.failed' }
  | { type: 'signal.received' }
  | { type: 'gate.answered' }
  | { type: 'gate.rejected' }
  | { type: 'loop.repeated' }
  | { type: 'script.parked' }
  | { type: 'call.decided' }
  | { type: 'undo.added' }
  | { type: 'handler.ended' }
  | { type: 'compensate'; isHandlerRunning?: boolean }
  | { type: 'pause' }
  | { type: 'resume' }
  | { type: 'cancel'; isHandlerRunning?: boolean }
  | { type: 'retry'; step: string; deadlineAt?: number | undefined };

function count({ tally }: RunContext, outcome: Outcome): Partial<RunContext> {
  return { tally: tally && counting(tally, outcome) };
}

function repeatsOf({ repeats }: RunContext, loop: string): number {
  return repeats.find(([name]) => name === loop)?.[1] ?? 0;
}

function otherLoops({ repeats }: RunContext, loop: string): RunContext['repeats'] {
  return repeats.filter(([name]) => name !== loop);
}

/** The guards and actions that every step kind's states are written in. */
export const runSetup = setup({
  types: { context: {} as RunContext, events: {} as RunMachineEvent },
  guards: {
    hasAttemptsLeft: ({ context }, policy: RetryPolicy) => hasAttemptsLeft(policy, context.attempt),
    hasPassesLeft: ({ context }, { loop, max }: { loop: string; max: number }) =>
      repeatsOf(context, loop) + 1 < max,
    hasUndos: ({ context }) => context.undos > 0,
    isMet: ({ context }) => context.tally !== undefined && isMet(context.tally),
    cannotBeMet: ({ context }) => context.tally !== undefined && cannotBeMet(context.tally),
    namesStep: ({ event }, { step }: { step: string }) => 'step' in event && event.step === step,
    isHandlerRunning: ({ event }) => 'isHandlerRunning' in event && event.isHandlerRunning === true,
  },
  actions: {
    forgetStep: assign(() => FRESH_STEP),
    leaveSteps: assign(() => ({ ...FRESH_STEP, deadlineAt: undefined, isPaused: false })),
    renewDeadline: assign(({ event }) => (event.type === 'retry' ? { deadlineAt: event.deadlineAt } : {})),
    scheduleRetry: assign(({ event }) => (event.type === 'attempt.failed' ? { wakeAt: event.retryAt } : {})),
    nextAttempt: assign(({ context }) => ({ attempt: context.attempt + 1, wakeAt: undefined })),
    setTimer: assign(({ event }) => (event.type === 'timer.set' ? { wakeAt: event.wakeAt } : {})),
    clearTimer: assign(() => ({ wakeAt: undefined })),
    takeTally: assign(({ event }) =>
      event.type === 'tally.counted' ? { tally: event.tally, wakeAt: event.wakeAt } : {},
    ),
    countSuccess: assign(({ context }) => count(context, 'completed')),
    countFailure: assign(({ context }) => count(context, 'failed')),
    uncountSuccess: assign(({ context }) => count(context, 'reopened')),
    uncountFailure: assign(({ context }) => count(context, 'retried')),
    /** `loops` are those that the jump stays inside. */
    beginPass: assign(({ context }, { loops }: { loops: readonly string[] }) => ({
      ...FRESH_STEP,
      pass: context.pass + 1,
      repeats: context.repeats.filter(([name]) => loops.includes(name)),
    })),
    countRepeat: assign(({ context }, { loop }: { loop: string }) => ({
      repeats: [...otherLoops(context, loop), [loop, repeatsOf(context, loop) + 1] as const],
    })),
    // Going back from the pass that failed begins the first of the new allowance.
    renewPasses: assign(({ context }, { loop }: { loop: string }) => ({
      repeats: [...otherLoops(context, loop), [loop, -1] as const],
    })),
    countUndo: assign(({ context }) => ({ undos: context.undos + 1 })),
    uncountUndo: assign(({ context }) => ({ ...FRESH_STEP, undos: context.undos - 1 })),
    pause: assign(() => ({ isPaused: true })),
    resume: assign(() => ({ isPaused: false })),
    report: enqueueActions(({ enqueue, self, system }, { outcome }: { outcome: Outcome }) => {
      // There is none when a user walks or runs the machine alone.
      const supervisor: AnyActorRef | undefined = system.get?.('supervisor');
      if (supervisor) enqueue.sendTo(supervisor, { type: 'run.changed', id: self.id, outcome });
    }),
  },
});

export type RunStateConfig = Parameters<typeof runSetup.createStateConfig>[0];
