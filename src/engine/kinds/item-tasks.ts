import Denque from 'denque';
import TinyQueue from 'tinyqueue';
import { hasAttemptsLeft } from '../../../machines/retry.js';
import { counting, isDecided, type Tally } from '../../../machines/tally.js';
import type { ForEachStep, ParallelStep } from '../../definition/definition.js';
import { retryTime, type Setback } from '../../rules/attempts.js';
import { isRefusedClone } from '../../rules/failure.js';
import { codeOf, type HandlerCode, type Output, type Task } from '../../rules/handlers.js';
import type { HandlerIdentity } from '../../rules/identity.js';
import type { ItemProgress, ItemWindow } from '../../rules/items.js';
import { readQueueKey } from '../../rules/reading.js';
import { refusal } from '../../rules/values.js';
import type { Work } from '../../rules/work.js';
import type { Layer } from '../../state/layers.js';
import { sizeOf, tooLarge } from '../../state/measure.js';
import type { State } from '../../state/state.js';
import { viewsOf } from '../../state/views.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Deed } from '../../store/undos.js';
import type { Commits } from '../runs/commits.js';
import type { Run, Visit } from '../runs/run.js';
import type { TaskSource } from '../tasks/task.js';
import type { StepParts } from './step.js';

export type ItemStep = ForEachStep | ParallelStep;

export interface ItemParts extends StepParts {
  readonly store: Store;
  readonly commits: Commits;
}

interface Retry {
  readonly index: number;
  readonly attempt: number;
  readonly wakeAt: number;
}

type ReadyItem = Omit<Retry, 'wakeAt'>;

/** Only the items before this index can have a row. */
export function begunCount({ itemCount, items }: RunRecord): number {
  return itemCount - (items?.unbegun ?? 0);
}

/** For an item that has begun: it has neither ended, nor is it between attempts. */
function isUnderWay(progress: ItemProgress | undefined, now: number): boolean {
  return progress === undefined || (progress[0] === 'retrying' && progress[2] <= now);
}

/** For a step with an undo that is over: follows the items that have begun and not ended. */
export function leaveItems(
  { store, environment, stragglers }: ItemParts,
  run: Run,
  branches: readonly string[] | undefined,
): void {
  const { record } = run;
  const running = new Set(stragglers.followAll(run).map(({ role }) => role));
  const source = run.tasks[0] as ItemTasks | undefined;
  for (let index = record.items?.ended ?? 0; index < begunCount(record); index++) {
    if (running.has(index) || !(source?.mayHaveActed(index) ?? record.mayHaveActed)) continue;
    if (isUnderWay(store.items.get(record.id, index), environment.now()))
      stragglers.follow(run, { piece: { index, branch: branches?.[index] } }, undefined);
  }
}

/** The items of a `forEach`, or the branches of a `parallel`. It tells the machine as each one ends. */
export class ItemTasks implements TaskSource {
  readonly queue: string | undefined;
  readonly key: string | undefined;
  readonly concurrency: number;
  readonly isCompensable: boolean;
  readonly #state: Layer;
  readonly #view: () => State;
  #plainView: (() => State) | undefined;
  readonly #mayHaveStandIns = new WeakSet<Task>();
  readonly #alias: string | undefined;
  readonly #window: ItemWindow;
  /** The indexes that have begun and not ended. Each is running, in `#again`, or in `#retries`. */
  readonly #open = new Set<number>();
  /** Those among them, of a step with an undo, whose present attempt a crash or a close may have cut short. */
  readonly #lost = new Set<number>();
  readonly #again = new Denque<ReadyItem>();
  readonly #retries = new TinyQueue<Retry>([], (a, b) => a.wakeAt - b.wakeAt || a.index - b.index);

  constructor(
    private readonly parts: ItemParts,
    private readonly visit: Visit<ItemStep>,
    private readonly branches: readonly string[] | undefined,
  ) {
    const { run, step } = visit;
    this.#state = parts.states.of(run);
    this.#view = viewsOf(this.#state, visit.program.limits.codecs, run.record.itemCount);
    this.#alias = run.record.aliases?.get(step.name);
    this.queue = step.queue;
    this.isCompensable = step.compensate !== undefined;
    this.key = readQueueKey(step.queueKey, parts.states.viewOf(run));
    this.concurrency = step.kind === 'forEach' ? step.concurrency : Infinity;
    this.#window = run.record.items as ItemWindow;
  }

  get readyCount(): number {
    return this.#again.length + this.#window.unbegun;
  }

  /** Reads what has become of the items in the window. */
  *restore(underWay: readonly HandlerIdentity[]): Work {
    const { record } = this.visit.run;
    const running = new Set(underWay.map(({ role }) => role));
    // Saved with this time and no ticket, the run would lie idle until then.
    this.#window.retryAt = undefined;
    const hasLost = this.isCompensable && record.mayHaveActed;
    let unseen = this.#window.ended;
    for (let index = unseen; index < begunCount(record); index++) {
      yield;
      const progress = this.parts.store.items.get(record.id, index);
      if (hasLost && isUnderWay(progress, this.parts.environment.now())) this.#lost.add(index);
      if (progress === undefined && !running.has(index)) continue;
      for (; unseen < index; unseen++) {
        this.#open.add(unseen);
        this.#again.push({ index: unseen, attempt: 1 });
      }
      unseen++;
      if (running.has(index) || progress?.[0] === 'retrying') this.#open.add(index);
      if (!running.has(index) && progress?.[0] === 'retrying')
        this.#retries.push({ index, attempt: progress[1], wakeAt: progress[2] });
    }
    // A lost item must not count as one that has never begun.
    for (; this.#lost.has(unseen); unseen++) {
      this.#open.add(unseen);
      this.#again.push({ index: unseen, attempt: 1 });
    }
    this.#window.unbegun = record.itemCount - unseen;
    this.refresh();
  }

  take(): Task {
    const { index, attempt } = this.#again.shift() ?? this.#beginNext();
    return this.#taskOf(index, attempt);
  }

  retake({ step, pass, role, attempt }: HandlerIdentity): Task | undefined {
    const { record } = this.visit.run;
    const isOurs = step === record.step && pass === record.context.pass && this.#open.has(role as number);
    return isOurs ? this.#taskOf(role as number, attempt) : undefined;
  }

  /** Whether a crash or a close may have cut short an attempt of the item, which has not ended. */
  mayHaveActed(index: number): boolean {
    return this.#lost.has(index);
  }

  undoOf({ role, branch }: Task): Deed | undefined {
    return this.isCompensable ? { piece: { index: role as number, branch } } : undefined;
  }

  putBack({ role, attempt }: Task, hasBegun: boolean): void {
    if (hasBegun && this.isCompensable) this.#lost.add(role as number);
    this.#again.push({ index: role as number, attempt });
    // The next engine takes every item that has begun for one that may have acted.
    while (this.isCompensable && this.#isLastBegun(this.#again.peekBack())) {
      this.#open.delete((this.#again.pop() as ReadyItem).index);
      this.#window.unbegun++;
    }
  }

  refresh(): void {
    const { environment, commits } = this.parts;
    const now = environment.now();
    while ((this.#retries.peek()?.wakeAt ?? Infinity) <= now) this.#again.push(this.#retries.pop() as Retry);
    const retryAt = this.#retries.peek()?.wakeAt;
    if (retryAt === this.#window.retryAt) return;
    this.#window.retryAt = retryAt;
    commits.markDirty(this.visit.run);
    // Timers are read from the index, which a commit brings up to date.
    commits.hurry();
  }

  codeOf(task: Task): HandlerCode<unknown> {
    if (!this.#plainView) this.#mayHaveStandIns.add(task);
    return codeOf(this.visit.program, task, this.#plainView ?? this.#view) as HandlerCode<unknown>;
  }

  succeeded({ role }: Task, { output, sizeBytes }: Output): void {
    const { store } = this.parts;
    const { run } = this.visit;
    const { id, context } = run.record;
    this.#heardOf(role as number);
    store.items.put(id, ['succeeded', output, (context.tally as Tally).succeeded], role as number, sizeBytes);
    this.#close(role as number);
    if (this.#fits(sizeBytes)) this.#count('completed');
  }

  failed(task: Task, setback: Setback): void {
    const { role, attempt, branch } = task;
    const { store, environment, transitions, events } = this.parts;
    const { run, step } = this.visit;
    const { id, workflow, context } = run.record;
    const index = role as number;
    const error = {
      ...setback.failure.at(workflow, step.name),
      ...(branch === undefined ? { index } : { branch }),
    };
    this.#heardOf(index);
    if (isRefusedClone(error) && this.#mayHaveStandIns.has(task)) {
      // It may have had a stand-in, which is no fault of its own. From here on every copy is plain, whatever that costs.
      this.#plainView ??= viewsOf(this.#state, this.visit.program.limits.codecs);
      this.#again.push({ index, attempt });
      return;
    }
    events.record(run, 'attemptFailed', { attempt, error });
    this.parts.stragglers.afterSetback(run, this.undoOf(task), setback);
    if (setback.isRetryable && hasAttemptsLeft(step.retry, attempt)) {
      const wakeAt = retryTime(setback, step.retry, attempt, environment);
      store.items.put(id, ['retrying', attempt + 1, wakeAt], index);
      transitions.touch(run);
      this.#retries.push({ index, attempt: attempt + 1, wakeAt });
      this.refresh();
      return;
    }
    store.items.put(id, ['failed', error, (context.tally as Tally).failed], index, sizeOf({ error }));
    this.#close(index);
    this.#count('failed');
    // A failure that does not decide the step is part of its result.
    if (run.tasks.includes(this)) this.#fits(sizeOf(error));
  }

  /** The record keeps its mark until every lost attempt has been made again. */
  #heardOf(index: number): void {
    this.#lost.delete(index);
    this.visit.run.record.mayHaveActed = this.#lost.size > 0;
  }

  #count(outcome: 'completed' | 'failed'): void {
    const { run } = this.visit;
    const tally = this.isCompensable ? counting(run.record.context.tally as Tally, outcome) : undefined;
    if (tally && isDecided(tally)) leaveItems(this.parts, run, this.branches);
    this.parts.transitions.send(run, { type: outcome === 'completed' ? 'item.succeeded' : 'item.failed' });
  }

  #beginNext(): ReadyItem {
    const index = begunCount(this.visit.run.record);
    this.#window.unbegun--;
    this.#open.add(index);
    return { index, attempt: 1 };
  }

  /** For a task that is to be made again: whether `#beginNext` gave it last, and it has done nothing that needs undoing. */
  #isLastBegun(task: ReadyItem | undefined): boolean {
    const last = begunCount(this.visit.run.record) - 1;
    return task?.index === last && task.attempt === 1 && !this.#lost.has(last);
  }

  #close(index: number): void {
    const window = this.#window;
    const begun = begunCount(this.visit.run.record);
    this.#open.delete(index);
    while (window.ended < begun && !this.#open.has(window.ended)) window.ended++;
  }

  #taskOf(index: number, attempt: number): Task {
    const { run, step } = this.visit;
    return {
      step: step.name,
      alias: this.#alias,
      pass: run.record.context.pass,
      role: index,
      attempt,
      branch: this.branches?.[index],
      timeoutMs: step.attemptTimeoutMs,
      isAborted: false,
      state: this.#state,
    };
  }

  /** Fails the step as soon as its result is too large, since gathering all of it could exhaust memory. */
  #fits(sizeBytes: number): boolean {
    const { run, program, step } = this.visit;
    this.#window.sizeBytes += sizeBytes;
    if (this.#window.sizeBytes <= program.limits.maxStateBytes) return true;
    const failure = refusal('the result', tooLarge(program.limits));
    this.parts.transitions.failStep(run, failure.at(run.record.workflow, step.name));
    return false;
  }
}
