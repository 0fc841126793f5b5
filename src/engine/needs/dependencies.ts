import { emptyTally } from '../../../machines/tally.js';
import { isFinished } from '../../contract/statuses.js';
import type { WaitStep } from '../../definition/definition.js';
import { type Dependencies, type ListedDependencies, readDependencies } from '../../rules/dependencies.js';
import { dueAt, limitAfter } from '../../rules/time.js';
import type { Work } from '../../rules/work.js';
import { standingsOf } from '../../views/waits.js';
import type { Host } from '../host.js';
import { forgetDependencies } from '../leftovers.js';
import type { Run, Visit } from '../run.js';
import { stateOf } from '../run-state.js';
import { send } from '../transitions.js';

export function* countDependencies(host: Host, { run, program, step }: Visit<WaitStep>): Work {
  const { id, groups, hasLiterals } = run.record;
  // Those of the pass that failed, if this is a retry.
  yield* forgetDependencies(host, run.record);
  const literals = hasLiterals ? host.store.literals.require(id) : undefined;
  const waiting = { state: stateOf(host, run), groups, literals, limits: program.limits };
  yield* subscribe(host, run, () => readDependencies(step, waiting), step.timeoutMs);
}

/** Subscribes to the runs, and tells the machine how many have finished already. */
export function* subscribe(
  host: Host,
  run: Run,
  read: () => ListedDependencies,
  timeoutMs: number | undefined,
): Work {
  const listed = host.reach.fetch(run, read);
  if (listed === undefined) return;
  const { store, runs } = host;
  const { id } = run.record;
  const missing: string[] = [];
  const counts = { succeeded: 0, failed: 0 };
  let waitsOnWaiter = false;
  for (const dependency of listed.ids) {
    const live = runs.get(dependency);
    live?.noteWaiter(id);
    const status = (live?.record ?? runs.peek(dependency))?.status;
    if (status !== undefined || listed.awaitsMissing) store.waiters.add(dependency, id);
    else missing.push(dependency);
    if (status === 'completed') counts.succeeded++;
    else if (status !== undefined && isFinished(status)) counts.failed++;
    waitsOnWaiter ||= status === 'waiting_for_workflows' || dependency === id;
    yield;
  }
  counts.failed += missing.length;
  const dependencies = { ...listed, missing, order: ++store.head.order };
  store.dependencies.put(id, dependencies);
  // Outcomes still on their way to waiters are in this count already.
  run.record.seenOrder = store.head.order;
  sendTally(host, run, dependencies, counts, limitAfter(host.environment.now(), timeoutMs));
  // The last run of a cycle to park finds the next one parked.
  if (waitsOnWaiter) host.deadlocks.suspect(run);
}

/** For a parked run that has not been listening. What finished after its time was up does not count. */
export function* recountDependencies(host: Host, run: Run): Work {
  const { record } = run;
  const dependencies = host.store.dependencies.require(record.id);
  const endsAt = dueAt(record.context) ?? Infinity;
  const counts = { succeeded: 0, failed: 0 };
  record.seenOrder = host.store.head.order;
  for (const { standing, record: dependency } of standingsOf(host.runs, dependencies)) {
    yield;
    if (standing === 'unfinished') continue;
    if (dependency && dependency.updatedAt > endsAt)
      record.seenOrder = Math.min(record.seenOrder, dependency.finishOrder - 1);
    else counts[standing === 'completed' ? 'succeeded' : 'failed']++;
  }
  sendTally(host, run, dependencies, counts, record.context.wakeAt);
  host.deadlocks.suspect(run);
}

function sendTally(
  host: Host,
  run: Run,
  { ids, mode, quorum }: Dependencies,
  counts: { succeeded: number; failed: number },
  wakeAt: number | undefined,
): void {
  const tally = { ...emptyTally(mode, ids.length, quorum), ...counts };
  send(host, run, { type: 'tally.counted', tally, wakeAt });
}
