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
import type { Soon, Work } from '../../rules/work.js';
import { andThen, asWork } from '../../rules/work.js';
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

type Counts = Record<'succeeded' | 'failed', number>;
type Count = keyof Counts | undefined;

interface Looker {
  look(dependency: string): Count;
}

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
        return subscribe(parts, run, () => readDependencies(step, waiting), step.timeoutMs);
      },
      waiting: undefined,
      met: (visit) =>
        andThen(gatherResults(parts, decided(store, visit), visit.program.limits), (gathered) => {
          const { run } = visit;
          if (gathered === undefined) return transitions.send(run, { type: 'tally.stale' });
          states.applyResult(visit, gathered.patch);
          run.record.openWait = run.suspectedAt = undefined;
          if (run.hasSuspectRow) store.suspects.delete(run.record.id);
          run.hasSuspectRow = false;
          if (gathered.remaining.length > 0)
            peers.cancel(run.record.id, gathered.remaining, { unlessAwaited: true });
          transitions.completeStep(run);
        }),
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
      const tally = yield* asWork(recountWait(parts, dependencies));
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
export function subscribe(
  parts: WaitParts,
  run: Run,
  read: () => Soon<ListedDependencies>,
  timeoutMs: number | undefined,
): Soon {
  const { store, environment, transitions, peers, suspect } = parts;
  const { record } = run;
  const fetched = peers.fetch(run, read);
  const pinned = record.sentBack
    ? andThen(fetched, (listed) => listed && withPinnedWinners(parts, run, listed))
    : fetched;
  return andThen(pinned, (listed) => {
    if (listed === undefined) return;
    const wakeAt = limitAfter(environment.now(), timeoutMs);
    const endsAt = dueAt({ wakeAt, deadlineAt: record.context.deadlineAt });
    record.openWait = record.waitCount;
    const linking = new Linking(parts, run, listed, ++store.head.order, endsAt);
    return andThen(linking.count(), (tally) => {
      // Outcomes still on their way to waiters are in this count already.
      record.seenOrder = store.head.order;
      transitions.send(run, { type: 'tally.counted', tally, wakeAt });
      if (linking.mayBeInCycle) suspect(run);
    });
  });
}

/** Begins the run's next wait, and links it to each of its dependencies. */
export class Linking implements Looker {
  mayBeInCycle: boolean;
  readonly #wait: Wait;
  #missing: Set<string> | undefined;
  #hasExpected = false;

  constructor(
    private readonly parts: WaitParts,
    private readonly run: Run,
    listed: ListedDependencies,
    order: number,
    endsAt: number | undefined,
  ) {
    // First, so that it accounts for every link that a crash may leave.
    this.#wait = parts.store.waits.begin(run.record, listed, order, endsAt);
    parts.transitions.touch(run);
    // The last run of a cycle to park finds the next one at a wait, unless that one got there during a long count.
    this.mayBeInCycle = isWide(this.#wait, parts.environment);
  }

  /** The tally holds as of the moment that it is given. */
  count(): Soon<Tally> {
    return andThen(tallyOf(this.parts, this.#wait, this), (tally) => {
      const awaitsMissing = this.#wait.awaitsMissing || this.#hasExpected;
      if (this.#missing || awaitsMissing !== this.#wait.awaitsMissing)
        this.parts.store.waits.put(this.run.record, {
          ...this.#wait,
          awaitsMissing,
          missing: [...(this.#missing ?? [])],
        });
      return tally;
    });
  }

  look(dependency: string): Count {
    const { store, runs } = this.parts;
    const wait = this.#wait;
    const record = runs.peekAwaited(dependency);
    if (record === undefined && runs.expected.has(dependency)) this.#hasExpected = true;
    else if (record === undefined && !wait.awaitsMissing)
      this.#missing = (this.#missing ?? new Set()).add(dependency);
    if (this.#missing?.has(dependency)) return 'failed';
    const dependents = store.waits.dependents.add(dependency, this.run.record, wait.number);
    // A run that many wait for stays in memory.
    const shared = dependents === MANY ? runs.get(dependency) : undefined;
    if (shared) runs.rest(shared);
    this.mayBeInCycle ||=
      record !== undefined && WAITING_KINDS.includes(record.kind) && !isFinished(record.status);
    return countOf(record, wait);
  }
}

export function recountWait(parts: WaitParts, dependencies: Dependencies): Soon<Tally> {
  const missing = new Set(dependencies.missing);
  const look = (id: string): Count =>
    missing.has(id) ? 'failed' : countOf(parts.runs.peek(id), dependencies);
  return tallyOf(parts, dependencies, { look });
}

function tallyOf(parts: WaitParts, wait: Dependencies, looker: Looker): Soon<Tally> {
  const tally: Counts & Tally = emptyTally(wait.mode, wait.ids.length, wait.quorum);
  if (isWide(wait, parts.environment)) return wideTallyOf(parts, wait, looker, tally);
  for (const id of wait.ids) add(tally, looker.look(id), 1);
  return tally;
}

/** Looks at each dependency, and again at any that changes meanwhile. So it holds as of the moment it returns. */
function* wideTallyOf({ notices }: WaitParts, wait: Dependencies, looker: Looker, tally: Tally): Work<Tally> {
  const seen = new Map<string, Count>();
  const left = new Set(wait.ids);
  const unwatch = notices.watch((id) => void (seen.has(id) && left.add(id)));
  try {
    for (const id of left) {
      yield;
      left.delete(id);
      add(tally, seen.get(id), -1);
      seen.set(id, add(tally, looker.look(id), 1));
    }
  } finally {
    unwatch();
  }
  return tally;
}

function add(counts: Counts, count: Count, change: number): Count {
  if (count === 'succeeded') counts.succeeded += change;
  else if (count === 'failed') counts.failed += change;
  return count;
}

function countOf(dependency: RunRecord | undefined, dependencies: Dependencies): Count {
  if (dependency === undefined || !isFinished(dependency.status) || !isInTime(dependency, dependencies))
    return undefined;
  return dependency.status === 'completed' ? 'succeeded' : 'failed';
}
