import { isParked } from '../../rules/deadlocks.js';
import { deadlock } from '../../rules/wait-failure.js';
import type { Work } from '../../rules/work.js';
import { waitsForRuns } from '../../store/awaited-runs.js';
import type { Store } from '../../store/store.js';
import { ANY_IN_JOURNAL } from '../../store/suspects.js';
import type { Environment } from '../environment.js';
import type { Kinds } from '../kinds/kind.js';
import type { CatchUp } from '../runs/catch-up.js';
import type { Notices } from '../runs/notices.js';
import type { Run } from '../runs/run.js';
import type { Transitions } from '../runs/transitions.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';
import { searchWaits } from './wait-graph.js';

const DELAY_MS = 500;
// A search of a huge graph is followed by a longer pause, so searching never takes most of the engine's time.
const DELAY_MS_PER_LINK = 0.05;
const BATCHES_PER_SEARCH = 256;

interface Parts {
  readonly kinds: Kinds;
  readonly store: Store;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly runs: WorkingSet;
  readonly notices: Notices;
  readonly transitions: Transitions;
  readonly catchUp: CatchUp;
}

/** Marks the runs that may have closed a cycle of waits, and searches from many of them at once. */
export class Deadlocks {
  #isScheduled = false;
  /** The suspects of the search that is under way, but for those that have been marked again since. */
  #searched = new Set<string>();
  #hasMore = false;
  /** Most waits end before long, so these get their rows only from a snapshot or a search. */
  #unsaved: string[] = [];
  #delayMs = DELAY_MS;

  constructor(private readonly parts: Parts) {}

  restore(): void {
    if (!this.parts.store.suspects.keys().next().done) this.#schedule(0);
  }

  /** Gives rows to the suspects that are still waiting, and have been since that time. */
  save(since = Infinity): void {
    const { store, runs } = this.parts;
    if (this.#unsaved.length === 0) return;
    this.#unsaved = this.#unsaved.filter((id) => {
      const run = runs.get(id);
      if ((run?.suspectedAt ?? since) > since) return true;
      if (run ? run.suspectedAt !== undefined || run.wasLoaded : store.runs.mayWait(id)) this.#mark(id);
      return false;
    });
    if (this.#unsaved.length === 0) store.suspects.delete(ANY_IN_JOURNAL);
  }

  /** For a run that has parked, or has lost one of its ways out. */
  suspect(run: Run): void {
    const { record } = run;
    const isWaiting = waitsForRuns(record) && record.context.wakeAt === undefined;
    if (!isWaiting || !this.parts.notices.isAwaited(record.id)) return;
    // Saved with the run, so that a crash before the search does not hide the deadlock.
    if (this.#unsaved.push(record.id) === 1) this.parts.store.suspects.put(ANY_IN_JOURNAL, null);
    this.#searchAgain(record.id);
    run.suspectedAt ??= this.parts.environment.elapsed();
    this.#schedule(this.#delayMs);
  }

  #mark(id: string): void {
    const run = this.parts.runs.get(id);
    if (run) run.hasSuspectRow = true;
    this.parts.store.suspects.put(id, null);
    this.#searchAgain(id);
  }

  #searchAgain(id: string): void {
    if (this.#searched.size > 0) this.#searched.delete(id);
    this.#hasMore = true;
  }

  #clear(id: string): void {
    const run = this.parts.runs.get(id);
    if (run) run.suspectedAt = undefined;
    this.parts.store.suspects.delete(id);
  }

  #schedule(delayMs: number): void {
    const { scheduler } = this.parts;
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    scheduler.alarms.after(delayMs, () => scheduler.sweep(() => this.#search()));
  }

  *#search(): Work {
    this.save(this.parts.environment.elapsed() - DELAY_MS);
    this.#hasMore = this.#unsaved.length > 0;
    const suspects = yield* this.#readSuspects();
    const { cycles, stuck, cost } = yield* searchWaits(this.parts.runs, suspects);
    // Those failures may not free the rest.
    for (const id of cycles.length > 0 ? stuck : []) yield this.#mark(id);
    for (const cycle of cycles) yield* this.#break(cycle[0] as string);
    for (const id of this.#searched) yield this.#clear(id);
    this.#searched = new Set();
    this.#isScheduled = false;
    this.#delayMs = Math.max(DELAY_MS, Math.round(cost * DELAY_MS_PER_LINK));
    if (this.#hasMore) this.#schedule(cycles.length > 0 ? 0 : this.#delayMs);
  }

  *#readSuspects(): Work<string[]> {
    const { store, environment, runs } = this.parts;
    const suspects: string[] = [];
    const latest = environment.elapsed() - DELAY_MS;
    for (const key of store.suspects.keys()) {
      yield;
      if (key === ANY_IN_JOURNAL) continue;
      // Most waits end before long, and need no search.
      if ((runs.get(key)?.suspectedAt ?? latest) > latest) {
        this.#hasMore = true;
        continue;
      }
      this.#searched.add(key);
      if (suspects.push(key) >= BATCHES_PER_SEARCH * environment.batchSize) {
        this.#hasMore = true;
        break;
      }
    }
    return suspects;
  }

  /** Runs went on during the search, so the cycle is found once more, and trusted only if none of it changed. */
  *#break(id: string): Work {
    const { kinds, runs, notices, transitions, catchUp } = this.parts;
    const settled = new Set<string>();
    let hasChanged = false;
    const unwatch = notices.watch((changed) => {
      hasChanged ||= settled.has(changed);
    });
    const { cycles } = yield* searchWaits(runs, [id], settled);
    const cycle = cycles.find(([first]) => first === id);
    const run = yield* catchUp.loadSound(id);
    unwatch();
    // A run that a deploy is about to block has been blocked by now.
    if (!run || !cycle || hasChanged || !cycle.every((member) => isParked(runs.require(member)))) return;
    const { deadlocked } = kinds[run.record.kind as keyof Kinds];
    if (deadlocked) deadlocked(run, cycle);
    else transitions.failStep(run, deadlock(cycle).at(run.record.workflow, run.record.step as string));
  }
}
