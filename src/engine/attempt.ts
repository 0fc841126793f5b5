import type { ThrownError } from '../contract/errors.js';
import { type Ending, Invocation } from '../rules/invocation.js';
import { describeThrown } from '../rules/thrown.js';
import type { Host } from './host.js';
import type { HandlerCall } from './reach.js';
import type { Activity, Run } from './run.js';
import type { SlotUser } from './slots.js';

const CLOSING = 'The engine is closing.';

/** Runs a handler in this process: after what led to it is on disk, and within a slot. */
export class Attempt<Value> extends Invocation<Value> implements Activity, SlotUser {
  isOver = false;

  constructor(
    private readonly host: Host,
    private readonly run: Run,
    private readonly call: HandlerCall<Value>,
  ) {
    super(run.record, call, host.alarms);
  }

  get queue(): string | undefined {
    return this.call.options.queue;
  }

  get isQueued(): boolean {
    return this.startedAt === undefined;
  }

  get priority(): number {
    return this.run.record.priority;
  }

  begin(): this {
    const { settings, snapshots, slots } = this.host;
    const { isStored, wasInterrupted, record } = this.run;
    // An undo never runs ahead of the disk: a crash could otherwise bring back the run that it undid.
    const mayRunAhead = settings.durability === 'periodic' && record.status !== 'compensating';
    if (mayRunAhead && isStored && !wasInterrupted) slots.request(this);
    else snapshots.whenSaved(() => slots.request(this));
    return this;
  }

  granted(): void {
    this.host.recoveries.clear(this.run, () => this.#start());
  }

  // The slot comes back at once, or a handler that ignores its signal could hold it for ever.
  stop(reason: string): void {
    if (this.isOver) return;
    this.isOver = true;
    this.host.slots.giveBack(this);
    this.drop(reason);
    this.call.stopped?.(reason);
  }

  pause(): void {
    if (this.isQueued) this.stop('The run was paused.');
  }

  protected override threw(thrown: unknown): void {
    // A handler whose own engine call was refused by close() has been interrupted, and has not failed.
    const wasRefused = this.host.slots.isClosed && isDueToClose(describeThrown(thrown));
    if (wasRefused && !this.hasEnded) this.stop(CLOSING);
    else super.threw(thrown);
  }

  protected ended(ending: Ending<Value>): void {
    this.host.jobs.add(() => {
      if (this.isOver) return;
      this.isOver = true;
      report(this.call, ending);
    });
    this.host.slots.giveBack(this);
  }

  #start(): void {
    const { slots } = this.host;
    if (slots.isClosed) this.stop(CLOSING);
    if (this.isOver) return;
    slots.started(this);
    this.invoke(this.call.code, this.call.options.attemptTimeoutMs);
  }
}

function isDueToClose({ name, code, cause }: ThrownError): boolean {
  return (
    (name === 'WaitstateError' && code === 'engine_closed') || (cause !== undefined && isDueToClose(cause))
  );
}

export function report<Value>(call: HandlerCall<Value>, ending: Ending<Value>): void {
  if ('value' in ending) call.succeeded(ending.value);
  else call.failed(ending.setback);
}
