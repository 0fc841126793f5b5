import Denque from 'denque';
import { hasAttemptsLeft } from '../../../machines/retry.js';
import type { Tally } from '../../../machines/tally.js';
import { retryTime, type Setback } from '../../rules/attempts.js';
import { branchCode, type HandlerCode, itemCode, type Output } from '../../rules/handlers.js';
import { refusal } from '../../rules/values.js';
import type { Work } from '../../rules/work.js';
import { adopt } from '../../state/layers.js';
import { NO_LIMITS, tooLarge } from '../../state/measure.js';
import { viewsOf } from '../../state/views.js';
import type { Host } from '../host.js';
import type { Activity, Visit } from '../run.js';
import { stateOf } from '../run-state.js';
import { failStep, send, touch } from '../transitions.js';
import { countedItems, type ItemStep, readProgress } from './items.js';

type Turn = readonly [index: number, attempt: number];

/** The items of a `forEach`, or the branches of a `parallel`. */
interface Items {
  readonly concurrency: number;
  readonly branches?: readonly string[];
  codeOf(index: number): HandlerCode<Output>;
}

export function* runItems(host: Host, visit: Visit<ItemStep>): Work {
  const { run } = visit;
  const crashLoop = host.recoveries.crashLoop(run);
  if (crashLoop) throw crashLoop;
  const runner = new ItemRunner(host, visit, itemsOf(host, visit));
  const underWay = new Map(host.reach.underWay(run).map(({ role, attempt }) => [role, attempt]));
  const progress = yield* readProgress(host, run);
  progress.forEach((entry, index) => {
    const attempt = underWay.get(index);
    if (attempt !== undefined) runner.start(index, attempt);
    else if (entry === undefined) runner.enqueue(index);
    else if (entry[0] === 'retrying') runner.retryLater(index, entry[1], entry[2]);
  });
  run.activity = runner;
  runner.resume();
}

function itemsOf(host: Host, { run, program, step }: Visit<ItemStep>): Items {
  const view = viewsOf(stateOf(host, run));
  const { limits } = program;
  if (step.kind === 'forEach') {
    const items = countedItems(host, { run, program, step });
    return { concurrency: step.concurrency, codeOf: (index) => itemCode(step, items, index, view, limits) };
  }
  const branches = host.store.branches.require(run.record.id);
  const codeOf = (index: number): HandlerCode<Output> =>
    branchCode(step, branches[index] as string, view, limits);
  return { concurrency: Infinity, branches, codeOf };
}

/** Keeps a window of items running, and tells the machine as each one ends. */
class ItemRunner implements Activity {
  isOver = false;
  readonly #fresh = new Denque<number>();
  readonly #due = new Denque<Turn>();
  readonly #attempts = new Map<Activity, Turn>();
  readonly #timers = new Set<() => void>();
  #resultBytes = 0;

  constructor(
    private readonly host: Host,
    private readonly visit: Visit<ItemStep>,
    private readonly items: Items,
  ) {}

  get startedAt(): number | undefined {
    return this.#attempts.keys().next().value?.startedAt;
  }

  get isQueued(): boolean {
    return this.#attempts.size > 0 && this.startedAt === undefined;
  }

  enqueue(index: number): void {
    this.#fresh.push(index);
  }

  retryLater(index: number, attempt: number, wakeAt: number): void {
    const cancel = this.host.alarms.at(wakeAt, () => {
      this.#timers.delete(cancel);
      this.#due.push([index, attempt]);
      this.resume();
    });
    this.#timers.add(cancel);
  }

  /** Fills the window. */
  resume(): void {
    // No wider than the engine, so that a long list does not queue ahead of every other run.
    const window = Math.min(this.items.concurrency, this.host.settings.concurrency);
    while (!this.isOver && !this.visit.run.record.context.isPaused && this.#attempts.size < window) {
      const [index, attempt] = this.#due.shift() ?? [this.#fresh.shift(), 1];
      if (index === undefined) return;
      this.start(index, attempt);
    }
  }

  pause(): void {
    for (const [attempt, turn] of this.#attempts) {
      attempt.pause();
      if (!attempt.isOver) continue;
      this.#attempts.delete(attempt);
      this.#due.push(turn);
    }
  }

  stop(reason: string): void {
    this.isOver = true;
    for (const cancel of this.#timers) cancel();
    for (const attempt of this.#attempts.keys()) attempt.stop(reason);
  }

  start(index: number, number: number): void {
    const { run, step } = this.visit;
    const ended = (record: () => void): void => {
      this.#attempts.delete(attempt);
      run.record.recoveries = 0;
      record();
      this.resume();
    };
    const attempt: Activity = this.host.reach.beginAttempt(run, {
      step: step.name,
      pass: run.record.context.pass,
      role: index,
      attempt: number,
      options: step,
      state: stateOf(this.host, run),
      branch: this.items.branches?.[index],
      code: this.items.codeOf(index),
      succeeded: (output) => ended(() => this.#succeeded(index, output)),
      failed: (setback) => ended(() => this.#failed(index, number, setback)),
    });
    this.#attempts.set(attempt, [index, number]);
  }

  #succeeded(index: number, { output, sizeBytes }: Output): void {
    const { host } = this;
    const { run } = this.visit;
    const { id, context } = run.record;
    host.store.items.put(id, ['succeeded', output, (context.tally as Tally).succeeded], index);
    if (this.#fits(sizeBytes)) send(host, run, { type: 'item.succeeded' });
  }

  /** Fails the step as soon as its result is too large, since gathering all of it could exhaust memory. */
  #fits(sizeBytes: number): boolean {
    const { run, program, step } = this.visit;
    this.#resultBytes += sizeBytes;
    if (this.#resultBytes <= program.limits.maxStateBytes) return true;
    failStep(
      this.host,
      run,
      refusal('the result', tooLarge(program.limits)).at(run.record.workflow, step.name),
    );
    return false;
  }

  #failed(index: number, attempt: number, setback: Setback): void {
    const { host } = this;
    const { run, step } = this.visit;
    const { id, workflow, context } = run.record;
    const branch = this.items.branches?.[index];
    const error = {
      ...setback.failure.at(workflow, step.name),
      ...(branch === undefined ? { index } : { branch }),
    };
    host.events.record(run, 'attemptFailed', { attempt, error });
    if (setback.isRetryable && hasAttemptsLeft(step.retry, attempt)) {
      const wakeAt = retryTime(setback, step.retry, attempt, host.environment);
      host.store.items.put(id, ['retrying', attempt + 1, wakeAt], index);
      touch(host, run);
      this.retryLater(index, attempt + 1, wakeAt);
      return;
    }
    host.store.items.put(id, ['failed', error, (context.tally as Tally).failed], index);
    send(host, run, { type: 'item.failed' });
    // A failure that does not decide the step is part of its result.
    if (!this.isOver) this.#fits(adopt(error, NO_LIMITS).sizeBytes);
  }
}
