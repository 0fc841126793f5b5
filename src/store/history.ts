import type { Work } from '../rules/work.js';
import { youngList } from '../rules/young.js';
import { appended, withLast } from './lists.js';
import { Part } from './parts.js';
import { PastValues } from './past-values.js';
import type { Rows } from './rows.js';
import type { RunRecord } from './run-record.js';
import type { StoredVisit } from './visit.js';
import { visitWith } from './visit.js';

const PAGE_VISITS = 32;

/** Each run's visits, oldest first: the newest in its record, the rest in pages. Each holds what it takes to revert it. */
export class History {
  readonly values: PastValues;
  readonly #pages: Part<readonly StoredVisit[]>;

  constructor(rows: Rows) {
    this.values = new PastValues(rows);
    this.#pages = new Part(rows, 'history');
  }

  of(run: RunRecord): readonly StoredVisit[] {
    if (run.historyPages === 0) return run.visits;
    const pages = Array.from({ length: run.historyPages }, (_, page) => this.#pages.require(run.id, page));
    return [...pages.flat(), ...run.visits];
  }

  /** Undefined if the run is in no step, or if its history began within that step. */
  current({ visits }: RunRecord): StoredVisit | undefined {
    const last = visits[visits.length - 1];
    return last?.[3] === undefined ? last : undefined;
  }

  /** The step's earlier visit makes way, so that a loop does not pile them up. */
  begin(run: RunRecord, step: string, tick: number, now: number): void {
    if (run.context.pass > 0) this.#forget(run, step);
    const isFull = run.visits.length >= PAGE_VISITS;
    if (isFull) this.#pages.put(run.id, run.visits, run.historyPages++);
    const { startedChildren } = run;
    const visit: StoredVisit = youngList(step, tick - run.sequence, now - run.createdAt);
    run.visits = appended(
      isFull ? [] : run.visits,
      startedChildren > 0 ? visitWith(visit, 7, { startedChildren }) : visit,
    );
  }

  /** For the last visit. */
  amend(run: RunRecord, visit: StoredVisit): void {
    run.visits = withLast(run.visits, visit);
  }

  end(run: RunRecord, attempts: number, now: number): void {
    const visit = this.current(run);
    if (visit === undefined) return;
    const durationMs = Math.max(0, now - run.createdAt - visit[2]);
    this.amend(
      run,
      visit.length > 6
        ? [visit[0], visit[1], visit[2], durationMs, attempts, visit[5], visit[6], visit[7]]
        : youngList(visit[0], visit[1], visit[2], durationMs, attempts, visit[5]),
    );
  }

  /** For a retry, which goes on with the visit that failed. */
  resume(run: RunRecord, step: string): void {
    const last = run.visits.at(-1);
    if (last?.[0] === step) this.amend(run, visitWith(last, 3, undefined));
  }

  /** Drops the visit at that index and all after it. `change` may amend the last that is left. */
  cut(run: RunRecord, index: number, change?: (last: StoredVisit) => StoredVisit): void {
    const visits = [...this.of(run)];
    for (const visit of visits.splice(index)) this.#deleteValues(run, visit);
    const last = visits.at(-1);
    if (last && change) visits[visits.length - 1] = change(last);
    this.#save(run, visits);
  }

  /** Safe to begin again, since each page goes after its values. */
  *delete(run: RunRecord): Work {
    for (let page = 0; page <= run.historyPages; page++) {
      const visits = page === run.historyPages ? run.visits : this.#pages.get(run.id, page);
      for (const visit of run.pastCount > 0 ? (visits ?? []) : []) yield this.#deleteValues(run, visit);
      if (page < run.historyPages) this.#pages.delete(run.id, page);
    }
  }

  #forget(run: RunRecord, step: string): void {
    const isRecent = run.historyPages === 0 || run.visits.some(([name], index) => name === step && index > 0);
    const visits = [...(isRecent ? run.visits : this.of(run))];
    const index = visits.findLastIndex(([name]) => name === step);
    if (index < 0) return;
    const [gone] = visits.splice(index, 1) as [StoredVisit];
    const before = visits[index - 1];
    if (before)
      visits[index - 1] = visitWith(before, 6, this.values.join(run, before[6], [gone[5], gone[6]]));
    else this.#deleteValues(run, gone);
    if (isRecent) run.visits = visits;
    else this.#save(run, visits);
  }

  #save(run: RunRecord, visits: StoredVisit[]): void {
    const pageCount = Math.max(0, Math.ceil(visits.length / PAGE_VISITS) - 1);
    for (let page = 0; page < Math.max(pageCount, run.historyPages); page++) {
      const slice = visits.slice(page * PAGE_VISITS, (page + 1) * PAGE_VISITS);
      if (page >= pageCount) this.#pages.delete(run.id, page);
      else if (!this.#pages.holds(run.id, slice, page)) this.#pages.put(run.id, slice, page);
    }
    run.historyPages = pageCount;
    run.visits = visits.slice(pageCount * PAGE_VISITS);
  }

  #deleteValues(run: RunRecord, visit: StoredVisit): void {
    this.values.delete(run, visit[5]);
    this.values.delete(run, visit[6]);
  }
}
