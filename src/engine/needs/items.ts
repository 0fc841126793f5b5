import { emptyTally, type Tally } from '../../../machines/tally.js';
import { quote } from '../../contract/text.js';
import type { ForEachStep, ParallelStep } from '../../definition/definition.js';
import { StepFailure } from '../../rules/failure.js';
import { forEachError, forEachPatch, type ItemProgress, parallelPatch } from '../../rules/items.js';
import { readItems, readQuorum } from '../../rules/reading.js';
import type { Work } from '../../rules/work.js';
import type { Host } from '../host.js';
import { forgetItems } from '../leftovers.js';
import type { Run, Visit } from '../run.js';
import { applyPatch, stateOf } from '../run-state.js';
import { completeStep, failStep, send } from '../transitions.js';

export type ItemStep = ForEachStep | ParallelStep;

export function countItems(host: Host, { run, program, step }: Visit<ForEachStep>): Work {
  const state = stateOf(host, run);
  const total = readItems(state, step.itemsKey, program.limits).length;
  return sendTally(host, run, emptyTally(step.mode, total, readQuorum(step.quorum, state)));
}

/** The names are kept, so that a deploy which adds or reorders branches mixes up no results. */
export function* countBranches(host: Host, { run, step }: Visit<ParallelStep>): Work {
  const { branches } = host.store;
  const names = branches.get(run.record.id) ?? [...step.handlers.keys()];
  yield* sendTally(host, run, emptyTally('all', names.length, undefined));
  branches.put(run.record.id, names);
}

/** On a retry, the items that succeeded still count, and the others start afresh. */
function* sendTally(host: Host, run: Run, tally: Tally): Work {
  const { record } = run;
  if (record.itemCount !== tally.total) yield* forgetItems(host, record);
  let succeeded = 0;
  for (let index = 0; index < record.itemCount; index++) {
    if (host.store.items.get(record.id, index)?.[0] === 'succeeded') succeeded++;
    else host.store.items.delete(record.id, index);
    yield;
  }
  record.itemCount = tally.total;
  send(host, run, { type: 'tally.counted', tally: { ...tally, succeeded } });
}

export function* collectItems(host: Host, { run, program, step }: Visit<ItemStep>): Work {
  const { limits } = program;
  const progress = yield* readProgress(host, run);
  const patch =
    step.kind === 'parallel'
      ? parallelPatch(progress, limits)
      : forEachPatch(step, countedItems(host, { run, program, step }), progress, limits);
  applyPatch(host, run, patch, limits);
  yield* forgetItems(host, run.record);
  completeStep(host, run);
}

export function* reportItems(host: Host, { run, step }: Visit<ItemStep>): Work {
  const { workflow, context } = run.record;
  failStep(host, run, forEachError(workflow, step, context.tally as Tally, yield* readProgress(host, run)));
}

export function countedItems(host: Host, { run, program, step }: Visit<ForEachStep>): readonly unknown[] {
  const items = readItems(stateOf(host, run), step.itemsKey, program.limits);
  if (items.length === run.record.itemCount) return items;
  const counts = `${items.length} items, but the step began with ${run.record.itemCount}`;
  throw new StepFailure(
    'invalid_state',
    `state key ${quote(step.itemsKey)} has ${counts}. Retry to start it again.`,
  );
}

export function* readProgress({ store }: Host, run: Run): Work<(ItemProgress | undefined)[]> {
  const progress: (ItemProgress | undefined)[] = [];
  for (let index = 0; index < run.record.itemCount; index++) {
    progress.push(store.items.get(run.record.id, index));
    yield;
  }
  return progress;
}
