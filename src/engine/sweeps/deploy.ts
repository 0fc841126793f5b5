import { isFinished } from '../../contract/statuses.js';
import type { Definition } from '../../definition/definition.js';
import type { Registry } from '../../rules/registry.js';
import { ROOM, type Work } from '../../rules/work.js';
import type { CensusGroup } from '../../store/census.js';
import { indexEntryOf } from '../../store/index-entry.js';
import { UNNAMED } from '../../store/ready.js';
import type { Store } from '../../store/store.js';
import { statusRanges } from '../../views/list.js';
import type { Transitions } from '../runs/transitions.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';

export interface DeployParts {
  readonly store: Store;
  readonly registry: Registry;
  readonly runs: WorkingSet;
  readonly scheduler: Scheduler;
  readonly transitions: Transitions;
}

/**
 * Blocks the runs whose code has gone, resumes those whose code is back, and moves those whose step names another
 * queue. It saves no intent, and ends early at a close: the census tells the next engine what is left.
 */
export function* deploy(parts: DeployParts, concerns: (workflow: string) => boolean): Work {
  const { store, registry, runs, scheduler, transitions } = parts;
  for (const { record } of runs.all()) {
    const run = runs.get(record.id);
    if (run && concerns(record.workflow) && run.revision !== registry.revision)
      yield transitions.advance(run);
  }
  const isOutOfDate = (group: CensusGroup): boolean =>
    !isFinished(group.status) && concerns(group.workflow) && !agreesWithCode(registry, group);
  for (const range of statusRanges(store, isOutOfDate)) {
    for (const id of store.runs.statuses.idsIn(range)) {
      if (scheduler.phase === 'closing') return;
      const record = runs.peekSound(id);
      const mustChange = record !== undefined && isOutOfDate(indexEntryOf(record));
      if (mustChange) transitions.advance(runs.admit(record));
      yield mustChange ? ROOM : undefined;
    }
  }
}

/** `inUse` holds the editions that its runs go by, if that is known. */
export function savePlan(
  { store, registry }: DeployParts,
  definition: Definition,
  inUse?: ReadonlySet<number>,
): void {
  store.plans.put(registry.succeed(definition, store.plans.get(definition.name, definition.version), inUse));
}

/** For definitions that have just been registered. Resolves once each of their runs has the new code, or is blocked. */
export function startDeploy(parts: DeployParts, definitions: readonly Definition[]): Promise<void> {
  const { scheduler } = parts;
  const names = new Set(definitions.map(({ name }) => name));
  for (const definition of definitions) savePlan(parts, definition);
  return new Promise((resolve) =>
    scheduler.result(function* () {
      yield* deploy(parts, (workflow) => names.has(workflow));
      resolve();
    }),
  );
}

function agreesWithCode(registry: Registry, group: CensusGroup): boolean {
  const { workflow, version, status, queue } = group;
  if ((registry.whyBlocked(group) !== undefined) !== (status === 'blocked')) return false;
  if (status !== 'blocked' && registry.isBehind(group)) return false;
  if (queue === undefined) return true;
  // Only its record tells which step it is undoing.
  if (status === 'compensating') return false;
  const step = registry.get(workflow, version)?.steps.get(group.step as string);
  return step === undefined || !('queue' in step) || (step.queue ?? UNNAMED) === queue;
}

/** One warning for each reason, however many runs share it. */
export function warnOfBlockedRuns({ store, registry }: DeployParts): void {
  const counts = new Map<string, number>();
  for (const group of store.census.groups()) {
    const reason = isFinished(group.status) ? undefined : registry.whyBlocked(group);
    if (reason !== undefined) counts.set(reason, (counts.get(reason) ?? 0) + group.count);
  }
  for (const [reason, count] of counts) {
    const runs = count === 1 ? '1 run is' : `${count} runs are`;
    process.emitWarning(`${runs} blocked. ${reason}`, {
      type: 'WaitstateWarning',
      code: 'WAITSTATE_BLOCKED',
    });
  }
}
