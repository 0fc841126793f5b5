import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import type { RunCommand } from '../../rules/commands.js';
import type { Registry } from '../../rules/registry.js';
import { drain, type Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { replacedAmong } from '../../views/bulk/replaced.js';
import { blamedUnlessUndone, downstreamOf } from '../../views/downstream.js';
import { runsToRetry } from '../../views/upstream.js';
import type { CatchUp } from '../runs/catch-up.js';
import type { Run } from '../runs/run.js';
import type { Steering } from '../runs/steering.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Sweeps } from '../sweeps/sweeps.js';
import { checkNotDoomed } from './doomed.js';

interface Parts {
  readonly store: Store;
  readonly registry: Registry;
  readonly runs: WorkingSet;
  readonly catchUp: CatchUp;
  readonly steering: Steering;
  readonly sweeps: Sweeps;
}

/** Retries all the runs concerned, or none. The named one begins its step when a sweep has retried the rest. */
export function* retry(
  parts: Parts,
  { id, dependencies, dependents }: Extract<RunCommand, { type: 'retry' }>,
): Work {
  const { store, runs, catchUp, steering, sweeps } = parts;
  // Its children are still being cancelled.
  while (sweeps.hasAny(id, 'abandon')) yield (resume) => sweeps.afterAll(id, resume, 'abandon');
  const upstream = yield* runsToRetry(runs, id, dependencies);
  const downstream = dependents ? yield* downstreamOf(runs, upstream, blamedUnlessUndone) : [];
  const replaced = yield* replacedAmong(runs, downstream);
  const failed = [...upstream, ...downstream.filter((other) => !replaced.has(other))];
  for (const next of failed) {
    const record = runs.peek(next);
    if (record?.status === 'failed') yield* checkRetriable(parts, record);
    if (failed.length > 1) yield;
  }
  const run = yield* catchUp.load(id);
  // Another call may have come first, while the others were being found.
  drain(runsToRetry(runs, id, false));
  if (failed.length > 1)
    sweeps.start({ kind: 'retry', id, ids: failed.filter((other) => other !== id), order: store.head.order });
  steering.retry(run as Run);
}

export function* checkRetriable(parts: Parts, record: RunRecord): Work {
  checkCode(parts.registry, record);
  if (record.hasBoundChildren) yield* checkNotDoomed(parts, record);
}

function checkCode(registry: Registry, record: RunRecord): void {
  const reason = registry.whyBlocked(record);
  if (reason === undefined) return;
  const code = registry.get(record.workflow, record.version) ? 'unknown_step' : 'unknown_workflow';
  throw new WaitstateError(code, `Run ${quote(record.id)} cannot be retried. ${reason}`, { id: record.id });
}
