import { expect } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import type { RunMachineEvent } from '../../../machines/run.js';
import { RUN, SUBJECT } from '../harness/model.js';
import { FAILED, SUCCEEDED } from '../harness/rules.js';
import type { Kind, Move, Scenario, Verdict } from '../harness/scenario.js';
import type { Hold, World } from '../harness/world.js';
import { passTime, whileBlocked } from './variations.js';

const BACKOFF_MS = 1000;
const NAP_MS = 60_000;
const ID = expect.any(String);
const DECIDED = { type: 'call.decided' } as const;
const TIMER_SET = { type: 'timer.set', wakeAt: 0 } as const;
const TIMER_CLEARED = { type: 'timer.set', wakeAt: undefined } as const;

interface Facts {
  /** Names one of the script's stops. */
  at: string;
  /** A call has just ended, so the script has to run on to get there. */
  isNews?: boolean;
}

type Exit = Omit<Move<Facts>, 'facts'> & { to: string; isNews?: false };

/** Where a script can come to rest, or end. */
interface Stop {
  readonly verdict: Verdict<Facts>;
  readonly exits?: readonly Exit[];
  /** Where a retry leads, if the run fails here. Default: here. */
  readonly retried?: string;
}

type Script = (run, hold: Hold) => Promise<object>;

/** The script begins at the first stop. */
function script(name: string, body: Script, stops: Record<string, Stop>): Scenario<Facts> {
  return {
    name,
    build: (builder, _common, hold) => builder.script(SUBJECT, (_state, run) => body(run, hold)),
    facts: { at: Object.keys(stops)[0] },
    key: ({ at }) => at,
    moves: ({ at }, stage) =>
      (stage === 'at' ? (stops[at].exits ?? []) : []).map(({ to, isNews = true, ...move }) => ({
        ...move,
        facts: { at: to, isNews },
      })),
    answers: {
      running({ at }, { wakeAt }) {
        const { verdict } = stops[at];
        if ('passes' in verdict) return SUCCEEDED;
        if (!('stays' in verdict)) return FAILED;
        if (verdict.dueInMs && wakeAt === undefined) return TIMER_SET;
        return 'waits' in verdict.stays ? { type: 'script.parked' } : undefined;
      },
    },
    isHeldByPause: ({ isNews }) => isNews,
    retried: ({ at }) => ({ at: stops[at].retried ?? at }),
    verdict: ({ at }) => stops[at].verdict,
  };
}

function timePasses(name: string, ms: number, to: string, event?: RunMachineEvent): Exit {
  return { name, ms, to, event, aftermath: TIMER_CLEARED, cause: (world) => passTime(world, ms) };
}

const RUNNING = { status: 'running' };
const returns: Exit = { name: 'it returns', to: 'napping', cause: (world) => world.returns('work', 7) };
const throws = (Thrown) => (world: World) => world.throws('work', new Thrown('it broke'));

const stepThenDelay = script(
  'a step with two attempts, then a delay',
  async (run, hold) => {
    const answer = await run.step('work', (ctx) => hold('work', ctx), {
      maxAttempts: 2,
      backoff: BACKOFF_MS,
    });
    await run.delay('nap', NAP_MS);
    return { answer };
  },
  {
    first: {
      verdict: { stays: RUNNING, handlers: { work: 1 } },
      exits: [
        returns,
        { name: 'it throws', to: 'backoff', isNews: false, event: TIMER_SET, cause: throws(Error) },
        { name: 'it throws for good', to: 'gaveUp', cause: throws(NonRetryableError) },
      ],
    },
    backoff: {
      verdict: { stays: RUNNING, dueInMs: BACKOFF_MS },
      exits: [{ ...timePasses('the pause ends', BACKOFF_MS, 'second'), isNews: false }],
      retried: 'first',
    },
    second: {
      verdict: { stays: RUNNING, handlers: { work: 2 } },
      exits: [returns, { name: 'it throws', to: 'gaveUp', cause: throws(Error) }],
      retried: 'first',
    },
    gaveUp: { verdict: { fails: { code: 'step_failed', call: 'work' } }, retried: 'first' },
    napping: {
      verdict: {
        stays: { status: 'sleeping', waits: [{ name: 'nap', wakeAt: expect.any(Date) }] },
        dueInMs: NAP_MS,
      },
      exits: [timePasses('the delay ends', NAP_MS, 'done', DECIDED)],
    },
    done: { verdict: { passes: { answer: 7 } } },
  },
);

const GATE = { waitType: 'approval', gateId: ID };
const SIGNAL = { waitType: 'signal', waitMode: 'all', waitingFor: ['go'], waitDetails: expect.anything() };
const go: Exit = {
  name: 'the signal comes',
  to: 'signalled',
  event: DECIDED,
  cause: ({ engine }) => engine.signal(RUN, 'go', 'signalled'),
};
const { facts: _, ...goWhileBlocked } = whileBlocked({ ...go, facts: null }, DECIDED);

const race = script(
  'a gate that races a signal',
  async (run) => ({ answer: await Promise.race([run.waitForApproval('ask'), run.waitForSignal('go')]) }),
  {
    open: {
      verdict: {
        stays: {
          status: 'waiting_for_signal',
          ...GATE,
          waits: [
            { name: 'ask', ...GATE },
            { name: 'go', ...SIGNAL },
          ],
        },
      },
      exits: [
        go,
        { ...goWhileBlocked, to: go.to },
        { name: 'approve', to: 'approved', event: DECIDED, cause: (w) => w.engine.approve(RUN, 'approved') },
        { name: 'reject', to: 'rejected', event: DECIDED, cause: (w) => w.engine.reject(RUN, 'no') },
      ],
    },
    signalled: { verdict: { passes: { answer: 'signalled' } } },
    approved: { verdict: { passes: { answer: 'approved' } } },
    rejected: { verdict: { fails: { code: 'rejected', call: 'ask', data: 'no' } }, retried: 'open' },
  },
);

const CHILD = {
  waitType: 'workflow',
  waitMode: 'all',
  waitingFor: [ID],
  waitDetails: { matched: [], remaining: [ID], failed: [], missing: [] },
};

const child: Scenario<Facts> = {
  ...script('a child', (run) => run.runWorkflow('job', 'job', {}), {
    running: {
      verdict: { stays: { status: 'waiting_for_workflows', ...CHILD, waits: [{ name: 'job', ...CHILD }] } },
      exits: [
        {
          name: 'the child completes',
          to: 'completed',
          event: { type: 'dependency.completed' },
          cause: (world) => world.returns('job', { done: true, _private: true }),
        },
        {
          name: 'the child fails',
          to: 'failed',
          event: { type: 'dependency.failed' },
          cause: (world) => world.throws('job', new Error('it broke')),
        },
      ],
    },
    completed: { verdict: { passes: { done: true } } },
    failed: { verdict: { fails: { code: 'wait_unsatisfiable', call: 'job' } } },
  }),
  arrange: (world) =>
    world.deploy(
      'job',
      workflow('job', { maxAttempts: 1 }).step('work', (_state, context) => world.hold('job', context)),
    ),
  // Only a failure leaves a call without an undo on the stack, for the sake of its child.
  leaves: ({ at }, { to, hasBegun }) =>
    to === 'failed' && hasBegun && at !== 'failed' ? { isLookedInto: true } : undefined,
  /** There is one child however often the script is replayed. It goes when its parent is cancelled or undone. */
  async check({ engine }, { stage, facts, hasBegun }, { undoes }) {
    const isUnwanted = stage === 'cancelled' || (stage === 'failed' && undoes);
    const status = isUnwanted && facts.at === 'running' ? 'cancelled' : facts.at;
    const { runs } = await engine.list({ workflow: 'job' });
    expect(runs).toMatchObject(hasBegun ? [{ status, parentId: RUN }] : []);
  },
};

/** A call's own undo is in the models of compensation. */
export const scriptKind: Kind = { scenarios: [race], disturbed: [stepThenDelay, child] };
