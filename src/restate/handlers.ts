import {
  type Context,
  type ObjectSharedContext,
  RestatePromise,
  TerminalError,
} from '@restatedev/restate-sdk';
import type { LateEnding } from '../rules/attempts.js';
import { packed } from './journal.js';
import { KILLED } from './liveness.js';
import type { Task, TaskEnding } from './protocol.js';
import { Execution, type Runner, type TaskId } from './runner.js';
import { deliver, sendToWorker } from './sending.js';
import type { Setup } from './setup.js';
import { ShardMissing } from './shards.js';
import { StoredRun } from './stored-run.js';
import { Turn } from './turn.js';

export const ABORT_SIGNAL = 'abort';

const LOST_CONNECTION = 'The worker has lost its connection to Restate.';
const OFFER_MS = 100;
const LONGEST_OFFER_MS = 5000;
const MAX_ADOPTERS = 16;

/** Interrupts the handler if this attempt of the invocation ends first. Restate then makes another. */
export function tieToAttempt(context: Context, execution: () => Execution | undefined): void {
  const lost = (): void => execution()?.interrupt(LOST_CONNECTION);
  context.request().attemptCompletedSignal.addEventListener('abort', lost);
}

/** Runs a handler in an invocation of its own. */
export function runTask(context: Context, setup: Setup, runner: Runner, task: Task): Promise<void> {
  const execution = new Execution(task, setup);
  return supervise(context, setup, task, execution, () => runner.run(execution));
}

/** The same for a script's call. Its handler is a closure, so it takes the run's rows and a replay to get it. */
export async function runCall(
  context: ObjectSharedContext,
  setup: Setup,
  runner: Runner,
  task: Task,
): Promise<void> {
  const stored = await StoredRun.read(context);
  const execution = new Execution(task, setup);
  const replay = async (): Promise<{ missing?: string }> => {
    try {
      execution.code = await new Turn(task.id, setup, stored.shards, stored.ledger, false).find(task.token);
    } catch (error) {
      if (error instanceof ShardMissing) return { missing: error.name };
      // Rows that were read while the run moved on may not fit together. With no code, the task is sent afresh.
    }
    return {};
  };
  while (stored.ledger.tasks.has(task.token)) {
    const { missing } = await context.run('replay', replay);
    if (missing === undefined) break;
    await stored.loadMissing(missing);
  }
  await supervise(context, setup, task, execution, () => runner.run(execution));
}

/** Takes over a handler that this worker began inside its run's invocation. On any other worker it does nothing. */
export async function adopt(context: Context, setup: Setup, runner: Runner, task: TaskId): Promise<void> {
  let execution: Execution | undefined;
  tieToAttempt(context, () => execution);
  const claim = (): boolean => {
    execution = runner.claim(task);
    return execution !== undefined;
  };
  if (!(await context.run('claim', claim))) return;
  if (execution) runner.confirm(task, context.request().id);
  // A replay has no execution, and so reports an interruption.
  await supervise(context, setup, task, execution, async () => execution?.ending);
}

/**
 * Keeps a handler that has outlasted its welcome until an invocation on the same worker adopts it, or it ends. So it
 * always has exactly one owner. Gives the id of the invocation that is to be told of an abort.
 */
export async function handOver(context: Context, setup: Setup, runner: Runner, task: Task): Promise<string> {
  const { id, nonce, token } = task;
  for (let round = 0; ; round++) {
    // A load balancer decides where each lands.
    for (let count = Math.min(2 ** round, MAX_ADOPTERS); count > 0; count--)
      sendToWorker(context, setup, 'adopt', { id, nonce, token } satisfies TaskId);
    const waitMs = Math.min(OFFER_MS * 2 ** round, LONGEST_OFFER_MS);
    const offer = await context.run('offer', () => runner.offer(task, waitMs), {
      serde: packed<Awaited<ReturnType<Runner['offer']>>>(),
    });
    if (offer === undefined) continue;
    if ('adopter' in offer) return offer.adopter;
    deliver(context, setup, id, { type: 'ended', token, ending: offer.ending });
    return context.request().id;
  }
}

/** Passes an abort on to the handler, and tells its run how it ended. */
async function supervise(
  context: Context,
  setup: Setup,
  { id, token }: TaskId,
  execution: Execution | undefined,
  run: () => Promise<TaskEnding>,
): Promise<void> {
  tieToAttempt(context, () => execution);
  let ending: TaskEnding;
  try {
    const ran = context.run('handler', async () => marked(await run(), execution), {
      serde: packed<TaskEnding>(),
    });
    const aborted = context.signal<boolean>(ABORT_SIGNAL);
    const isDropped = await RestatePromise.race([ran.map(() => undefined), aborted]);
    if (isDropped !== undefined)
      execution?.[isDropped ? 'interrupt' : 'abort']('The result is no longer wanted.');
    ending = await ran;
    if (isDropped) return;
  } catch (error) {
    if (!(error instanceof TerminalError)) throw error;
    execution?.interrupt('Its invocation was cancelled.');
    ending = KILLED;
  }
  deliver(context, setup, id, { type: 'ended', token, ending });
  if (ending && 'setback' in ending && ending.isFollowed)
    deliver(context, setup, id, { type: 'late', token, ending: await follow(context, execution) });
}

/** In the journal, since a replay may have no execution to ask. */
function marked(ending: TaskEnding, execution: Execution | undefined): TaskEnding {
  const mayHaveActed = ending && 'setback' in ending && ending.setback.mayHaveActed;
  return mayHaveActed && execution?.task.isCompensable ? { ...ending, isFollowed: true } : ending;
}

/** Only the attempt of the invocation that called the handler can see it end. */
async function follow(context: Context, execution: Execution | undefined): Promise<LateEnding | 'lost'> {
  const end = async (): Promise<LateEnding | 'lost'> =>
    execution?.startedAt === undefined ? 'lost' : execution.late().ending;
  try {
    return await context.run('late', end, { serde: packed<LateEnding | 'lost'>() });
  } catch (error) {
    if (error instanceof TerminalError) return 'lost';
    throw error;
  }
}
