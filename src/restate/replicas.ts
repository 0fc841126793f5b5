import { isCompensation } from '../../machines/compensation.js';
import { isFinished } from '../contract/statuses.js';
import type { Environment } from '../engine/environment.js';
import type { Notices } from '../engine/runs/notices.js';
import type { Run } from '../engine/runs/run.js';
import type { WorkingSet } from '../engine/runs/working-set.js';
import type { ListedDependencies } from '../rules/dependencies.js';
import { isWaitingFor } from '../store/awaited-runs.js';
import { indexEntryOf } from '../store/index-entry.js';
import { unpackRun } from '../store/run-packing.js';
import type { RunRecord } from '../store/run-record.js';
import type { Store } from '../store/store.js';
import type { Table } from '../store/table.js';
import { currentRow } from '../store/upgrade/records.js';
import type { Effects, Ledger } from './ledger.js';
import type { News } from './protocol.js';
import { isFinal } from './watchers.js';

/** All the runs that it watches. At a declared wait, this is the wait's own list. */
const LISTED = 'listed';
/** The lists of a script's waits that are not open yet, by call. */
const CALLS = 'calls';
const WAITING_KINDS: readonly RunRecord['kind'][] = ['wait', 'child', 'script'];

interface Parts {
  readonly store: Store;
  readonly environment: Environment;
  readonly runs: WorkingSet;
  readonly notices: Notices;
}

/**
 * A run's copies of the records of those it waits for. With them in its store, the engine's own code counts
 * the wait, routes each finish through the supervisor, and collects the results.
 */
export class Replicas {
  readonly #watching: Table<ListedDependencies>;
  readonly #unopened: Table<Map<string, ListedDependencies>>;

  constructor(
    private readonly id: string,
    private readonly parts: Parts,
    private readonly ledger: Ledger,
    private readonly effects: Effects,
  ) {
    this.#watching = parts.store.table('watching');
    this.#unopened = parts.store.table('watching');
  }

  /** Asks each dependency for its record. Gives the list, which is read only once, when all have answered. */
  fetch(run: Run, read: () => ListedDependencies, call: string | undefined): ListedDependencies | undefined {
    if (!this.#isAtSameStep(run)) this.#forget(run);
    const unopened =
      (call !== undefined && this.#unopened.get(CALLS)) || new Map<string, ListedDependencies>();
    const known = call === undefined ? this.ledger.wait && this.#watching.get(LISTED) : unopened.get(call);
    const listed = known ?? this.#watch(run, read());
    const isAnswered = this.ledger.wait?.unanswered === 0;
    if (call !== undefined && isAnswered === (known !== undefined)) {
      if (isAnswered) unopened.delete(call);
      else unopened.set(call, listed);
      if (unopened.size > 0) this.#unopened.put(CALLS, unopened);
      else this.#unopened.delete(CALLS);
    }
    if (!isAnswered) return undefined;
    this.#orderByTime(run.record, listed.ids);
    return listed;
  }

  take({ from, wait: token, replica, isReply, isReopened }: News): void {
    const { store, environment, runs, notices } = this.parts;
    const { wait } = this.ledger;
    if (wait?.token !== token) return;
    if (isReply) wait.unanswered--;
    if (isReopened)
      this.effects.messages.push({
        to: [from],
        message: { type: 'watch', waiter: this.id, wait: token, isAgain: true },
      });
    const before = runs.peek(from);
    if (replica === undefined || (isFinal(before) && !isReopened)) return;

    const inherited = replica.inherited && `${from}\0copy`;
    if (inherited && replica.inherited) store.inherited.put(inherited, replica.inherited, 1);
    const finishOrder = before?.finishOrder ?? 0;
    const record = {
      ...unpackRun(from, currentRow(from, replica.fields)),
      sequence: Number.MAX_SAFE_INTEGER,
      inherited,
      finishOrder,
    };
    // A failed run may have been retried, and have finished again, since the last news of it.
    const hadFailed = before?.status === 'failed';
    if (!isReply && !(hadFailed && record.status === 'failed')) {
      // As of when it happened, so that slow news does not lose to a timeout that has yet to fire.
      const at = Math.min(record.updatedAt, environment.now());
      if (before && isFinished(before.status))
        notices.announce(before, before.status === 'completed' ? 'reopened' : 'retried', at);
      if (isFinished(record.status)) notices.announce(record, record.status, at);
      else record.finishOrder = 0;
    }
    this.#put(record);
  }

  /** Once the run has left the wait that they were for, or its script has no such wait left. A retry asks again. */
  forgetIfOver(run: Run): void {
    if (this.ledger.wait === undefined) return;
    const { kind, script } = run.record;
    const isNeeded =
      kind !== 'script' || script?.awaitedRuns !== 0 || this.#unopened.get(CALLS) !== undefined;
    if (!isNeeded || !this.#isAtSameStep(run)) this.#forget(run);
  }

  #isAtSameStep({ record }: Run): boolean {
    const { wait } = this.ledger;
    // What it heard before it cancelled a child does not say whether that has completed.
    const canWait = wait?.isUndoing ? isCompensation(record.kind) : WAITING_KINDS.includes(record.kind);
    return canWait && !isFinished(record.status) && wait?.visit === record.transitions;
  }

  /** The waits of a script share their copies, and one token. */
  #watch({ record }: Run, listed: ListedDependencies): ListedDependencies {
    const { ledger, effects } = this;
    const watched = new Set(ledger.wait && this.#watching.get(LISTED)?.ids);
    ledger.wait ??= {
      token: ++ledger.tokens,
      visit: record.transitions,
      isUndoing: isCompensation(record.kind),
      unanswered: 0,
    };
    const { token } = ledger.wait;
    const others = this.#others(listed.ids).filter((id) => !watched.has(id));
    // A child that is about to be started is asked in the same message.
    const to = others.filter((id) => {
      const children = effects.fanOuts.findLast((fanOut) => fanOut.children.has(id))?.children;
      const child = children?.get(id);
      if (child) children?.set(id, { ...child, wait: token });
      return child === undefined;
    });
    effects.messages.push({ to, message: { type: 'watch', waiter: this.id, wait: token } });
    ledger.wait.unanswered += others.length;
    this.#watching.put(LISTED, watched.size === 0 ? listed : { ...listed, ids: [...watched, ...others] });
    return listed;
  }

  #forget({ record }: Run): void {
    if (this.ledger.wait === undefined) return;
    const { store, runs } = this.parts;
    const to: string[] = [];
    for (const id of this.#others((this.#watching.get(LISTED) as ListedDependencies).ids)) {
      const replica = runs.peek(id);
      if (!isFinal(replica)) to.push(id);
      if (replica?.inherited !== undefined) store.inherited.addHeirs(replica.inherited, -1);
      if (replica) store.runs.delete(replica);
      store.waits.dependents.remove(id, record);
    }
    this.effects.messages.push({ to, message: { type: 'unwatch', waiter: this.id } });
    this.#watching.delete(LISTED);
    this.#unopened.delete(CALLS);
    this.ledger.wait = undefined;
  }

  // Answers come in any order, and the clocks of the workers are the best there is to say who finished first.
  #orderByTime(waiter: RunRecord, ids: readonly string[]): void {
    const { store, runs } = this.parts;
    // Another wait of the script goes by the order that it has given its own.
    const finished = this.#others(ids)
      .filter((id) => !isWaitingFor(store, waiter, id))
      .flatMap((id) => runs.peek(id) ?? [])
      .filter(({ status }) => isFinished(status))
      .sort((a, b) => a.updatedAt - b.updatedAt);
    for (const record of finished) this.#put({ ...record, finishOrder: ++store.head.order });
  }

  #others(ids: readonly string[]): string[] {
    return ids.filter((id) => id !== this.id);
  }

  #put(record: RunRecord): void {
    this.parts.store.runs.put(record, indexEntryOf(record));
  }
}
