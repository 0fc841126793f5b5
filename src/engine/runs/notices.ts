import type { Outcome, Subscriptions } from '../../../machines/supervisor.js';
import type { Fault } from '../../rules/dependencies.js';
import { LeanMap } from '../../rules/lean-map.js';
import { countWhile } from '../../rules/search.js';
import { dueAt } from '../../rules/time.js';
import { awaitedIds, waitsForRuns } from '../../store/awaited-runs.js';
import type { ListedDependents } from '../../store/dependents.js';
import { MANY } from '../../store/dependents.js';
import { appended } from '../../store/lists.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Notice, Store } from '../../store/store.js';
import type { Environment } from '../environment.js';
import { counts } from './open-waits.js';
import type { Run } from './run.js';
import type { WorkingSet } from './working-set.js';

const NONE: readonly Notice[] = [];

interface Parts {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly environment: Environment;
  /** Visits each of the waiters, and then calls `delivered`. */
  wakeUp(notice: Notice, waiters: ListedDependents): void;
}

/**
 * The outcomes that some waiters have yet to hear. One that is still on its way at a commit is saved with
 * that, and deleted after its last delivery. Each waiter hears its notices in order and remembers the last, so neither a crash
 * nor two wake-ups side by side repeat one.
 */
export class Notices implements Subscriptions {
  readonly #byRun = new LeanMap<string, Notice[]>();
  /** In order. Those that have been delivered are cleared out now and then. */
  #ordered: Notice[] = [];
  #count = 0;
  /** Those up to this one are in the store. */
  #savedOrder = 0;

  readonly #watchers = new Set<(id: string, outcome: Outcome) => void>();

  constructor(private readonly parts: Parts) {}

  /** Takes up the saved ones. */
  restore(): void {
    for (const notice of this.parts.store.notices()) {
      this.#savedOrder = notice.order;
      this.#add(notice, MANY);
    }
  }

  /** Call before each commit. */
  save(): void {
    const ordered = this.#ordered;
    const first = countWhile(ordered.length, (index) => (ordered[index] as Notice).order <= this.#savedOrder);
    for (const notice of ordered.slice(first))
      if (this.#isPending(notice)) this.parts.store.addNotice(notice);
    this.#savedOrder = this.parts.store.head.order;
  }

  get hasUnsaved(): boolean {
    return this.#count > 0 && (this.#ordered.at(-1)?.order ?? 0) > this.#savedOrder;
  }

  get arePending(): boolean {
    return this.#count > 0;
  }

  isAwaited(id: string): boolean {
    return this.parts.store.waits.dependents.listOf(id).length > 0;
  }

  post(id: string, outcome: Outcome): void {
    const { record, movedAsOf, owner } = this.parts.runs.get(id) as Run;
    this.announce(record, outcome, Math.min(movedAsOf, this.parts.environment.now()), owner.dependents);
  }

  /** For a retry or a rerun, the record must still hold how it had finished. */
  announce(record: RunRecord, outcome: Outcome, at: number, waiters: ListedDependents = MANY): void {
    const { store } = this.parts;
    const { id, step, error, finishOrder } = record;
    const order = ++store.head.order;
    const isFinish = outcome !== 'retried' && outcome !== 'reopened';
    const status = record.status === 'cancelled' ? 'cancelled' : 'failed';
    const fault: Fault | undefined =
      outcome === 'retried' ? { id, status, step, error, order: finishOrder } : undefined;
    record.finishOrder = isFinish ? order : 0;
    record.finishedAsOf = isFinish ? at : undefined;
    const notice = { id, outcome, order, at, fault };
    if (this.#watchers.size > 0) for (const watcher of this.#watchers) watcher(id, outcome);
    this.#add(notice, waiters);
  }

  delivered(notice: Notice): void {
    const all = this.#of(notice.id);
    if (notice.order <= this.#savedOrder) this.parts.store.deleteNotice(notice);
    if (all.length > 1)
      this.#byRun.set(
        notice.id,
        all.filter((other) => other !== notice),
      );
    else this.#byRun.delete(notice.id);
    if (this.#ordered.at(-1) === notice) this.#ordered.pop();
    if (--this.#count < this.#ordered.length / 2) this.#ordered = this.#ordered.filter(this.#isPending);
  }

  /** Tells of each awaited run that finishes or is retried, until the function that it gives is called. */
  watch(watcher: (id: string, outcome: Outcome) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  /** Those that the waiter has yet to hear, oldest first. */
  dueTo(waiter: RunRecord): readonly Notice[] {
    if (this.#count === 0 || !waitsForRuns(waiter)) return NONE;
    const { store } = this.parts;
    const ordered = this.#ordered;
    const width = waiter.context.tally?.total ?? waiter.script?.awaitedRuns ?? 0;
    let first = ordered.length;
    while (
      first > 0 &&
      ordered.length - first <= width &&
      (ordered[first - 1] as Notice).order > waiter.seenOrder
    )
      first--;
    // Either list may be long, so this goes through the shorter.
    const isShorter = first === 0 || (ordered[first - 1] as Notice).order <= waiter.seenOrder;
    const due: Notice[] = [];
    const add = (notice: Notice): unknown =>
      isListening(waiter, notice) && counts(store, waiter, notice.id) && due.push(notice);
    if (isShorter) ordered.slice(first).filter(this.#isPending).forEach(add);
    else for (const id of awaitedIds(store, waiter)) this.#of(id).forEach(add);
    return due.length > 1 ? due.sort((a, b) => a.order - b.order) : due;
  }

  /** The failure that a waiter counted, if the run has been retried since and that notice is still on its way. */
  faultSeenBy({ seenOrder }: Pick<RunRecord, 'seenOrder'>, id: string): Fault | undefined {
    if (this.#count === 0) return undefined;
    return this.#of(id).find((notice) => endsCountedFault(notice, seenOrder))?.fault;
  }

  #of(id: string): readonly Notice[] {
    return this.#byRun.get(id) ?? NONE;
  }

  readonly #isPending = (notice: Notice): boolean => this.#of(notice.id).includes(notice);

  #add(notice: Notice, waiters: ListedDependents): void {
    this.#byRun.set(notice.id, appended(this.#of(notice.id), notice));
    this.#ordered.push(notice);
    this.#count++;
    this.parts.wakeUp(notice, waiters);
  }
}

/** What happened after a waiter's time was up does not count, even if its timer has yet to fire. */
export function isListening(waiter: RunRecord, { order, at }: Notice): boolean {
  if (!waitsForRuns(waiter) || waiter.status === 'blocked' || waiter.seenOrder >= order) return false;
  // Each of a script's waits has a time of its own.
  return at <= ((waiter.kind === 'script' ? waiter.context.deadlineAt : dueAt(waiter.context)) ?? Infinity);
}

export function endsCountedFault({ fault, order }: Notice, seenOrder: number): boolean {
  return fault !== undefined && fault.order <= seenOrder && seenOrder < order;
}
