import { isFinished } from '../../contract/statuses.js';
import { quote } from '../../contract/text.js';
import { findDeadlocks, isParked, type ParkedRun } from '../../rules/deadlocks.js';
import { linkedDependencies } from '../../rules/dependencies.js';
import { dueAt } from '../../rules/time.js';
import { drain } from '../../rules/work.js';
import type { Database } from '../database.js';
import type { RunRecord } from '../run-record.js';
import type { Store } from '../store.js';
import { hasCounted } from './owned-rows.js';
import { compareCounts } from './runs.js';
import { type Audit, rowsUnder } from './scan.js';

/** Each wait agrees with the runs it waits for, and no deadlock has escaped the search for them. */
export class WaitAudit implements Audit {
  /** While outcomes are on their way to waiters, a tally may rightly lag. */
  readonly #isDelivering: boolean;
  /** Those that cannot go on before a run that is parked too. `dependencies` holds only such runs. */
  readonly #parked = new Map<string, ParkedRun>();

  constructor(
    database: Database,
    private readonly store: Store,
  ) {
    this.#isDelivering = !rowsUnder(database, 'notice/').next().done;
  }

  *add(run: RunRecord): Generator<string, void> {
    if (run.status === 'completed' || run.status === 'cancelled') return;
    const dependencies = this.store.dependencies.get(run.id);
    if (dependencies === undefined || !hasCounted(run)) return;
    const actual = { succeeded: 0, failed: dependencies.missing.length };
    const parked: string[] = [];
    let able = 0;
    let lastChange = 0;
    for (const id of linkedDependencies(dependencies)) {
      const record = this.store.runs.get(id);
      if (record === undefined && !dependencies.awaitsMissing)
        yield `waits for ${quote(id)}, whose record is gone`;
      if (record?.status === 'completed') actual.succeeded++;
      else if (record && isFinished(record.status)) actual.failed++;
      else if (record && isParked(record)) parked.push(id);
      else able++;
      lastChange = Math.max(lastChange, record?.updatedAt ?? 0);
    }

    const { tally } = run.context;
    if (!tally || run.phase !== 'waiting' || run.status === 'blocked' || this.#isDelivering) return;
    // It does not count what happened after its time was up, and its timer is about to move it on.
    if (lastChange > (dueAt(run.context) ?? Infinity)) {
      // A cycle behind it is not searched again until it fails.
      if (isParked(run)) this.#parked.set(run.id, { short: 1, order: dependencies.order, dependencies: [] });
      return;
    }
    yield* compareCounts('dependencies', tally, actual);
    const short = tally.needed - actual.succeeded - (tally.settles ? actual.failed : 0) - able;
    if (isParked(run) && short > 0)
      this.#parked.set(run.id, { short, order: dependencies.order, dependencies: parked });
  }

  *end(): Generator<string, void> {
    // A suspect may outlive its run, so all that can be wrong with them is that one is lacking.
    if (!this.store.suspects.all().next().done) return;
    const parked = this.#parked;
    const graph = {
      standingOf: (id: string) => (parked.has(id) ? 'parked' : 'able'),
      parkedRun: (id: string) => parked.get(id) as ParkedRun,
    };
    for (const cycle of drain(findDeadlocks(graph, parked.keys())).cycles)
      yield `Run ${quote(cycle[0] as string)} is in a deadlock, but no run is marked for the search that would end it.`;
  }
}
