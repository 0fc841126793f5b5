import type { Tally } from '../../machines/tally.js';
import { isFinished } from '../contract/statuses.js';
import { findDeadlocks, type WaitGraph } from '../rules/deadlocks.js';
import { deadlock } from '../rules/wait-failure.js';
import type { Work } from '../rules/work.js';
import type { RunRecord } from '../store/run-record.js';
import type { Host } from './host.js';
import type { Run } from './run.js';
import { failStep } from './transitions.js';

const DELAY_MS = 500;
// A search of a huge graph is followed by a longer pause, so searching never takes most of the engine's time.
const DELAY_MS_PER_LINK = 0.05;

/** Gathers the runs that may have closed a cycle of waits, and searches from them in one batch. */
export class Deadlocks {
  readonly #suspects = new Set<string>();
  #isScheduled = false;
  #delayMs = DELAY_MS;

  constructor(private readonly host: Host) {}

  restore(): void {
    for (const { key } of this.host.store.suspects.all()) this.#suspects.add(key);
    this.#schedule(0);
  }

  /** For a run that has parked, or has lost one of its ways out. */
  suspect({ record }: Run): void {
    const { store } = this.host;
    if (!isParked(record) || this.#suspects.has(record.id) || !store.waiters.mayHaveHolders(record.id))
      return;
    this.#add(record.id);
    this.#schedule(this.#delayMs);
  }

  // Saved with the run, so that a crash before the search does not hide the deadlock.
  #add(id: string): void {
    this.#suspects.add(id);
    this.host.store.suspects.put(id, null);
  }

  #schedule(delayMs: number): void {
    if (this.#isScheduled || this.#suspects.size === 0) return;
    this.#isScheduled = true;
    this.host.alarms.at(this.host.environment.now() + delayMs, () => this.#search());
  }

  *#search(): Work {
    const { host } = this;
    const { cycles, stuck, cost } = yield* findDeadlocks(graphOf(host), this.#suspects);
    for (const id of this.#suspects) {
      host.store.suspects.delete(id);
      yield;
    }
    this.#suspects.clear();
    for (const cycle of cycles) {
      const run = host.runs.load(cycle[0] as string) as Run;
      // register() may have taken its step away during the search. It is about to be blocked.
      if (run.program)
        failStep(host, run, deadlock(cycle).at(run.record.workflow, run.record.step as string));
      yield;
    }
    // Those failures may not free the rest.
    for (const id of cycles.length > 0 ? stuck : []) {
      this.#add(id);
      yield;
    }
    this.#isScheduled = false;
    this.#delayMs = Math.max(DELAY_MS, Math.round(cost * DELAY_MS_PER_LINK));
    this.#schedule(0);
  }
}

/** A timeout is a way out, and so is whoever resumes a paused run or brings a blocked one's code back. */
function isParked({ status, context }: RunRecord): boolean {
  return status === 'waiting_for_workflows' && context.wakeAt === undefined;
}

function graphOf({ runs, store }: Host): WaitGraph {
  return {
    standingOf(id) {
      const record = runs.peek(id);
      if (record === undefined) return 'able';
      if (isFinished(record.status)) return 'finished';
      return isParked(record) ? 'parked' : 'able';
    },
    parkedRun(id) {
      const { needed, succeeded, failed, settles } = runs.require(id).context.tally as Tally;
      const { ids, missing, order } = store.dependencies.require(id);
      const absent = new Set(missing);
      const dependencies = ids.filter((dependency) => !absent.has(dependency));
      return { short: needed - succeeded - (settles ? failed : 0), order, dependencies };
    },
  };
}
