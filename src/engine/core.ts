import type { Registry } from '../rules/registry.js';
import type { Pause } from '../rules/work.js';
import type { Decoder } from '../state/codecs.js';
import type { Store } from '../store/store.js';
import type { Environment } from './environment.js';
import { kindsOf } from './kinds/index.js';
import type { Kinds } from './kinds/kind.js';
import { Binder } from './runs/binder.js';
import { CatchUp } from './runs/catch-up.js';
import { Commits } from './runs/commits.js';
import { RunFactory } from './runs/create.js';
import { Driver } from './runs/driver.js';
import { Events } from './runs/events.js';
import { Leftovers } from './runs/leftovers.js';
import { Notices } from './runs/notices.js';
import type { Peers } from './runs/peers.js';
import { Results } from './runs/results.js';
import type { Run } from './runs/run.js';
import { RunStates } from './runs/run-states.js';
import { Steering } from './runs/steering.js';
import { Stragglers } from './runs/stragglers.js';
import { Supervisor } from './runs/supervisor.js';
import { Taps } from './runs/taps.js';
import { Transitions } from './runs/transitions.js';
import { UndoStack } from './runs/undo-stack.js';
import { type RestingLimits, WorkingSet } from './runs/working-set.js';
import type { Scheduler } from './scheduler.js';
import type { DiscardParts } from './sweeps/discard.js';
import { performersOf } from './sweeps/performers.js';
import { type Performers, Sweeps } from './sweeps/sweeps.js';
import { scheduleWakeUp } from './sweeps/wake-up.js';
import type { Executor } from './tasks/executor.js';

interface Ground {
  readonly store: Store;
  readonly registry: Registry;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly decoder: Decoder;
  readonly resting: RestingLimits;
  readonly snapshotIntervalMs: number;
  readonly hasJournal: boolean;
  readonly maxRecoveries: number;
  /** Stops the host, leaving the last commit as it is. */
  fail(error: unknown): void;
}

/** All that differs between an engine, which holds every run, and a worker of a cluster, which holds one at a time. */
interface Ports<Tasks extends Executor> {
  executorFor(parts: { runs: WorkingSet; commits: Commits; taps: Taps }): Tasks;
  peersFor(parts: { runs: WorkingSet; factory: RunFactory; sweeps: Sweeps }): Peers;
  readonly hasAllRuns: boolean;
  readonly voidChunks: DiscardParts['voidChunks'];
  /** For the sweeps that reach a run's children, where those are not in the store. */
  adaptPerformers?(performers: Performers): Performers;
  /** For a host whose commits share threads with them. */
  hasRunningHandlers?(): boolean;
  postpones(run: Run): boolean;
  suspect(run: Run): void;
  /** For a host that keeps parked scripts in memory. */
  parked?(run: Run): void;
  earlierCalls(id: string, timerAt: number): Pause | undefined;
}

/** The parts that move runs, on any host. Only the code that builds a host sees them all. */
export interface Core<Tasks extends Executor> {
  readonly runs: WorkingSet;
  readonly states: RunStates;
  readonly commits: Commits;
  readonly events: Events;
  readonly results: Results;
  readonly notices: Notices;
  readonly supervisor: Supervisor;
  readonly taps: Taps;
  readonly executor: Tasks;
  readonly transitions: Transitions;
  readonly catchUp: CatchUp;
  readonly factory: RunFactory;
  readonly sweeps: Sweeps;
  readonly peers: Peers;
  readonly steering: Steering;
  readonly leftovers: Leftovers;
  readonly kinds: Kinds;
  readonly scheduler: Scheduler;
  readonly maxRecoveries: number;
  readonly undos: UndoStack;
  readonly stragglers: Stragglers;
  parked(run: Run): void;
}

/** Each part is made from those before it. Where a run's work comes full circle, a callback closes the loop. */
export function assembleCore<Tasks extends Executor>(ground: Ground, ports: Ports<Tasks>): Core<Tasks> {
  const { store, registry, environment, scheduler, maxRecoveries, fail } = ground;
  const { postpones, suspect, earlierCalls, parked = () => {} } = ports;
  const taps = new Taps();
  const runs = new WorkingSet(
    store,
    ground.decoder,
    registry,
    ground.resting,
    (run) => supervisor.release(run),
    (run) => {
      for (const tap of taps.all) tap.released?.(run);
    },
  );
  runs.hasAllRuns = ports.hasAllRuns;
  const states = new RunStates(store.states, store.history, registry.limits.codecs);
  const commits: Commits = new Commits({
    store,
    runs,
    scheduler,
    environment,
    intervalMs: ground.snapshotIntervalMs,
    hasJournal: ground.hasJournal,
    notices: (): Notices => notices,
    hasRunningHandlers: () => ports.hasRunningHandlers?.() ?? false,
    fail,
  });
  const events = new Events(store, commits, environment, scheduler, ground.decoder);
  const results = new Results(runs, commits);
  const notices: Notices = new Notices({
    store,
    runs,
    environment,
    wakeUp: (notice, waiters) =>
      scheduleWakeUp({ store, scheduler, runs, notices, catchUp, commits, taps }, notice, waiters),
  });
  const supervisor = new Supervisor(notices, taps, fail);
  const executor = ports.executorFor({ runs, commits, taps });
  const transitions: Transitions = new Transitions({
    store,
    scheduler,
    supervisor,
    commits,
    executor,
    events,
    results,
    taps,
    advance: (run) => driver.advance(run),
    abandon: (run, cause) =>
      runs.damaged.unlessMet(() => run.record.kind && kinds[run.record.kind].abandon?.(run, cause)),
    abandonChildren: ({ record }) => sweeps.start({ kind: 'abandon', id: record.id, after: record.sequence }),
  });
  const undos = new UndoStack({ store, runs, supervisor, transitions });
  const stragglers = new Stragglers({ store, environment, scheduler, runs, transitions, undos });
  const moving = {
    undos,
    stragglers,
    store,
    registry,
    environment,
    runs,
    states,
    commits,
    events,
    notices,
    supervisor,
    transitions,
  };

  const factory = new RunFactory({ ...moving, scheduler, taps });
  const sweeps: Sweeps = new Sweeps(store, scheduler, runs.damaged, () => performers);
  const peers = ports.peersFor({ runs, factory, sweeps });
  const leftovers = new Leftovers(store, sweeps, environment.batchSize);
  const acting = { ...moving, scheduler, sweeps, executor, peers, leftovers, maxRecoveries, suspect, parked };
  const kinds: Kinds = kindsOf(acting);
  const catchUp = new CatchUp({ ...moving, kinds, suspect, earlierCalls, hasAllRuns: ports.hasAllRuns });
  const steering = new Steering({ ...moving, kinds, leftovers });
  const own = performersOf({ ...acting, kinds, catchUp, factory, steering, voidChunks: ports.voidChunks });
  const performers = ports.adaptPerformers?.(own) ?? own;
  const binder = new Binder({ ...moving, kinds, executor });
  const driver = new Driver({ ...moving, scheduler, kinds, executor, sweeps, binder, postpones });
  return {
    ...moving,
    results,
    taps,
    executor,
    catchUp,
    factory,
    sweeps,
    peers,
    steering,
    leftovers,
    kinds,
    scheduler,
    maxRecoveries,
    parked,
  };
}
