import type { Straggler } from '../engine/runs/stragglers.js';
import type { HandlerIdentity } from '../rules/identity.js';
import type { Message, Start, Task } from './protocol.js';

export interface TaskEntry extends HandlerIdentity {
  isAborted: boolean;
  startedAt?: number;
  /** Of the invocation that runs it, once it has been sent to one. */
  invocationId?: string;
}

/** What one run has under way in the cluster. The embedded engine keeps the like in memory. */
export interface Ledger {
  /** Counts tasks and waits. */
  tokens: number;
  readonly tasks: Map<number, TaskEntry>;
  /** The wait that it keeps copies of other runs for. `visit` is the run's count of steps entered. */
  wait:
    | { readonly token: number; readonly visit: number; readonly isUndoing?: boolean; unanswered: number }
    | undefined;
  /** How many runs are to hear when it starts, finishes or is retried. */
  watchers: number;
  /** Awakeables of those who asked for its result, with when each stops listening. */
  callers: (readonly [awakeable: string, until: number])[];
  /** When the nearest `wake` that is on its way comes. */
  wakeAt: number | undefined;
  /** A `check` is on its way. */
  hasCheck?: boolean;
  /** How many replays in a row have not made the call that was interrupted. */
  lostCalls?: number;
  /** How many times it has started children. */
  fanOuts?: number;
  /** So a child that it starts may exist already. */
  wasRetried?: boolean;
  /** The handlers with undos that it has gone on without, and has yet to hear the end of. */
  stragglers?: ReadonlyMap<number, Straggler> | undefined;
}

/** The invocation of each task that the run expects to hear of, by the task's token. */
export function invocationsOf({ tasks, stragglers }: Ledger): Map<number, string | undefined> {
  const invocations = new Map(Array.from(tasks, ([token, { invocationId }]) => [token, invocationId]));
  for (const { remote } of stragglers?.values() ?? [])
    if (remote) invocations.set(remote.token, remote.invocationId);
  return invocations;
}

export function newLedger(): Ledger {
  return { tokens: 0, tasks: new Map(), wait: undefined, watchers: 0, callers: [], wakeAt: undefined };
}

/** Several times faster than `structuredClone`, and every turn makes one. */
export function copyLedger(ledger: Ledger): Ledger {
  const tasks = new Map(Array.from(ledger.tasks, ([token, entry]) => [token, { ...entry }]));
  return { ...ledger, tasks, wait: ledger.wait && { ...ledger.wait }, callers: [...ledger.callers] };
}

/** What a turn asks of the cluster. Nothing is sent until its outcome is in the journal. */
export interface Effects {
  /** Siblings share their state, so the journal holds it once. */
  readonly fanOuts: (Omit<Start, 'input' | 'wait' | 'depth'> & {
    readonly children: Map<string, Pick<Start, 'input' | 'wait'>>;
  })[];
  readonly tasks: Omit<Task, 'state'>[];
  taskState: Task['state'] | undefined;
  /** Tasks to abort. One that is dropped does not report. */
  readonly aborts: { readonly token: number; readonly entry: TaskEntry; readonly isDropped: boolean }[];
  readonly messages: { readonly to: readonly string[]; readonly message: Message }[];
}

export function noEffects(): Effects {
  return { fanOuts: [], tasks: [], taskState: undefined, aborts: [], messages: [] };
}

/** Leaves them empty. */
export function takeEffects(effects: Effects): Effects {
  const { fanOuts, tasks, taskState, aborts, messages } = effects;
  effects.taskState = undefined;
  return {
    fanOuts: fanOuts.splice(0),
    tasks: tasks.splice(0),
    taskState,
    aborts: aborts.splice(0),
    messages: messages.splice(0),
  };
}
