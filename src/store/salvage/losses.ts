import { isFinished } from '../../contract/statuses.js';
import { quote } from '../../contract/text.js';
import { stepChildPrefix } from '../../rules/identity.js';
import { openCallsOf, ownedRows } from '../audit/owned-rows.js';
import { countProblems } from '../audit/runs.js';
import { allRuns } from '../audit/scan.js';
import { isListed, listedRuns } from '../audit/statuses.js';
import { successor } from '../keys.js';
import { outcomePageKey } from '../outcome-pages.js';
import { Rows } from '../rows.js';
import type { RunRecord } from '../run-record.js';
import { Table } from '../table.js';
import type { Source } from './copy.js';
import { BAD_OUTCOMES, BAD_RECORDS } from './extract.js';
import type { Finding, Findings } from './findings.js';

const MARKS_PER_COMMIT = 10_000;

type LostRun = Pick<Finding, 'workflow' | 'status'> & { readonly id: string };

export const isTimelinePage = (key: string): boolean => /^part\/.*\0timeline\/\d+$/su.test(key);

/** Decides which runs cannot be copied. It marks them in the scratch store, as there may be millions. */
export class Losses {
  readonly #rows: Rows;
  readonly #marks: Table<null>;

  constructor(
    private readonly source: Source,
    private readonly findings: Findings,
    /** It was in an earlier format, which has a row for each outcome. */
    private readonly wasOld: boolean,
  ) {
    this.#rows = new Rows(source.database);
    this.#marks = new Table(this.#rows, '~lost');
  }

  has(id: string): boolean {
    return this.#marks.has(id);
  }

  /** For an id with no record: whether it may have had one. */
  mayInclude(id: string): boolean {
    const { gaps, isListIncomplete } = this.source.damage;
    return this.has(id) || (isListIncomplete && gaps.touches(`run/${id}`));
  }

  async find(): Promise<void> {
    const starting: RunRecord[] = [];
    for (const [run, reason] of this.#candidates(starting)) {
      this.#add(run, reason);
      if (this.#rows.pending.rows >= MARKS_PER_COMMIT) await this.#rows.commit();
    }
    await this.#rows.commit();
    // A fan-out takes the first child that it lacks for the place to go on from, and would start the rest again.
    for (let hasGrown = true; hasGrown; await this.#rows.commit()) {
      const broken = starting.filter(
        (run) => !this.has(run.id) && this.#hasRowUnder(`~lost/${stepChildPrefix(run)}-`),
      );
      for (const run of broken) this.#add(run, 'it was still starting its children, and one of them is lost');
      hasGrown = broken.length > 0;
    }
  }

  /** The census may know of runs whose every other trace is gone. */
  reportUnnamed(copiedRuns: number): void {
    const counted = this.source.store.census.groups().reduce((sum, { count }) => sum + count, 0);
    const unnamed = counted - copiedRuns - this.findings.summary.counts.lost;
    if (unnamed > 0) this.findings.damage(`Runs that are lost along with their ids: ${unnamed}.`);
  }

  *#candidates(starting: RunRecord[]): Generator<[LostRun, reason: string], void> {
    const { database, damage } = this.source;
    for (const run of allRuns(database)) {
      const [fault] = this.#faultsOf(run);
      if (fault !== undefined) yield [run, `it ${fault}`];
      else if (isStarting(run) && this.#hasRowUnder(`run/${stepChildPrefix(run)}-`)) starting.push(run);
    }
    for (const [key, { id }] of listedRuns(database)) {
      if (database.get(`run/${id}`) !== undefined) continue;
      const [, status, workflow] = /^status\/(\w+)[^/]*\/(.*)\0/su.exec(key) ?? [];
      yield [{ id, workflow, status }, 'its record is damaged or gone'];
    }
    // The index comes first, since in a damaged record it may be the id that has changed.
    for (const id of damage.isListIncomplete ? new Table(this.#rows, BAD_RECORDS.slice(0, -1)).keys() : [])
      if (database.get(`run/${id}`) === undefined) yield [{ id }, 'its record is damaged'];
  }

  *#faultsOf(run: RunRecord): Generator<string, void> {
    const { database, store, damage } = this.source;
    const has = (key: string): boolean => database.get(key) !== undefined;
    if (damage.gaps.touches(`run/${run.id}`) && !isListed(database, run))
      yield 'was found on a stray page, and may be out of date';
    for (const { key, purpose } of ownedRows(store, run))
      if (purpose && key.startsWith('part/') && !isTimelinePage(key) && !has(key)) yield `lacks ${purpose}`;
    if (run.inherited !== undefined && !this.#hasRowAt(`inherited/${run.inherited}`))
      yield 'lacks the state it shares with its siblings';
    for (let index = 0; index < run.context.undos; index++)
      for (const number of store.undos.get(run.id, index)?.chunks ?? [])
        if (!has(`part/${run.id}\0bulk${number === 0 ? '' : `/${number}`}`))
          yield 'lacks the state that an undo needs';
    // A lost idempotency key is only left out, even if it was the run's last.
    yield* countProblems(store, { ...run, hasReceipts: false });
    if (this.#lacksOutcome(run)) yield 'lacks the outcome of a call, which its script would make again';
  }

  /** Not every place has an outcome, so one is missed only where there is damage. */
  #lacksOutcome(run: RunRecord): boolean {
    const { database, store, damage } = this.source;
    const { id, status, script, context } = run;
    if (script === undefined || status === 'completed' || status === 'cancelled') return false;
    const decided = new Set(Array.from(openCallsOf(store, run), ({ decision }) => decision?.place));
    const isDamaged = (key: string): boolean =>
      damage.gaps.touches(key) || database.get(BAD_OUTCOMES + key) !== undefined;
    // An undo needs the outcomes of its own visit.
    const first = context.undos > 0 ? 0 : script.visit === undefined ? script.places : script.from;
    for (let place = first; place < script.places; place++) {
      const large = store.calls.outcomes.largeValueOf(id, place);
      if (large !== undefined && !store.values.encoded(large)) return true;
      // Its page may have been made anew, by the journal or an upgrade.
      if (decided.has(place) || store.calls.outcomes.has(id, place)) continue;
      if (isDamaged(outcomePageKey(id, place)) || (this.wasOld && isDamaged(`part/${id}\0call/${place}`)))
        return true;
    }
    return false;
  }

  #add({ id, workflow, status }: LostRun, reason: string): void {
    if (this.has(id)) return;
    this.#marks.put(id, null);
    const about = workflow === undefined ? '' : ` of workflow ${quote(workflow)}, ${status},`;
    this.findings.add({
      kind: 'lost',
      id,
      workflow,
      status,
      message: `Run ${quote(id)}${about} is lost: ${reason}.`,
    });
  }

  #hasRowUnder(prefix: string): boolean {
    return (
      this.source.database.scan({ from: prefix, to: successor(prefix), reverse: false, limit: 1 }).length > 0
    );
  }

  // Siblings come together, and the layer that they share may be large.
  #lastFound = '';

  #hasRowAt(key: string): boolean {
    if (key !== this.#lastFound && this.source.database.get(key)) this.#lastFound = key;
    return key === this.#lastFound;
  }
}

/** A failed run counts, since it may be retried. */
function isStarting({ kind, status }: RunRecord): boolean {
  return kind === 'start' && (status === 'failed' || !isFinished(status));
}
