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
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Wait } from '../../store/waits.js';
import type { Environment } from '../environment.js';
import type { Run, Visit } from '../runs/run.js';
import type { Kind, PhaseOf } from './kind.js';
import { withPinnedWinners } from './remembered-waits.js';
import { type DecidedWait, faultOf, gatherResults, type OutcomeParts, timeoutOf } from './wait-outcome.js';

export interface WaitParts extends OutcomeParts {
  readonly environment: Environment;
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
      const { id, context } = run.record;
      const dependencies = {
        ...(store.waits.declaredOf(run.record) as Wait),
        endsAt: dueAt(context),
        faults: undefined,
      };
      store.waits.put(id, dependencies);
      const tally = yield* recountWait(parts, dependencies);
      run.record.seenOrder = store.head.order;
      suspect(run);
      return { type: 'tally.counted', tally, wakeAt: context.wakeAt };
    },
  };
}

function decided(store: Store, { run: { record }, step }: Visit<WaitStep>): DecidedWait {
  const { context, seenOrder } = record;
  return {
    waiter: record,
    step,
    dependencies: store.waits.declaredOf(record) as Wait,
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
  const listed = yield* withPinnedWinners(parts, run, fetched);
  const { context, waitCount } = run.record;
  const wakeAt = limitAfter(environment.now(), timeoutMs);
  const wait = { ...listed, order: ++store.head.order, endsAt: dueAt({ ...context, wakeAt }) };
  run.record.openWait = waitCount;
  const { tally, mayBeInCycle } = yield* linkAndCount(parts, run, wait);
  // Outcomes still on their way to waiters are in this count already.
  run.record.seenOrder = store.head.order;
  transitions.send(run, { type: 'tally.counted', tally, wakeAt });
  if (mayBeInCycle) suspect(run);
}

/** Begins the run's next wait, and links it to each of its dependencies. The tally holds as of the moment it returns. */
export function* linkAndCount(
  parts: WaitParts,
  run: Run,
  listed: Omit<Dependencies, 'missing' | 'number'>,
): Work<{ tally: Tally; mayBeInCycle: boolean }> {
  const { store, runs, environment, transitions } = parts;
  const { id } = run.record;
  const dependencies = {
    ...listed,
    missing: [],
    number: run.record.waitCount++,
  };
  transitions.touch(run);
  // First, so that it accounts for every link that a crash may leave.
  store.waits.put(id, dependencies);
  const missing = new Set<string>();
  // The last run of a cycle to park finds the next one at a wait, unless that one got there during a long count.
  let mayBeInCycle = listed.ids.length >= environment.batchSize;
  const tally = yield* tallyOf(parts, dependencies, (dependency) => {
    const live = runs.get(dependency);
    const record = live?.record ?? store.runs.get(dependency);
    if (record === undefined && runs.expected.has(dependency)) dependencies.awaitsMissing = true;
    else if (record === undefined && !listed.awaitsMissing) missing.add(dependency);
    if (missing.has(dependency)) return 'failed';
    live?.noteWaiter(id);
    // A run that many wait for stays in memory.
    if (live) runs.rest(live);
    store.waits.dependents.add(dependency, run.record, dependencies.number);
    mayBeInCycle ||=
      record !== undefined && WAITING_KINDS.includes(record.kind) && !isFinished(record.status);
    return countOf(record, dependencies);
  });
  if (missing.size > 0 || dependencies.awaitsMissing !== listed.awaitsMissing)
    store.waits.put(id, { ...dependencies, missing: [...missing] });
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
  { notices }: WaitParts,
  { ids, mode, quorum }: Dependencies,
  look: (id: string) => Count,
): Work<Tally> {
  const counts = new Map<string, Count>();
  const changed = new Set<string>();
  const unwatch = notices.watch((id) => {
    if (counts.has(id)) changed.add(id);
  });
  try {
    for (const id of ids) {
      yield;
      counts.set(id, look(id));
    }
    for (const id of changed) {
      yield;
      changed.delete(id);
      counts.set(id, look(id));
    }
  } finally {
    unwatch();
  }
  const tally = { ...emptyTally(mode, ids.length, quorum) };
  for (const count of counts.values()) if (count) tally[count]++;
  return tally;
}

function countOf(dependency: RunRecord | undefined, dependencies: Dependencies): Count {
  if (dependency === undefined || !isFinished(dependency.status) || !isInTime(dependency, dependencies))
    return undefined;
  return dependency.status === 'completed' ? 'succeeded' : 'failed';
}
