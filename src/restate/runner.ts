import Denque from 'denque';
import { StepFailure } from '../rules/failure.js';
import { codeOf } from '../rules/handlers.js';
import { type Ending, Invocation } from '../rules/invocation.js';
import { viewsOf } from '../state/views.js';
import type { Task, TaskEnding } from './protocol.js';
import type { Setup } from './setup.js';
import { unsupported } from './unsupported.js';

/** Ends in a row, each without waiting for anything, before a handler is trusted to do so again. */
const TRUSTED_STREAK = 3;
const INLINE_PATIENCE_MS = 100;
const HANDOVER_MS = 5000;

/** One task in this process. */
export class Execution extends Invocation<unknown> {
  #resolve!: (ending: TaskEnding) => void;
  readonly ending = new Promise<TaskEnding>((resolve) => {
    this.#resolve = resolve;
  });
  /** It ended in the turn of the event loop that it began in. */
  wasInstant = true;
  isQueued = false;

  constructor(
    readonly task: Task,
    private readonly setup: Setup,
  ) {
    super(task, task, setup.environment);
    if (task.isAborted) this.abort('The run is being undone.');
  }

  start(): void {
    const { workflow, version, timeoutMs } = this.task;
    const program = this.setup.registry.get(workflow, version);
    const code = this.hasEnded
      ? undefined
      : program && codeOf(program, this.task, viewsOf(this.task.state, program.limits.codecs));
    // The run's next turn finds out if the code has gone for good.
    if (code === undefined) this.interrupt('The worker does not have this step.');
    else this.invoke(code, timeoutMs);
    if (this.hasEnded) return;
    setImmediate(() => {
      this.wasInstant &&= this.hasEnded;
    });
  }

  interrupt(reason: string): void {
    this.drop(reason);
    this.wasInstant = false;
    this.#resolve(undefined);
  }

  protected append(): never {
    throw new StepFailure('unsupported', unsupported('ctx.emit()').message);
  }

  protected ended(ending: Ending<unknown>): void {
    this.#resolve(ending);
  }
}

/** Runs a worker's handlers, no more than `concurrency` at once. */
export class Runner {
  readonly #running = new Set<Execution>();
  readonly #waiting = new Denque<Execution>();
  /** Begun inside their runs' invocations, and not yet taken over by one of their own. */
  readonly #unclaimed = new Map<string, { execution: Execution; timer: NodeJS.Timeout }>();
  readonly #streaks = new Map<string, number>();
  #isClosed = false;

  constructor(private readonly setup: Setup) {}

  /** Such a handler is run inside its run's invocation, which saves two more. Any other would hold up `cancel`. */
  isInstant(task: Omit<Task, 'state'>): boolean {
    const hasRoom = this.#running.size < this.setup.concurrency;
    return hasRoom && (this.#streaks.get(handlerKey(task)) ?? 0) >= TRUSTED_STREAK;
  }

  /** Undefined if it was not instant after all. It goes on, for `claim` to find. */
  async runInline(task: Task): Promise<TaskEnding> {
    const execution = new Execution(task, this.setup);
    let timer: NodeJS.Timeout | undefined;
    const impatience = new Promise<'late'>((resolve) => {
      timer = setTimeout(resolve, INLINE_PATIENCE_MS, 'late');
    });
    const ending = await Promise.race([this.run(execution), impatience]);
    clearTimeout(timer);
    if (ending !== 'late') return ending;
    this.#streaks.set(handlerKey(task), -Infinity);
    const giveUp = (): void => this.claim(task).interrupt('Another worker has taken the step over.');
    this.#unclaimed.set(taskKey(task), { execution, timer: setTimeout(giveUp, HANDOVER_MS).unref() });
    return undefined;
  }

  claim(task: Task): Execution {
    const begun = this.#unclaimed.get(taskKey(task));
    this.#unclaimed.delete(taskKey(task));
    clearTimeout(begun?.timer);
    return begun?.execution ?? new Execution(task, this.setup);
  }

  run(execution: Execution): Promise<TaskEnding> {
    if (!execution.isQueued) this.#waiting.push(execution);
    execution.isQueued = true;
    this.#fill();
    return execution.ending;
  }

  /** Starts no more, and interrupts those that outlast the timeout. */
  async close(timeoutMs: number): Promise<void> {
    this.#isClosed = true;
    this.#fill();
    const running = [...this.#running];
    const cancel = this.setup.environment.after(timeoutMs, () => {
      for (const execution of running) execution.interrupt('The worker is closing.');
    });
    await Promise.all(running.map(({ ending }) => ending));
    cancel();
  }

  #fill(): void {
    while (this.#isClosed || this.#running.size < this.setup.concurrency) {
      const execution = this.#waiting.shift();
      if (execution === undefined) return;
      if (this.#isClosed) execution.interrupt('The worker is closing.');
      else this.#start(execution);
    }
  }

  #start(execution: Execution): void {
    this.#running.add(execution);
    execution.start();
    void execution.ending.then(() => {
      const key = handlerKey(execution.task);
      this.#streaks.set(key, execution.wasInstant ? (this.#streaks.get(key) ?? 0) + 1 : -Infinity);
      this.#running.delete(execution);
      this.#fill();
    });
  }
}

const taskKey = ({ nonce, token }: Task): string => `${nonce} ${token}`;

function handlerKey({ workflow, version, step, role, branch }: Omit<Task, 'state'>): string {
  return JSON.stringify([workflow, version, step, typeof role === 'number' ? branch : role]);
}
