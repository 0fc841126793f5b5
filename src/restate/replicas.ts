import type { Outcome } from '../../machines/supervisor.js';
import { isFinished } from '../contract/statuses.js';
import type { Host } from '../engine/host.js';
import type { Run } from '../engine/run.js';
import type { ListedDependencies } from '../rules/dependencies.js';
import { type RunRecord, unpackRun } from '../store/run-record.js';
import { filingOf } from '../store/run-table.js';
import type { Table } from '../store/table.js';
import type { Effects, Ledger } from './ledger.js';
import type { News } from './protocol.js';
import { isFinal } from './watchers.js';

const LISTED = 'listed';

/**
 * A run's copies of the records of those it waits for. With them in its store, the engine's own code counts
 * the wait, routes each finish through the supervisor, and collects the results.
 */
export class Replicas {
  readonly #watching: Table<ListedDependencies>;

  constructor(
    private readonly id: string,
    private readonly host: Host,
    private readonly ledger: Ledger,
    private readonly effects: Effects,
  ) {
    this.#watching = host.store.table('watching');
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
        const children = effects.broods.find((brood) => brood.children.has(id))?.children;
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
    const { host } = this;
    const { wait } = this.ledger;
    if (wait?.token !== token) return;
    if (isReply) wait.unanswered--;
    const before = host.runs.peek(from);
    if (replica === undefined || isFinal(before)) return;

    const inherited = replica.inherited && `${from}\0copy`;
    if (inherited && replica.inherited) host.store.inherited.put(inherited, replica.inherited, 1);
    const finishOrder = before?.finishOrder ?? 0;
    const record = {
      ...unpackRun(from, replica.fields),
      sequence: Number.MAX_SAFE_INTEGER,
      inherited,
      finishOrder,
    };
    this.#put(record);
    for (const outcome of isReply ? [] : outcomesBetween(before, record)) {
      const run = host.runs.load(from) as Run;
      host.supervisor.send({ type: 'run.changed', id: from, outcome });
      this.#put(run.record);
    }
  }

  /** Once the run has left the wait that they were for. A retry asks again. */
  forgetIfOver({ record }: Run): void {
    const { wait } = this.ledger;
    const isAtWait = (record.kind === 'wait' || record.kind === 'child') && !isFinished(record.status);
    if (wait === undefined || (isAtWait && wait.visit === record.transitions)) return;
    const { store, runs } = this.host;
    const to: string[] = [];
    for (const id of this.#others((this.#watching.get(LISTED) as ListedDependencies).ids)) {
      const replica = runs.peek(id);
      if (!isFinal(replica)) to.push(id);
      if (replica?.inherited !== undefined) store.inherited.removeHeir(replica.inherited);
      if (replica) store.runs.delete(replica);
    }
    this.effects.messages.push({ to, message: { type: 'unwatch', waiter: this.id } });
    this.#watching.delete(LISTED);
    this.ledger.wait = undefined;
  }

  // Answers come in any order, and the clocks of the workers are the best there is to say who finished first.
  #orderByTime(ids: readonly string[]): void {
    const { store, runs } = this.host;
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
    this.host.store.runs.put(record, filingOf(record));
    this.host.runs.unload(record.id);
  }
}

/** A failed run may have been retried, and have finished again, since the last news of it. */
function outcomesBetween(before: RunRecord | undefined, { status }: RunRecord): Outcome[] {
  const hadFailed = before?.status === 'failed';
  if (hadFailed && status === 'failed') return [];
  const outcomes: Outcome[] = hadFailed ? ['retried'] : [];
  return isFinished(status) ? [...outcomes, status] : outcomes;
}
