import type { CallTask } from '../engine/kinds/script/parts.js';
import type { Commits } from '../engine/runs/commits.js';
import type { Run } from '../engine/runs/run.js';
import { type Executor, report, sourcesOf, wantedBy } from '../engine/tasks/executor.js';
import type { Attempt, TaskSource } from '../engine/tasks/task.js';
import type { Late } from '../rules/attempts.js';
import type { Task } from '../rules/handlers.js';
import type { HandlerIdentity } from '../rules/identity.js';
import type { Effects, Ledger, TaskEntry } from './ledger.js';
import type { TaskEnding } from './protocol.js';
import { revived } from './remote-stragglers.js';
import type { CallCode } from './scripts.js';

// Each turn takes up all the items that are running, and the state goes with each task that is sent to a worker.
const WINDOW_ITEMS = 64;
const WINDOW_BYTES = 16 * 1024 * 1024;

class RemoteAttempt implements Attempt {
  isAborted: boolean;

  constructor(
    readonly token: number,
    readonly run: Run,
    readonly source: TaskSource,
    readonly task: Task,
    /** Undefined until it has been sent. A worker may be running it from then on. */
    public startedAt: number | undefined,
    private readonly invocationId?: string,
  ) {
    this.isAborted = task.isAborted;
  }

  abort(): void {
    this.isAborted = true;
  }

  /** Only its worker knows when it times out, and says so then. */
  late(timesOutAt = Infinity): Late | undefined {
    const { token, invocationId } = this;
    return invocationId === undefined ? undefined : { timesOutAt, remote: { token, invocationId } };
  }
}

/** The tasks that a run wants during one turn, set against those that workers are running for it. */
export class RemoteExecutor implements Executor {
  readonly #attempts = new Map<number, RemoteAttempt>();
  /** The tokens of the ledger's tasks that the run has yet to take up again. */
  readonly #earlier: Set<number>;
  #interrupted: TaskEntry | undefined;

  constructor(
    private readonly ledger: Ledger,
    private readonly commits: Commits,
  ) {
    this.#earlier = new Set(ledger.tasks.keys());
  }

  underWay(): HandlerIdentity[] {
    return Array.from(this.#earlier, (token) => this.ledger.tasks.get(token) as HandlerIdentity);
  }

  get hasEarlier(): boolean {
    return this.#earlier.size > 0;
  }

  codeOf(token: number): CallCode | undefined {
    const attempt = this.#attempts.get(token);
    if (attempt === undefined) return undefined;
    const { run, source, task } = attempt;
    const { resident } = run;
    const { made } = task as Partial<CallTask>;
    return { ...source.codeOf(task), nested: () => made?.nested, abortScript: () => resident?.stop() };
  }

  offer(run: Run): void {
    const [source] = run.tasks;
    if (source === undefined) return;
    for (const token of this.#earlier) {
      const entry = this.ledger.tasks.get(token) as TaskEntry;
      const task = source.retake(entry, entry.startedAt);
      if (task === undefined) continue;
      this.#earlier.delete(token);
      this.#add(new RemoteAttempt(token, run, source, task, run.record.updatedAt, entry.invocationId));
    }
    const window = Math.max(1, Math.min(WINDOW_ITEMS, Math.floor(WINDOW_BYTES / run.sizeBytes)));
    const wanted = wantedBy(run, source, window);
    // The record says which items have begun, and the next turn takes up no others.
    if (wanted > 0 && run.record.items) this.commits.markDirty(run);
    for (let count = wanted; count > 0; count--)
      this.#add(new RemoteAttempt(++this.ledger.tokens, run, source, source.take(), undefined));
  }

  withdraw(): void {
    for (const attempt of this.#attempts.values()) {
      if (attempt.startedAt !== undefined) continue;
      this.#remove(attempt);
      attempt.source.putBack(attempt.task, false);
    }
  }

  stop(run: Run, _reason: string, spared: readonly Attempt[] = []): void {
    for (const attempt of this.#attempts.values()) if (!spared.includes(attempt)) this.#remove(attempt);
    run.tasks = sourcesOf(spared);
  }

  /** Call once the run is where the last turn left it. Any task after that is a new attempt. */
  restored(): void {
    this.#earlier.clear();
  }

  /** Call before the run is restored. The task is then not there to be taken up, so it is sent afresh. */
  interrupted(token: number): void {
    this.#interrupted = this.ledger.tasks.get(token);
    this.#earlier.delete(token);
    this.ledger.tasks.delete(token);
  }

  /** Call once the run is restored. True if it wants other tasks, and not the one that was interrupted. */
  get hasLostTask(): boolean {
    const roles = Array.from(this.#attempts.values(), ({ task }) => task.role);
    return this.#interrupted !== undefined && roles.length > 0 && !roles.includes(this.#interrupted.role);
  }

  ended(token: number, ending: NonNullable<TaskEnding>, now: number): void {
    const attempt = this.#attempts.get(token);
    if (attempt?.startedAt === undefined) return;
    const { run, source, task } = attempt;
    this.ledger.tasks.delete(token);
    this.ledger.lostCalls = undefined;
    this.#remove(attempt);
    if ('value' in ending) report(run, source, task, ending);
    else {
      const { made } = task as Partial<CallTask>;
      if (made) made.nested = ending.nested;
      const late = ending.isFollowed ? attempt.late(now) : undefined;
      report(run, source, task, {
        setback: { ...ending.setback, failure: revived(ending.setback.failure), late },
      });
    }
    if (run.tasks.includes(source)) this.offer(run);
  }

  /** Says what the workers are to start and to abort. */
  settle({ record }: Run, effects: Effects): void {
    const { tasks, stragglers } = this.ledger;
    const followed = new Set(Array.from(stragglers?.values() ?? [], ({ remote }) => remote?.token));
    for (const [token, entry] of tasks) {
      const attempt = this.#attempts.get(token);
      if (attempt === undefined) tasks.delete(token);
      const isDropped = attempt === undefined && !followed.has(token);
      const isAborted = attempt?.isAborted ?? true;
      if (isDropped || (isAborted && !entry.isAborted)) effects.aborts.push({ token, entry, isDropped });
      if (attempt) entry.isAborted = isAborted;
    }
    const { id, nonce, workflow, version } = record;
    for (const [token, remote] of this.#attempts) {
      if (remote.startedAt !== undefined) continue;
      remote.startedAt = record.updatedAt;
      const { step, alias, pass, role, attempt, state, branch, call, timeoutMs } = remote.task;
      const entry = { step, alias, pass, role, attempt, isAborted: remote.isAborted };
      tasks.set(token, call === undefined ? entry : { ...entry, startedAt: record.updatedAt });
      const isCompensable = remote.source.undoOf?.(remote.task) !== undefined;
      effects.tasks.push({
        ...entry,
        id,
        nonce,
        workflow,
        version,
        token,
        branch,
        call,
        timeoutMs,
        isCompensable,
      });
      effects.taskState = state;
    }
  }

  #add(attempt: RemoteAttempt): void {
    this.#attempts.set(attempt.token, attempt);
    attempt.run.addAttempt(attempt);
  }

  #remove(attempt: RemoteAttempt): void {
    this.#attempts.delete(attempt.token);
    attempt.run.removeAttempt(attempt);
  }
}
