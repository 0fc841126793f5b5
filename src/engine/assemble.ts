import type { Command } from '../rules/commands.js';
import type { Registry } from '../rules/registry.js';
import type { Pause } from '../rules/work.js';
import type { Database } from '../store/database.js';
import { badJournal } from '../store/journal.js';
import { Store } from '../store/store.js';
import { executeBulk } from './bulk/calls.js';
import { Calls } from './calls.js';
import { dispatch } from './commands/dispatch.js';
import { dispatchMany } from './commands/dispatch-many.js';
import { type CommandWork, execute } from './commands/index.js';
import { steerQueue } from './commands/queues.js';
import { Submissions } from './commands/submissions.js';
import { assembleCore, type Core } from './core.js';
import type { Environment } from './environment.js';
import { InboxReader } from './inbox/reader.js';
import { observe } from './inspection.js';
import type { Internals } from './internals.js';
import { RecentParks } from './kinds/script/recent-parks.js';
import { postpones, prepare } from './runs/postponing.js';
import type { Run } from './runs/run.js';
import { Scheduler } from './scheduler.js';
import { Schedules } from './schedules/schedules.js';
import type { Settings } from './settings.js';
import { Shutdown } from './shutdown.js';
import { StreamReaders } from './streams/readers.js';
import { StreamWriter } from './streams/writer.js';
import { Deadlocks } from './sweeps/deadlocks.js';
import { LocalPeers } from './sweeps/fan-out.js';
import { Retention } from './sweeps/retention.js';
import { LocalExecutor } from './tasks/local-executor.js';
import { Queues } from './tasks/queues.js';
import { Slots } from './tasks/slots.js';
import { Suspects } from './tasks/suspects.js';
import { Timers } from './timers.js';

/** An engine's parts, for its public calls to choose from. */
export interface Assembly extends Core<LocalExecutor>, Internals {
  readonly database: Database;
  readonly queues: Queues;
  readonly slots: Slots;
  readonly schedules: Schedules;
  readonly parks: RecentParks;
  readonly deadlocks: Deadlocks;
  readonly retention: Retention;
  readonly inbox: InboxReader;
  readonly calls: Calls;
  readonly submissions: Submissions;
  readonly readers: StreamReaders;
  readonly shutdown: Shutdown;
}

/** Adds to the core what only an engine has: handlers in this process, timers, an inbox and a lifecycle. */
export function assemble(
  settings: Settings,
  registry: Registry,
  database: Database,
  environment: Environment,
): Assembly {
  const { concurrency, snapshotIntervalMs, maxRecoveries } = settings;
  const store = new Store(database);
  if (store.journal.gap !== undefined) throw badJournal(store.journal.gap, 'is missing');
  const fail = (error: unknown): void => shutdown.fail(error);
  const scheduler = new Scheduler(environment, settings.workingSetBytes, fail);
  const ground = { store, registry, environment, scheduler };
  // Half for the runs at rest, and half for those in flight.
  const halfBytes = settings.workingSetBytes / 2;
  const resting = { count: settings.workingSet, sizeBytes: halfBytes };
  const queues = new Queues(settings.queues, ground);
  const slots = new Slots({ concurrency, maxBytes: halfBytes, environment, scheduler });

  const decoder = registry.limits.codecs.lenient;
  let readers!: StreamReaders;
  let streams!: StreamWriter;
  const suspect = (run: Run): void => deadlocks.suspect(run);
  const core: Core<LocalExecutor> = assembleCore(
    { ...ground, decoder, resting, snapshotIntervalMs, hasJournal: true, maxRecoveries, fail },
    {
      executorFor: (base) => {
        readers = new StreamReaders({ ...base, scheduler });
        streams = new StreamWriter({ ...ground, ...base, readers });
        return new LocalExecutor({
          ...base,
          streams,
          concurrency,
          environment,
          scheduler,
          queues,
          slots,
          runsAhead: settings.durability === 'periodic',
          advance: (run) => core.transitions.advance(run),
          prepare: (id) => prepare(parts, id),
          nextSuspect: () => suspects.next(),
        });
      },
      peersFor: (base) => new LocalPeers({ ...base, store, environment }),
      hasAllRuns: true,
      hasRunningHandlers: () => slots.hasRunning,
      voidChunks: (...span) => streams.voidBetween(...span),
      postpones: (run) => suspects.holdBack(run) || postpones(parts, run),
      suspect,
      parked: (run) => parks.add(run),
      earlierCalls: (id, timerAt): Pause | undefined =>
        submissions.before(id, timerAt) ?? inbox.before(id, timerAt),
    },
  );
  const parts = { ...ground, ...core, queues, slots, readers, streams, suspect };

  const parks: RecentParks = new RecentParks(parts);
  const suspects: Suspects = new Suspects(parts, maxRecoveries);
  const schedules = new Schedules(parts, settings.schedules);
  const apply = (command: Command, at: number, letter?: string): CommandWork => {
    if ('filter' in command) return executeBulk(parts, command, at, letter);
    if ('schedule' in command) return schedules.apply(command, at);
    if (command.type === 'dispatchMany') return dispatchMany(parts, command);
    return 'queue' in command ? steerQueue(queues, command) : execute(parts, command, at);
  };
  const deadlocks = new Deadlocks(parts);
  const retention = new Retention(parts);
  const timers: Timers = new Timers({ ...parts, earliestCommand: (timerAt) => inbox.earliestAt(timerAt) });
  const inbox = new InboxReader({ ...parts, database, retention, apply, nextTimerAt: () => timers.nextAt });
  const calls = new Calls({ ...parts, backlog: () => inbox.backlog() }, settings);
  const submissions = new Submissions({
    ...parts,
    calls,
    apply,
    dispatch: (command) => dispatch(parts, command),
  });
  const shutdown = new Shutdown({ ...parts, database, inbox, calls });
  const clocks = { next: () => schedules.next() ?? timers.next() };
  scheduler.connect(core.commits, { inbox, timers: clocks, claims: core.executor.claims });
  core.commits.onSaved = () => {
    timers.refresh();
    readers.saved();
  };
  core.commits.beforeSnapshot = () => {
    deadlocks.save();
    retention.compact();
  };
  core.commits.onFinished = ({ record }) => readers.finished(record.sequence);
  database.onVisit?.(() => inbox.ring());

  for (const make of settings.taps) core.taps.add(make(parts));
  if (settings.inspect) observe(parts, settings.inspect);
  return { ...parts, database, schedules, parks, deadlocks, retention, inbox, calls, submissions, shutdown };
}
