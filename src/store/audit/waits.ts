import type { Tally } from '../../../machines/tally.js';
import { isFinished } from '../../contract/statuses.js';
import { quote } from '../../contract/text.js';
import { findDeadlocks, isParked, type ParkedRun } from '../../rules/deadlocks.js';
import { type Dependencies, linkedDependencies } from '../../rules/dependencies.js';
import { isWaiting } from '../../rules/script/calls.js';
import { dueAt } from '../../rules/time.js';
import { drain } from '../../rules/work.js';
import type { Database } from '../database.js';
import type { RunRecord } from '../run-record.js';
import type { Store } from '../store.js';
import { hasCounted, openCallsOf } from './owned-rows.js';
import { compareCounts } from './runs.js';
import { type Audit, rowsUnder } from './scan.js';

type Problems<Result = void> = Generator<string, Result>;

/** A declared wait for runs, or a script's. */
interface Wait {
  /** Names its dependencies in a message. */
  readonly what: string;
  readonly dependencies: Dependencies;
  /** Undefined unless it is keeping count. */
  readonly tally: Tally | undefined;
  readonly dueAt: number | undefined;
}

/** Each wait agrees with the runs it waits for, and no deadlock has escaped the search for them. */
export class WaitAudit implements Audit {
  /** While outcomes are on their way to waiters, a tally may rightly lag. */
  readonly #isDelivering: boolean;
  /** Those that cannot go on before a run that is parked too. `dependencies` holds only such runs, or a script's waits. */
  readonly #parked = new Map<string, ParkedRun>();

  constructor(
    database: Database,
    private readonly store: Store,
  ) {
    this.#isDelivering = !rowsUnder(database, 'notice/').next().done;
  }

  *add(run: RunRecord): Problems {
    if (run.status === 'completed' || run.status === 'cancelled') return;
    yield* this.#addCalls(run);
    const dependencies = run.openWait === undefined ? undefined : this.store.waits.get(run, run.openWait);
    if (dependencies === undefined || !hasCounted(run)) return;
    const tally = run.phase === 'waiting' && run.status !== 'blocked' ? run.context.tally : undefined;
    const stuck = yield* this.#check({
      what: 'dependencies',
      dependencies,
      tally,
      dueAt: dueAt(run.context),
    });
    if (stuck && isParked(run)) this.#parked.set(run.id, stuck);
  }

  *end(): Problems {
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

  /** A script goes on when any of its waits does, so each is a node of its own. */
  *#addCalls(run: RunRecord): Problems {
    const { id, kind, status, script, context } = run;
    // A retry is about to close the waits that it had when it failed.
    const isListening = kind === 'script' && !isFinished(status) && status !== 'blocked' && !script?.blamed;
    const nodes = new Map<string, ParkedRun>();
    let hasWayOut = false;
    let order = 0;
    for (const call of openCallsOf(this.store, run)) {
      const dependencies = call.runs?.tally && this.store.waits.get(run, call.runs.number);
      if (dependencies === undefined) continue;
      const stuck = yield* this.#check({
        what: `dependencies in call ${quote(call.name)}`,
        dependencies,
        tally: isListening && !call.decision ? call.runs?.tally : undefined,
        dueAt: dueAt({ ...context, wakeAt: call.endsAt }),
      });
      if (!isWaiting(call)) continue;
      order = dependencies.order;
      // Its run, not the call, is to be the start of a cycle.
      if (stuck) nodes.set(`${id}\0${call.number}`, { ...stuck, order: -1 });
      else hasWayOut = true;
    }
    if (hasWayOut || nodes.size === 0 || !isParked(run)) return;
    this.#parked.set(id, { short: 1, order, dependencies: [...nodes.keys()] });
    for (const [node, wait] of nodes) this.#parked.set(node, wait);
  }

  /** Gives what it lacks, if only parked runs can meet it. */
  *#check({ what, dependencies, tally, dueAt = Infinity }: Wait): Problems<ParkedRun | undefined> {
    const { order } = dependencies;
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

    if (!tally || this.#isDelivering) return undefined;
    // It does not count what happened after its time was up, and its timer is about to move it on.
    // A cycle behind it is not searched again until it fails.
    if (lastChange > dueAt) return { short: 1, order, dependencies: [] };
    yield* compareCounts(what, tally, actual);
    const short = tally.needed - actual.succeeded - (tally.settles ? actual.failed : 0) - able;
    return short > 0 ? { short, order, dependencies: parked } : undefined;
  }
}
