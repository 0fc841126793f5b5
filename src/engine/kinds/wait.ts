import type { waitChart } from '../../../machines/steps/wait.js';
import { emptyTally, type Tally } from '../../../machines/tally.js';
import { isFinished } from '../../contract/statuses.js';
import type { WaitStep } from '../../definition/definition.js';
import {
  type Dependencies,
  isInTime,
  type ListedDependencies,
  readDependencies,
} from '../../rules/dependencies.js';
import { dueAt, limitAfter } from '../../rules/time.js';
import type { Work } from '../../rules/work.js';
import { MANY } from '../../store/dependents.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Wait } from '../../store/wait.js';
import { isWide } from '../runs/open-waits.js';
import type { Run, Visit } from '../runs/run.js';
import type { Kind, PhaseOf } from './kind.js';
import { withPinnedWinners } from './remembered-waits.js';
import { type DecidedWait, faultOf, gatherResults, type OutcomeParts, timeoutOf } from './wait-outcome.js';

export interface WaitParts extends OutcomeParts {
  /** The run may have closed a cycle of waits. */
  suspect(run: Run): void;
}

const WAITING_KINDS: readonly unknown[] = ['wait', 'child', 'script'];

type Count = 'succeeded' | 'failed' | undefined;

export function waitKind(parts: WaitParts): Kind<WaitStep, PhaseOf<typeof waitChart>> {
  const { store, states, transitions, peers, suspect } = parts;
  return {
    phases: {
      counting({ run, program, step }) {
        const { id, groups, aliases, hasLiterals } = run.record;
        // That of the pass that failed, or of a count that a crash cut short.
        run.record.openWait = undefined;
        const literals = hasLiterals ? store.literals.require(id) : undefined;
        const waiting = {
          state: states.of(run),
          view: states.viewOf(run),
          aliases,
          groups,
          literals,
          limits: program.limits,
        };
        return subscribe(parts, run, readDependencies(step, waiting), step.timeoutMs);
      },
      waiting: undefined,
      *met(visit) {
        const { run, program } = visit;
        const wait = decided(store, visit);
        const gathered = yield* gatherResults(parts, wait, program.limits);
        if (gathered === undefined) return transitions.send(run, { type: 'tally.stale' });
        states.applyResult(visit, gathered.patch);
        run.record.openWait = undefined;
        if (run.suspectedAt !== undefined) store.suspects.delete(run.record.id);
        run.suspectedAt = undefined;
        if (gathered.remaining.length > 0)
          peers.cancel(run.record.id, gathered.remaining, { unlessAwaited: true });
        transitions.completeStep(run);
      },
      *unmet(visit) {
        const failure = yield* faultOf(parts, decided(store, visit));
        if (failure) throw failure;
        transitions.send(visit.run, { type: 'tally.stale' });
      },
      *timedOut(visit) {
        throw yield* timeoutOf(parts, decided(store, visit));
      },
    },

    *recount({ run }) {
      const { context } = run.record;
      const dependencies = {
        ...(store.waits.declaredOf(run.record) as Wait),
        endsAt: dueAt(context),
        faults: undefined,
      };
      store.waits.put(run.record, dependencies);
      const tally = yield* recountWait(parts, dependencies);
      run.record.seenOrder = store.head.order;
      suspect(run);
      return { type: 'tally.counted', tally, wakeAt: context.wakeAt };
    },
  };
}

function decided(store: Store, { run, step }: Visit<WaitStep>): DecidedWait {
  const { record } = run;
  const { context, seenOrder } = record;
  return {
    waiter: record,
    step,
    dependencies: store.waits.declaredOf(run.record) as Wait,
    tally: context.tally,
    seenOrder,
  };
}

/** Subscribes to the runs, and tells the machine how many have finished already. */
export function* subscribe(
  parts: WaitParts,
  run: Run,
  read: Work<ListedDependencies>,
  timeoutMs: number | undefined,
): Work {
  const { store, environment, transitions, peers, suspect } = parts;
  const fetched = yield* peers.fetch(run, read);
  if (fetched === undefined) return;
  const listed = run.record.sentBack ? yield* withPinnedWinners(parts, run, fetched) : fetched;
  const { context, waitCount } = run.record;
  const wakeAt = limitAfter(environment.now(), timeoutMs);
  const endsAt = dueAt({ wakeAt, deadlineAt: context.deadlineAt });
  run.record.openWait = waitCount;
  const { tally, mayBeInCycle } = yield* linkAndCount(parts, run, listed, ++store.head.order, endsAt);
  // Outcomes still on their way to waiters are in this count already.
  run.record.seenOrder = store.head.order;
  transitions.send(run, { type: 'tally.counted', tally, wakeAt });
  if (mayBeInCycle) suspect(run);
}

/** Begins the run's next wait, and links it to each of its dependencies. The tally holds as of the moment it returns. */
export function* linkAndCount(
  parts: WaitParts,
  run: Run,
  listed: ListedDependencies,
  order: number,
  endsAt: number | undefined,
): Work<{ tally: Tally; mayBeInCycle: boolean }> {
  const { store, runs, environment, transitions } = parts;
  // First, so that it accounts for every link that a crash may leave.
  const wait = store.waits.begin(run.record, listed, order, endsAt);
  transitions.touch(run);
  let { awaitsMissing } = listed;
  let missing: Set<string> | undefined;
  // The last run of a cycle to park finds the next one at a wait, unless that one got there during a long count.
  let mayBeInCycle = isWide(wait, environment);
  const tally = yield* tallyOf(parts, wait, (dependency) => {
    const live = runs.get(dependency);
    const record = live?.record ?? store.runs.getAwaited(dependency);
    if (record === undefined && runs.expected.has(dependency)) awaitsMissing = true;
    else if (record === undefined && !listed.awaitsMissing) missing = (missing ?? new Set()).add(dependency);
    if (missing?.has(dependency)) return 'failed';
    const dependents = store.waits.dependents.add(dependency, run.record, wait.number);
    if (live) live.dependents = dependents;
    // A run that many wait for stays in memory.
    if (live && dependents === MANY) runs.rest(live);
    mayBeInCycle ||=
      record !== undefined && WAITING_KINDS.includes(record.kind) && !isFinished(record.status);
    return countOf(record, wait);
  });
  if (missing || awaitsMissing !== listed.awaitsMissing)
    store.waits.put(run.record, { ...wait, awaitsMissing, missing: [...(missing ?? [])] });
  return { tally, mayBeInCycle };
}

export function recountWait(parts: WaitParts, dependencies: Dependencies): Work<Tally> {
  const missing = new Set(dependencies.missing);
  return tallyOf(parts, dependencies, (id) =>
    missing.has(id) ? 'failed' : countOf(parts.runs.peek(id), dependencies),
  );
}

/** Looks at each dependency, and again at any that changes meanwhile. So it holds as of the moment it returns. */
function* tallyOf(
  { notices, environment }: WaitParts,
  wait: Dependencies,
  look: (id: string) => Count,
): Work<Tally> {
  const counted = { succeeded: 0, failed: 0 };
  const add = (count: Count, change: number): Count => {
    if (count) counted[count] += change;
    return count;
  };
  if (isWide(wait, environment)) {
    const seen = new Map<string, Count>();
    const left = new Set(wait.ids);
    const unwatch = notices.watch((id) => void (seen.has(id) && left.add(id)));
    try {
      for (const id of left) {
        yield;
        left.delete(id);
        add(seen.get(id), -1);
        seen.set(id, add(look(id), 1));
      }
    } finally {
      unwatch();
    }
  } else for (const id of wait.ids) add(look(id), 1);
  return Object.assign(emptyTally(wait.mode, wait.ids.length, wait.quorum), counted);
}

function countOf(dependency: RunRecord | undefined, dependencies: Dependencies): Count {
  if (dependency === undefined || !isFinished(dependency.status) || !isInTime(dependency, dependencies))
    return undefined;
  return dependency.status === 'completed' ? 'succeeded' : 'failed';
}
