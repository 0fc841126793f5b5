import type { Setback } from '../../rules/attempts.js';
import { codeOf, type HandlerCode, type Task } from '../../rules/handlers.js';
import type { HandlerIdentity } from '../../rules/identity.js';
import type { Program } from '../../rules/registry.js';
import { viewOf } from '../../state/views.js';
import type { TaskSource } from './task.js';

/** The source of a phase that runs one handler. */
export abstract class SingleTask implements TaskSource {
  readonly concurrency = 1;
  readyCount = 1;
  abstract readonly isCompensable: boolean;

  constructor(
    protected readonly program: Program,
    protected readonly task: Task,
    readonly queue: string | undefined,
    readonly key: string | undefined,
  ) {}

  abstract succeeded(task: Task, value: never): void;
  abstract failed(task: Task, setback: Setback): void;

  take(): Task {
    this.readyCount = 0;
    return this.task;
  }

  retake({ step, pass, role }: HandlerIdentity): Task | undefined {
    const { task } = this;
    return step === task.step && pass === task.pass && role === task.role ? this.take() : undefined;
  }

  putBack(): void {
    this.readyCount = 1;
  }

  codeOf(task: Task): HandlerCode<unknown> {
    return codeOf(this.program, task, () =>
      viewOf(task.state, this.program.limits.codecs),
    ) as HandlerCode<unknown>;
  }
}
