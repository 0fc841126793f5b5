import { isFinished } from '../contract/statuses.js';
import { deadlineExceeded, dueAt } from '../rules/time.js';
import type { Work } from '../rules/work.js';
import type { Host } from './host.js';
import type { Run } from './run.js';
import { failStep, send } from './transitions.js';

const BATCH_SIZE = 1000;

/** Wakes runs from the store's index of deadlines, with one timer for the nearest. */
export class Timers {
  #armedFor: number | undefined;
  #seenChanges: number | undefined;
  #cancel: (() => void) | undefined;

  constructor(private readonly host: Host) {}

  /** Call after each commit, since the index is read from disk. */
  arm(): void {
    const { store, environment, jobs } = this.host;
    if (this.#seenChanges === store.runs.timerChanges) return;
    const wakeAt = store.runs.nextTimers(1)[0]?.wakeAt;
    this.#seenChanges = store.runs.timerChanges;
    if (wakeAt === this.#armedFor) return;
    this.#cancel?.();
    this.#armedFor = wakeAt;
    if (wakeAt !== undefined) this.#cancel = environment.at(wakeAt, () => jobs.add(() => this.#fire()));
  }

  stop(): void {
    this.#cancel?.();
    this.#armedFor = undefined;
    this.#seenChanges = undefined;
  }

  *#fire(): Work {
    const { store, runs, environment, snapshots } = this.host;
    const now = environment.now();
    for (const timer of store.runs.nextTimers(BATCH_SIZE)) {
      if (timer.wakeAt > now) break;
      const run = runs.load(timer.id);
      if (run) fireIfDue(this.host, run);
      yield;
    }
    this.stop();
    // With nothing to save there is no commit to arm it.
    if (snapshots.isSettled) this.arm();
    else snapshots.hurry();
  }
}

/** Goes by the run's own record, since the index lags behind memory by a snapshot. */
export function fireIfDue(host: Host, run: Run): void {
  const { status, workflow, step, context } = run.record;
  const due = dueAt(context);
  if (!run.program || isFinished(status) || due === undefined || due > host.environment.now()) return;
  if (due === context.wakeAt) send(host, run, { type: 'timer.fired' });
  else failStep(host, run, deadlineExceeded(due).at(workflow, step as string));
}
