import { needAt } from '../../machines/position.js';
import { isFinished } from '../contract/statuses.js';
import { statusAt } from '../rules/status.js';
import type { Work } from '../rules/work.js';
import type { Shelf } from '../store/run-table.js';
import { releaseActor } from './actors.js';
import type { Host } from './host.js';
import { recountDependencies } from './needs/dependencies.js';
import { recountSignals } from './needs/signals.js';
import { keepFaults } from './needs/wait-outcome.js';
import type { Run } from './run.js';
import { rememberHandler, stopActivity, touch } from './transitions.js';

/** Blocks the runs whose code has gone, and resumes those whose code is back. Undefined means every workflow. */
export function* reconcile(host: Host, workflows: ReadonlySet<string> | undefined): Work {
  const { store, runs, registry } = host;
  for (const { plan } of registry.all()) if (workflows?.has(plan.name) !== false) store.plans.put(plan);
  for (const run of runs.all()) if (workflows?.has(run.record.workflow) !== false) yield* rebind(host, run);

  // The census says which shelves hold such runs, so an ordinary open reads none.
  const shelves = new Map<string, Shelf>();
  for (const cohort of store.census.cohorts()) {
    if (isFinished(cohort.status) || workflows?.has(cohort.workflow) === false) continue;
    const shouldBeBlocked = registry.whyBlocked(cohort) !== undefined;
    if (shouldBeBlocked !== (cohort.status === 'blocked'))
      shelves.set(`${cohort.status} ${cohort.workflow}`, cohort);
  }
  for (const shelf of shelves.values()) {
    for (const id of store.runs.idsOn(shelf)) {
      const run = runs.load(id);
      if (run) yield* rebind(host, run);
    }
  }
}

/** One warning for each reason, however many runs share it. */
export function warnOfBlockedRuns({ store, registry }: Host): void {
  const counts = new Map<string, number>();
  for (const cohort of store.census.cohorts()) {
    const reason = isFinished(cohort.status) ? undefined : registry.whyBlocked(cohort);
    if (reason !== undefined) counts.set(reason, (counts.get(reason) ?? 0) + cohort.count);
  }
  for (const [reason, count] of counts) {
    const runs = count === 1 ? '1 run is' : `${count} runs are`;
    process.emitWarning(`${runs} blocked. ${reason}`, {
      type: 'WaitstateWarning',
      code: 'WAITSTATE_BLOCKED',
    });
  }
}

/** Blocks one run or resumes it, as the registered code demands. */
export function* rebind(host: Host, run: Run): Work {
  yield;
  const { record } = run;
  if (isFinished(record.status)) return;
  const reason = host.registry.whyBlocked(record);
  const program = reason === undefined ? host.registry.get(record.workflow, record.version) : undefined;
  if (program !== run.program) releaseActor(host, run);
  run.program = program;
  if (reason === record.blockedReason) return;

  record.blockedReason = reason;
  touch(host, run);
  if (reason !== undefined) {
    rememberHandler(host, run);
    stopActivity(run, 'The step is no longer part of its workflow.');
    if (record.status !== 'blocked') host.events.record(run, 'blocked');
    record.status = 'blocked';
    yield* keepFaults(host, record);
    return;
  }
  record.status = statusAt(record);
  host.events.record(run, 'unblocked');
  const need = needAt(record);
  const step = program?.steps.get(record.step as string);
  if (need === 'awaitDependencies') yield* recountDependencies(host, run);
  if (need === 'awaitSignals' && program && step?.kind === 'signal')
    yield* recountSignals(host, { run, program, step });
  // Its timers come back with the next commit.
  host.snapshots.hurry();
  host.advance(run);
}
