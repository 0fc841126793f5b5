import { runsHandlers } from '../../../machines/needs.js';
import { needAt } from '../../../machines/position.js';
import { isFinished } from '../../contract/statuses.js';
import type { Registry } from '../../rules/registry.js';
import { deadlineExceeded, timerOf } from '../../rules/time.js';
import type { Pause, Work } from '../../rules/work.js';
import { awaitedIds, waitsForRuns } from '../../store/awaited-runs.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Kinds } from '../kinds/kind.js';
import { isListening, type Notices } from './notices.js';
import type { Run } from './run.js';
import type { Supervisor } from './supervisor.js';
import type { Transitions } from './transitions.js';
import type { WorkingSet } from './working-set.js';

// Farther up, a sweep's progress shows.
const MAX_UPSTREAM_RUNS = 1000;

interface Parts {
  readonly kinds: Kinds;
  readonly runs: WorkingSet;
  readonly registry: Registry;
  /** False where the runs that one waits for are only copies. */
  readonly hasAllRuns: boolean;
  readonly notices: Notices;
  readonly supervisor: Supervisor;
  readonly transitions: Transitions;
  /** The run has lost one of its ways out of a wait. */
  suspect(run: Run): void;
  /** What a timer of the run must wait for, if a call that came before it has yet to be applied. */
  earlierCalls(id: string, timerAt: number): Pause | undefined;
}

/**
 * The way to a run, for whatever would read or change it. Sweeps reach each run sooner or later, and this gives
 * it at once what they still have for it: a deploy, the outcomes of its dependencies, and its overdue timers.
 */
export class CatchUp {
  constructor(private readonly parts: Parts) {}

  /** The run, up to date and not held, until the caller next yields. With `asOf`, timers due by then have fired. */
  *load(id: string, asOf = -Infinity): Work<Run | undefined> {
    const { runs, transitions, earlierCalls } = this.parts;
    if (runs.expected.has(id)) yield runs.expected.until(id);
    // Only once, or a loop that never waits would keep the caller out for ever.
    let mayGoOn = true;
    let upstreamAsOf: number | undefined;
    for (;;) {
      const run = runs.load(id);
      if (run === undefined) return undefined;
      if (!run.isHeld) this.#deliver(run);
      if (!run.isHeld && mayGoOn && isPostponed(run)) {
        mayGoOn = false;
        transitions.advance(run);
      }
      if (run.isHeld) {
        yield releaseOf(run);
        continue;
      }
      const timerAt = timerIn(run);
      if (timerAt > asOf) return run;
      const obstacle = earlierCalls(id, timerAt);
      if (obstacle) yield obstacle;
      else if (upstreamAsOf === timerAt || !this.#mayHaveUpstream(run.record)) this.#fire(run, timerAt);
      else {
        upstreamAsOf = timerAt;
        yield* this.#catchUpUpstream(id, timerAt - 1);
      }
    }
  }

  /** The same, for a sweep, which passes over a damaged run. */
  loadSound(id: string, asOf?: number): Work<Run | undefined> {
    return this.parts.runs.damaged.unlessMetIn(this.load(id, asOf));
  }

  /** Gives a waiter its notices, and does not wait for what it then does. False if that would take a pause, as `load` may. */
  notify(run: Run): boolean {
    if (run.isHeld || run.revision !== this.parts.registry.revision) return false;
    this.#deliver(run);
    return true;
  }

  /** The same as `load` for a read, which does not wait for another call's sake, and leaves a finished run on disk. */
  *refresh(id: string, now: number): Work {
    const { runs, earlierCalls } = this.parts;
    if (runs.expected.has(id)) yield runs.expected.until(id);
    const record = runs.peek(id);
    if (record === undefined || isFinished(record.status)) return;
    runs.admit(record);
    if (this.parts.notices.arePending && this.#mayHaveUpstream(record))
      yield* this.#catchUpUpstream(id, -Infinity);
    const run = yield* this.load(id);
    const timerAt = run ? timerIn(run) : Infinity;
    if (timerAt <= now && !earlierCalls(id, timerAt)) yield* this.load(id, timerAt);
  }

  #mayHaveUpstream(record: RunRecord): boolean {
    return this.parts.hasAllRuns && waitsForRuns(record);
  }

  /** A run that it waits for, however indirectly, may lack only a notice or an overdue timer to finish. Farthest first. */
  *#catchUpUpstream(id: string, asOf: number): Work {
    const { runs, notices } = this.parts;
    const found = new Set([id]);
    const behind: string[] = [];
    for (const next of found) {
      const record = runs.peekSound(next);
      if (record === undefined || isFinished(record.status)) continue;
      const waits = this.#mayHaveUpstream(record);
      if (
        next !== id &&
        ((timerOf(record) ?? Infinity) <= asOf || runs.get(next)?.isHeld || (waits && notices.arePending))
      )
        behind.push(next);
      const dependencies = waits ? (runs.damaged.unlessMet(() => awaitedIds(runs.store, record)) ?? []) : [];
      for (const dependency of dependencies.slice(0, MAX_UPSTREAM_RUNS - found.size)) found.add(dependency);
      yield;
    }
    for (const next of behind.reverse()) yield* this.loadSound(next, asOf);
  }

  #deliver(run: Run): void {
    const { kinds, registry, notices, supervisor, transitions, suspect } = this.parts;
    const { record } = run;
    if (run.revision !== registry.revision) {
      transitions.advance(run);
      return;
    }
    for (const notice of notices.dueTo(record)) {
      if (!isListening(record, notice)) return;
      record.seenOrder = notice.order;
      run.movesAsOf(notice.at);
      const { hear } = kinds[record.kind as keyof Kinds];
      if (hear) hear(run, notice);
      else {
        supervisor.deliver(run, notice.outcome);
        transitions.follow(run);
      }
      if (notice.outcome === 'failed' || notice.outcome === 'cancelled') suspect(run);
    }
  }

  #fire(run: Run, timerAt: number): void {
    const { kinds, transitions } = this.parts;
    const { workflow, step, kind, context, items } = run.record;
    const { timerFired } = kinds[kind as keyof Kinds];
    run.movesAsOf(timerAt);
    if (timerAt === context.wakeAt && timerFired) timerFired(run, timerAt);
    else if (timerAt === context.wakeAt) transitions.send(run, { type: 'timer.fired' });
    else if (timerAt === context.deadlineAt)
      transitions.failStep(run, deadlineExceeded(timerAt).at(workflow, step as string));
    else if (items) {
      items.retryAt = undefined;
      transitions.touch(run);
      transitions.advance(run);
    }
  }
}

function releaseOf(run: Run): Pause {
  return (resume) => {
    run.onRelease ??= [];
    run.onRelease.push(resume);
  };
}

function isPostponed({ isDue, record }: Run): boolean {
  return isDue || (record.tickets.length > 0 && !runsHandlers(needAt(record)));
}

/** Goes by the run's own record, since the index lags behind memory. */
function timerIn({ program, record }: Run): number {
  return (program && !isFinished(record.status) ? timerOf(record) : undefined) ?? Infinity;
}
