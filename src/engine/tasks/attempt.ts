import { setImmediate } from 'node:timers/promises';
import type { ThrownError } from '../../contract/errors.js';
import type { HandlerCode, Task } from '../../rules/handlers.js';
import { type AttemptResult, type Clock, Invocation } from '../../rules/invocation.js';
import { describeThrown } from '../../rules/thrown.js';
import type { Claim } from '../runs/commits.js';
import type { Run } from '../runs/run.js';
import type { Tap, TaskWatcher } from '../runs/taps.js';
import { type StreamWriter, sourceName } from '../streams/writer.js';
import type { Queue } from './queue.js';
import type { Attempt, TaskSource } from './task.js';

export interface AttemptOwner extends Clock {
  readonly isClosed: boolean;
  start(attempt: LocalAttempt): void;
  /** With no ending, the handler was interrupted. */
  ended(attempt: LocalAttempt, ending: AttemptResult<unknown> | undefined): void;
}

/** A claimed task, which holds a slot until its end has been applied or it is stopped. */
export class LocalAttempt extends Invocation<unknown> implements Attempt, Claim {
  /** Among the holders of slots, while it has one. */
  place: number | undefined = undefined;
  /** Its slot has been told of its end. */
  isOver = false;
  #watchers: readonly TaskWatcher[] | undefined;
  #streams!: StreamWriter;
  #sourceName: string | undefined;

  constructor(
    private readonly executor: AttemptOwner,
    readonly run: Run,
    readonly source: TaskSource,
    readonly task: Task,
    readonly queue: Queue,
    readonly key: string,
  ) {
    super(run.record, task, executor);
    if (task.isAborted) this.abort('The run is being undone.');
  }

  begin(): void {
    this.executor.start(this);
  }

  start(taps: readonly Tap[], streams: StreamWriter): void {
    const { run, source, task } = this;
    let code = source.codeOf(task);
    this.#streams = streams;
    if (run.record.hasEmitted) code = this.#afterReset(code);
    this.invoke(taps.length > 0 ? this.#watched(code, taps) : code, task.timeoutMs);
  }

  #watched(code: HandlerCode<unknown>, taps: readonly Tap[]): HandlerCode<unknown> {
    this.#watchers = taps.flatMap((tap) => tap.watch?.(this.run, this.task) ?? []);
    return this.#watchers.reduce((inner: HandlerCode<unknown>, { around }) => wrapped(inner, around), code);
  }

  tellWatchers(how: Parameters<TaskWatcher['ended']>[0]): void {
    if (this.#watchers) for (const watcher of this.#watchers) watcher.ended(how);
  }

  protected append(data: unknown): Promise<void> {
    if (this.#streams.isStopped) return setImmediate();
    this.#sourceName ??= sourceName(this.run.record.id, this.task);
    return this.#streams.emit(this.run, this.task.step, this.#sourceName, data);
  }

  /** As part of the handler, so that a damaged row fails only this run. */
  #afterReset(code: HandlerCode<unknown>): HandlerCode<unknown> {
    const { run, task } = this;
    return wrapped(code, (invoke) => {
      this.#streams.reset(run, task.step, sourceName(run.record.id, task));
      return invoke();
    });
  }

  protected override threw(thrown: unknown): void {
    // A handler whose own engine call was refused by close() has been interrupted, and has not failed.
    const wasRefused = this.executor.isClosed && !this.hasEnded && isDueToClose(describeThrown(thrown));
    if (wasRefused) this.executor.ended(this, undefined);
    else super.threw(thrown);
  }

  protected ended(ending: AttemptResult<unknown>): void {
    this.executor.ended(this, ending);
  }
}

function isDueToClose({ name, code, cause }: ThrownError): boolean {
  return (
    (name === 'WaitstateError' && code === 'engine_closed') || (cause !== undefined && isDueToClose(cause))
  );
}

function wrapped<Value>(
  code: HandlerCode<Value>,
  around: (invoke: () => unknown) => unknown,
): HandlerCode<Value> {
  return {
    invoke: (context) => around(() => code.invoke(context)),
    admit: (returned) => code.admit(returned),
  };
}
