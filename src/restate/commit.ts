import type { InvocationId, ObjectContext, Serde } from '@restatedev/restate-sdk';
import { Store } from '../store/store.js';
import { ABORT_SIGNAL } from './handlers.js';
import { packed } from './journal.js';
import { LISTING_KEY, listingOf } from './listing.js';
import { scheduleCheck } from './liveness.js';
import type { Task } from './protocol.js';
import { deliver, sendToWorker, toRun } from './sending.js';
import type { Setup } from './setup.js';
import type { StoredRun } from './stored-run.js';
import type { TurnOutcome } from './turn.js';

const TEXT: Serde<string> = {
  serialize: (text) => Buffer.from(text),
  deserialize: (bytes) => Buffer.from(bytes).toString(),
};

/** Comes before anything is sent, so that whoever hears from the run finds it as it was described. */
export function saveState(context: ObjectContext, stored: StoredRun, outcomes: readonly TurnOutcome[]): void {
  stored.save(context);
  const changed = outcomes.findLast(({ isChanged }) => isChanged);
  if (changed === undefined) return;
  const record = new Store(stored.shards).runs.require(stored.id);
  context.set(LISTING_KEY, listingOf(record, changed.waitType), TEXT);
}

export function sendMessages(
  context: ObjectContext,
  setup: Setup,
  id: string,
  outcomes: readonly TurnOutcome[],
  sendLater: typeof deliver,
): void {
  for (const { effects, result, wake } of outcomes) {
    for (const { entry, isDropped } of effects.aborts)
      if (entry.invocationId)
        context
          .invocation(entry.invocationId as InvocationId)
          .signal(ABORT_SIGNAL)
          .resolve(isDropped);
    for (const { to, message } of effects.messages)
      for (const other of to) deliver(context, setup, other, message);
    for (const caller of result?.callers ?? []) context.resolveAwakeable(caller, result?.answer, packed());
    if (wake) sendLater(context, setup, id, { type: 'wake', at: wake.at }, wake.delayMs);
  }
  if (outcomes.at(-1)?.hasMoreToDo) deliver(context, setup, id, { type: 'continue' });
}

/** Gives each task an invocation, and saves its id. */
export async function sendTasks(
  context: ObjectContext,
  setup: Setup,
  stored: StoredRun,
  tasks: readonly Task[],
): Promise<void> {
  const { ledger } = stored;
  const sent = tasks.map((task) => {
    const parameter = { ...task, isAborted: ledger.tasks.get(task.token)?.isAborted };
    const handle =
      task.call === undefined
        ? sendToWorker(context, setup, 'run', parameter)
        : context.genericSend(toRun(setup, task.id, 'runCall', parameter));
    return [task.token, handle] as const;
  });
  for (const [token, { invocationId }] of sent)
    Object.assign(ledger.tasks.get(token) ?? {}, { invocationId: await invocationId });
  if (sent.length === 0) return;
  scheduleCheck(context, setup, stored);
  stored.save(context);
}
