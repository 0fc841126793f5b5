import { isFinished } from '../contract/statuses.js';
import type { Environment } from '../engine/environment.js';
import type { Notices } from '../engine/runs/notices.js';
import type { Run } from '../engine/runs/run.js';
import type { WorkingSet } from '../engine/runs/working-set.js';
import type { ListedDependencies } from '../rules/dependencies.js';
import { unpackRun } from '../store/run-packing.js';
import type { RunRecord } from '../store/run-record.js';
import { indexEntryOf } from '../store/run-table.js';
import type { Store } from '../store/store.js';
import type { Table } from '../store/table.js';
import type { Effects, Ledger } from './ledger.js';
import type { News } from './protocol.js';
import { isFinal } from './watchers.js';

const LISTED = 'listed';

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

  constructor(
    private readonly id: string,
    private readonly parts: Parts,
    private readonly ledger: Ledger,
    private readonly effects: Effects,
  ) {
    this.#watching = parts.store.table('watching');
  }

  /** Asks each dependency for its record. Gives the list, which is read only once, when all have answered. */
  fetch(run: Run, read: () => ListedDependencies): ListedDependencies | undefined {
    this.forgetIfOver(run);
    const { ledger, effects } = this;
    if (ledger.wait === undefined) {
      const listed = read();
      const token = ++ledger.tokens;
      const others = listed.ids.filter((id) => id !== this.id);
      // A child that is about to be started is asked in the same message.
      const to = others.filter((id) => {
        const children = effects.fanOuts.find((fanOut) => fanOut.children.has(id))?.children;
        const child = children?.get(id);
        if (child) children?.set(id, { ...child, wait: token });
        return child === undefined;
      });
      effects.messages.push({ to, message: { type: 'watch', waiter: this.id, wait: token } });
      ledger.wait = { token, visit: run.record.transitions, unanswered: others.length };
      this.#watching.put(LISTED, listed);
    }
    if (ledger.wait.unanswered > 0) return undefined;
    const first = this.#watching.get(LISTED) as ListedDependencies;
    this.#orderByTime(first.ids);
    return first;
  }

  take({ from, wait: token, replica, isReply }: News): void {
    const { store, environment, runs, notices } = this.parts;
    const { wait } = this.ledger;
    if (wait?.token !== token) return;
    if (isReply) wait.unanswered--;
    const before = runs.peek(from);
    if (replica === undefined || isFinal(before)) return;

    const inherited = replica.inherited && `${from}\0copy`;
    if (inherited && replica.inherited) store.inherited.put(inherited, replica.inherited, 1);
    const finishOrder = before?.finishOrder ?? 0;
    const record = {
      ...unpackRun(from, replica.fields),
      sequence: Number.MAX_SAFE_INTEGER,
      inherited,
      finishOrder,
    };
    // A failed run may have been retried, and have finished again, since the last news of it.
    const hadFailed = before?.status === 'failed';
    if (!isReply && !(hadFailed && record.status === 'failed')) {
      // As of when it happened, so that slow news does not lose to a timeout that has yet to fire.
      const at = Math.min(record.updatedAt, environment.now());
      if (hadFailed) notices.announce(before, 'retried', at);
      if (isFinished(record.status)) notices.announce(record, record.status, at);
      else record.finishOrder = 0;
    }
    this.#put(record);
  }

  /** Once the run has left the wait that they were for. A retry asks again. */
  forgetIfOver({ record }: Run): void {
    const { wait } = this.ledger;
    const isAtWait = (record.kind === 'wait' || record.kind === 'child') && !isFinished(record.status);
    if (wait === undefined || (isAtWait && wait.visit === record.transitions)) return;
    const { store, runs } = this.parts;
    const to: string[] = [];
    for (const id of this.#others((this.#watching.get(LISTED) as ListedDependencies).ids)) {
      const replica = runs.peek(id);
      if (!isFinal(replica)) to.push(id);
      if (replica?.inherited !== undefined) store.inherited.addHeirs(replica.inherited, -1);
      if (replica) store.runs.delete(replica);
    }
    this.effects.messages.push({ to, message: { type: 'unwatch', waiter: this.id } });
    this.#watching.delete(LISTED);
    this.ledger.wait = undefined;
  }

  // Answers come in any order, and the clocks of the workers are the best there is to say who finished first.
  #orderByTime(ids: readonly string[]): void {
    const { store, runs } = this.parts;
    const finished = this.#others(ids)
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
