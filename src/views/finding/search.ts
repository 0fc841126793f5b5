import { type Filter, overlaps } from '../../rules/filter.js';
import { isRunDamage } from '../../rules/refusals.js';
import type { Relative } from '../../store/relation.js';
import type { RunRecord } from '../../store/run-record.js';
import { finishTimeOf } from '../../store/search-index.js';
import type { Store } from '../../store/store.js';
import { WaitTypes } from '../wait-types.js';
import { indexesFor } from './indexes.js';

// A few milliseconds of work.
const LOOKS_PER_STEP = 1024;

/** With no record, its rows cannot be read, and it may or may not match. */
export interface Found extends Relative {
  readonly record: RunRecord | undefined;
}

/** Finds the runs that match a filter, newest first, in steps between which the store may change. */
export class Search {
  /** Every run from this sequence number on has been looked at. */
  before: number;
  /** For `dependencyOf`: the ids, those whose sequence numbers have yet to be read, and those read so far. */
  #dependencies: { ids: ReadonlySet<string>; unread: string[]; read: Relative[] } | undefined;
  readonly #idPart: string | undefined;

  constructor(
    private readonly filter: Filter,
    before: number = Number.MAX_SAFE_INTEGER,
  ) {
    this.before = before;
    this.#idPart = filter.idContains && foldCase(filter.idContains);
  }

  get isDone(): boolean {
    return this.before <= 1;
  }

  /** `store` must not change during a step. */
  *step(store: Store, waitTypes = new WaitTypes(store)): Generator<Found, void> {
    if (!this.#readDependencies(store)) return;
    const { cursors, vouch } = indexesFor(store, this.filter, waitTypes, this.#dependencies?.read);
    for (let looks = 0; looks < LOOKS_PER_STEP && !this.isDone; looks++) {
      const sequence = this.before - 1;
      let id: string | undefined;
      // Each index leaps over the runs that it lacks, until all stand on the same one.
      const isInAll = cursors.every((cursor) => {
        const position = cursor(sequence);
        id ??= position.id;
        this.before = position.sequence + 1;
        return position.sequence === sequence;
      });
      if (!isInAll) continue;
      this.before = sequence;
      const found = this.look(store, { id: id as string, sequence }, waitTypes, vouch);
      if (found) yield found;
    }
  }

  /** Undefined unless the run matches, or is damaged. Call it no earlier than the first step. */
  look(store: Store, { id, sequence }: Relative, waitTypes: WaitTypes, mustExist = false): Found | undefined {
    if (this.#idPart && !foldCase(id).includes(this.#idPart)) return undefined;
    if (this.#dependencies?.ids.has(id) === false) return undefined;
    try {
      const record = mustExist ? store.runs.require(id) : store.runs.get(id);
      // A pruned run's links outlast its record, and its id may be in use again.
      const isMatch = record?.sequence === sequence && matches(store, this.filter, record, waitTypes);
      return isMatch ? { id, sequence, record } : undefined;
    } catch (error) {
      if (!isRunDamage(error)) throw error;
      return { id, sequence, record: undefined };
    }
  }

  /** A wait lists ids in any order, so all must be read before the newest is known. False if there are more. */
  #readDependencies(store: Store): boolean {
    const { dependencyOf } = this.filter;
    if (dependencyOf === undefined) return true;
    if (this.#dependencies === undefined) {
      const waiter = store.runs.get(dependencyOf);
      const ids = new Set(waiter && store.waits.dependenciesOf(waiter));
      this.#dependencies = { ids, unread: [...ids], read: [] };
    }
    const { unread, read } = this.#dependencies;
    if (unread.length === 0) return true;
    for (const id of unread.splice(-LOOKS_PER_STEP)) {
      try {
        const record = store.runs.get(id);
        if (record) read.push({ id, sequence: record.sequence });
      } catch (error) {
        if (!isRunDamage(error)) throw error;
        // Its place in the order is lost with its record, so it gets one ahead of all others.
        read.push({ id, sequence: store.head.sequence + read.length + 1 });
      }
    }
    if (unread.length === 0) read.sort((a, b) => b.sequence - a.sequence);
    return unread.length === 0;
  }
}

// Upper case, since the lower case of a Greek sigma depends on what follows it.
const foldCase = (text: string): string => text.toLowerCase().toUpperCase();

function matches(store: Store, filter: Filter, run: RunRecord, waitTypes: WaitTypes): boolean {
  const {
    status,
    workflow = run.workflow,
    parentId = run.parentId,
    tags,
    errorCode,
    dependsOn,
    waitType,
  } = filter;
  const finishedAt = finishTimeOf(run);
  const finish = finishedAt === undefined ? [] : [finishedAt, finishedAt];
  return (
    workflow === run.workflow &&
    parentId === run.parentId &&
    (!status || status.includes(run.status)) &&
    (!errorCode || errorCode.includes(run.error?.code as string)) &&
    overlaps(filter, [run.createdAt, run.createdAt, ...finish]) &&
    (!tags || Object.entries(tags).every(([key, value]) => run.tags?.[key] === value)) &&
    (dependsOn === undefined || store.waits.dependents.has(dependsOn, run)) &&
    (!waitType || [...waitTypes.of(run)].some((type) => type && waitType.includes(type)))
  );
}
