import Denque from 'denque';
import { StepFailure } from '../rules/failure.js';
import { codeOf } from '../rules/handlers.js';
import { type AttemptResult, Invocation } from '../rules/invocation.js';
import { viewsOf } from '../state/views.js';
import type { Task, TaskEnding } from './protocol.js';
import type { CallCode } from './scripts.js';
import type { Setup } from './setup.js';
import { unsupported } from './unsupported.js';

/** How long a handler may keep its run from taking other messages. */
const PATIENCE_MS = 100;
/** How many attempts in a row must end within that time before the next runs inline: at first, and after a slow one. */
const TRUSTED_STREAK = 3;
const FORGIVING_STREAK = 20;
/** A handler with an undo must have an invocation of its own by the time that it times out, to be followed from there. */
const SHORTEST_INLINE_TIMEOUT_MS = 10 * PATIENCE_MS;
// A script may give each of its calls a new name.
const MAX_STREAKS = 10_000;

export type TaskId = Pick<Task, 'id' | 'nonce' | 'token'>;

/** One task in this process. */
export class Execution extends Invocation<unknown> {
  #resolve!: (ending: TaskEnding) => void;
  readonly ending = new Promise<TaskEnding>((resolve) => {
    this.#resolve = resolve;
  });

  /** For a script's call, whose handler is not in the program. */
  code: CallCode | undefined;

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
    const isCall = this.task.call !== undefined;
    const code = isCall
      ? this.code
      : program && codeOf(program, this.task, viewsOf(this.task.state, program.limits.codecs));
    if (this.hasEnded) return;
    if (isCall) this.controller.signal.addEventListener('abort', this.#abortScript);
    // The run's next turn finds out if the code has gone for good.
    if (code === undefined) this.interrupt('The worker does not have this step.');
    else this.invoke(code, timeoutMs);
  }

  interrupt(reason: string): void {
    this.drop(reason);
    this.#resolve(undefined);
  }

  protected append(): never {
    throw new StepFailure('unsupported', unsupported('ctx.emit()').message);
  }

  protected ended(ending: AttemptResult<unknown>): void {
    this.#resolve('value' in ending ? ending : { ...ending, nested: this.code?.nested() });
  }

  /** A timeout ends only the attempt. */
  readonly #abortScript = (): void => {
    if (this.controller.signal.reason?.name === 'AbortError') this.code?.abortScript();
  };
}

/** A handler that was begun inline and turned out slow. */
interface Straggler {
  readonly execution: Execution;
  isClaimed?: boolean;
  /** Of the invocation that has taken it over. */
  adopter?: string;
  onAdopted?: () => void;
}

/** Runs a worker's handlers, no more than `concurrency` at once. */
export class Runner {
  readonly #running = new Set<Execution>();
  readonly #waiting = new Denque<Execution>();
  readonly #stragglers = new Map<string, Straggler>();
  readonly #streaks = new Map<string, number>();
  #isClosed = false;

  constructor(private readonly setup: Setup) {}

  /** Such a handler is run inline, inside its run's invocation, which saves two more. A slow one would hold up `cancel`. */
  isQuick(task: Omit<Task, 'state'>): boolean {
    if (task.isCompensable && (task.timeoutMs ?? Infinity) < SHORTEST_INLINE_TIMEOUT_MS) return false;
    const hasRoom = this.#running.size < this.setup.concurrency;
    return hasRoom && (this.#streaks.get(handlerKey(task)) ?? 0) >= TRUSTED_STREAK;
  }

  /** A `late` one goes on, for `offer` and `claim` to find. */
  async runInline(execution: Execution): Promise<TaskEnding | 'late'> {
    const ending = await within(PATIENCE_MS, this.run(execution));
    if (ending === 'late') this.#stragglers.set(taskKey(execution.task), { execution });
    return ending;
  }

  /** Undefined if the straggler has neither been adopted nor ended by then. One that is not here was interrupted. */
  async offer(
    task: TaskId,
    waitMs: number,
  ): Promise<{ adopter: string } | { ending: TaskEnding } | undefined> {
    const straggler = this.#stragglers.get(taskKey(task));
    if (straggler === undefined) return { ending: undefined };
    const end = new Promise<TaskEnding>((resolve) => {
      straggler.onAdopted = () => resolve(undefined);
      void straggler.execution.ending.then(resolve);
    });
    const ending = straggler.adopter === undefined ? await within(waitMs, end) : undefined;
    if (ending === 'late') return undefined;
    this.forget(task);
    return straggler.adopter === undefined ? { ending } : { adopter: straggler.adopter };
  }

  /** Only the first to ask gets it. */
  claim(task: TaskId): Execution | undefined {
    const straggler = this.#stragglers.get(taskKey(task));
    if (straggler === undefined || straggler.isClaimed) return undefined;
    straggler.isClaimed = true;
    return straggler.execution;
  }

  /** Call once the claim is in the adopter's journal. Until then, a retry of the adopter would not report. */
  confirm(task: TaskId, adopter: string): void {
    const straggler = this.#stragglers.get(taskKey(task));
    if (straggler === undefined) return;
    straggler.adopter = adopter;
    straggler.onAdopted?.();
  }

  forget(task: TaskId): void {
    this.#stragglers.delete(taskKey(task));
  }

  run(execution: Execution): Promise<TaskEnding> {
    this.#waiting.push(execution);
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
    void within(PATIENCE_MS, execution.ending).then((ending) => {
      const key = handlerKey(execution.task);
      const streak = this.#streaks.get(key) ?? 0;
      if (this.#streaks.size >= MAX_STREAKS) this.#streaks.clear();
      if (ending) this.#streaks.set(key, ending === 'late' ? TRUSTED_STREAK - FORGIVING_STREAK : streak + 1);
    });
    void execution.ending.then(() => {
      this.#running.delete(execution);
      this.#fill();
    });
  }
}

/** By a timer and not by the clock, so that a busy event loop does not make a handler late. */
function within<Value>(delayMs: number, promise: Promise<Value>): Promise<Value | 'late'> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, delayMs, 'late');
    void promise.then((value) => {
      clearTimeout(timer);
      resolve(value);
    });
  });
}

const taskKey = ({ nonce, token }: TaskId): string => `${nonce} ${token}`;

function handlerKey({ workflow, version, step, role, branch, call }: Omit<Task, 'state'>): string {
  const kind = typeof role === 'number' ? branch : role?.split('-')[0];
  return JSON.stringify([workflow, version, step, kind, call]);
}
