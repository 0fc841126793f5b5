// An operator can kill any invocation, and none of its code runs then. So a run that has handlers out asks now and
// then whether their invocations are still there.
import {
  type Context,
  type InvocationId,
  type ObjectContext,
  RestatePromise,
  serde,
} from '@restatedev/restate-sdk';
import { StepFailure } from '../rules/failure.js';
import { invocationsOf } from './ledger.js';
import type { TaskEnding } from './protocol.js';
import { deliver, sendToWorker } from './sending.js';
import type { Setup } from './setup.js';
import type { StoredRun } from './stored-run.js';

const FIRST_CHECK_MS = 3000;
const LONGEST_CHECK_MS = 30_000;
const PROBE_MS = 1000;
// Longer than a report is put off when its turn throws.
const GRACE_MS = 6000;

/** It spends an attempt, as a timeout does, so that an operator can stop a handler for good. */
export const KILLED: TaskEnding = {
  setback: {
    failure: new StepFailure('step_failed', `The handler's invocation was cancelled or killed in Restate.`),
    isRetryable: true,
  },
};

export interface Probe {
  readonly id: string;
  readonly tasks: readonly (readonly [token: number, invocationId: string | undefined])[];
}

/** The caller saves the ledger. */
export function scheduleCheck(
  context: Context,
  setup: Setup,
  run: StoredRun,
  sendLater = deliver,
  delayMs = FIRST_CHECK_MS,
): void {
  if (run.ledger.hasCheck || invocationsOf(run.ledger).size === 0) return;
  run.ledger.hasCheck = true;
  sendLater(context, setup, run.id, { type: 'check', delayMs }, delayMs);
}

export function check(context: ObjectContext, setup: Setup, run: StoredRun, delayMs: number): void {
  const tasks = [...invocationsOf(run.ledger)];
  if (tasks.length > 0) sendToWorker(context, setup, 'probe', { id: run.id, tasks } satisfies Probe);
  run.ledger.hasCheck = false;
  scheduleCheck(context, setup, run, deliver, Math.min(2 * delayMs, LONGEST_CHECK_MS));
  run.save(context);
}

/**
 * An invocation that ended well has sent its own report, and the run ignores a second one. But while a node is
 * being replaced, that report may be overtaken. So the grace begins only once the run has been reached.
 */
export function presumeKilled(context: ObjectContext, setup: Setup, run: StoredRun, token: number): void {
  if (run.ledger.tasks.has(token))
    deliver(context, setup, run.id, { type: 'ended', token, ending: KILLED }, GRACE_MS);
  else if (invocationsOf(run.ledger).has(token))
    deliver(context, setup, run.id, { type: 'late', token, ending: 'lost' }, GRACE_MS);
}

export async function probe(context: Context, setup: Setup, { id, tasks }: Probe): Promise<void> {
  const patience = context.sleep(PROBE_MS).map(() => false);
  const ends = tasks.map(([token, invocationId]) => {
    const end = invocationId ? context.attach(invocationId as InvocationId, serde.binary) : undefined;
    return [token, end?.map(() => true)] as const;
  });
  for (const [token, end] of ends)
    if (!end || (await RestatePromise.race([end, patience])))
      deliver(context, setup, id, { type: 'gone', token });
}
