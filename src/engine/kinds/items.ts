import type { forEachChart } from '../../../machines/steps/for-each.js';
import { emptyTally, type Tally } from '../../../machines/tally.js';
import { quote } from '../../contract/text.js';
import type { ForEachStep, ParallelStep } from '../../definition/definition.js';
import { crashLoop } from '../../rules/crashes.js';
import { StepFailure } from '../../rules/failure.js';
import { originalName } from '../../rules/identity.js';
import {
  forEachError,
  forEachPatch,
  type ItemProgress,
  isSameList,
  parallelPatch,
} from '../../rules/items.js';
import { readItems, readQuorum } from '../../rules/reading.js';
import { afterMerging, type MergedKeys } from '../../rules/timeouts.js';
import { drain, type Work } from '../../rules/work.js';
import type { Layer } from '../../state/layers.js';
import type { Leftovers } from '../runs/leftovers.js';
import type { Run, Visit } from '../runs/run.js';
import type { Supervisor } from '../runs/supervisor.js';
import { begunCount, type ItemParts, type ItemStep, ItemTasks, leaveItems } from './item-tasks.js';
import type { Kind, PhaseOf } from './kind.js';

interface Parts extends ItemParts {
  readonly leftovers: Leftovers;
  readonly supervisor: Supervisor;
}

type Phase = PhaseOf<typeof forEachChart>;

export function forEachKind(parts: Parts): Kind<ForEachStep, Phase> {
  return {
    phases: {
      counting({ run, program, step }) {
        const state = parts.states.of(run);
        const total = readItems(state, step.itemsKey, program.limits).length;
        return count(
          parts,
          run,
          emptyTally(step.mode, total, readQuorum(step.quorum, parts.states.viewOf(run))),
          step.itemsKey,
        );
      },
      running(visit) {
        countedItems(parts, visit);
        visit.run.record.itemsKey ??= visit.step.itemsKey;
        return offer(parts, visit, undefined);
      },
      *met(visit) {
        const progress = yield* readProgress(parts, visit.run);
        finish(
          parts,
          visit,
          forEachPatch(visit.step, countedItems(parts, visit), progress, visit.program.limits),
        );
      },
      unmet: (visit) => report(parts, visit),
    },
    abandon: (run) => abandon(parts, run),
  };
}

export function parallelKind(parts: Parts): Kind<ParallelStep, Phase> {
  const { branches } = parts.store;
  return {
    phases: {
      // The names are kept, so that a deploy which adds or reorders branches mixes up no results.
      counting({ run, step }) {
        const names = branches.get(run.record.id) ?? [...step.handlers.keys()];
        branches.put(run.record.id, names);
        return count(parts, run, emptyTally('all', names.length, undefined), undefined);
      },
      running: (visit) => offer(parts, visit, branches.require(visit.run.record.id)),
      *met(visit) {
        const { run, program, step } = visit;
        const { record } = run;
        const patch = parallelPatch(yield* readProgress(parts, run), program.limits);
        // So that the undo of a later pass does not take this patch for that of a branch which failed.
        const merged =
          step.compensate &&
          afterMerging(
            record.merged,
            originalName(record.aliases, step.name),
            record.context.pass,
            parts.states.of(run).values,
            patch,
          );
        finish(parts, visit, patch, merged);
      },
      unmet: (visit) => report(parts, visit),
    },
    abandon: (run) => abandon(parts, run),
  };
}

/** On a retry, the items that succeeded still count, unless the list has changed. The others start afresh. */
function* count(
  { store, states, supervisor, transitions, leftovers }: Parts,
  run: Run,
  tally: Tally,
  itemsKey: string | undefined,
): Work {
  const { record } = run;
  const isOtherList = (): boolean =>
    record.itemCount !== tally.total ||
    (itemsKey !== undefined && !isSameList(states.of(run), record.itemsKey ?? itemsKey, itemsKey));
  if (record.itemCount > 0 && isOtherList()) {
    leftovers.dropItems(record);
    // A new pass, so that no item gets the key of the old list's. The next actor starts from this context.
    supervisor.release(run);
    record.context = { ...record.context, pass: record.context.pass + 1 };
    transitions.touch(run);
    return transitions.advance(run);
  }
  const begun = begunCount(record);
  let succeeded = 0;
  for (let index = 0; index < begun; index++) {
    if (store.items.get(record.id, index)?.[0] === 'succeeded') succeeded++;
    else store.items.delete(record.id, index);
    yield;
  }
  record.itemCount = tally.total;
  record.itemsKey = itemsKey;
  record.items = { ended: 0, unbegun: tally.total - begun, sizeBytes: 0, retryAt: undefined };
  transitions.send(run, { type: 'tally.counted', tally: { ...tally, succeeded } });
}

function* offer(parts: Parts, visit: Visit<ItemStep>, branches: readonly string[] | undefined): Work {
  const { run } = visit;
  const failure = crashLoop(run.record, parts.maxRecoveries);
  if (failure) throw failure;
  const source = new ItemTasks(parts, visit, branches);
  yield* source.restore(parts.executor.underWay(run));
  run.tasks = [source];
  parts.executor.offer(run);
}

function finish(
  { states, leftovers, transitions }: Parts,
  { run, program }: Visit,
  patch: Layer,
  merged?: MergedKeys,
): void {
  states.apply(run, patch, program.limits);
  if (merged?.size) run.record.merged = merged;
  leftovers.dropItems(run.record);
  transitions.completeStep(run);
}

/** The undo of a step that is cut short sees the items that have ended, whose rows a cancel or a rerun deletes. */
function abandon(parts: Parts, run: Run): void {
  const { store, undos } = parts;
  const { record } = run;
  if (!run.isStepCompensable) return;
  if (record.phase === 'running') leaveItems(parts, run, store.branches.get(record.id));
  const ended = drain(readProgress(parts, run)).flatMap((progress, index) =>
    progress && progress[0] !== 'retrying' ? [[index, progress] as const] : [],
  );
  if (ended.some(([, [status]]) => status === 'succeeded'))
    undos.push(run, { fate: { is: 'pieces', ended } });
}

function* report(parts: Parts, { run, step }: Visit<ItemStep>): Work {
  const { workflow, context } = run.record;
  const progress = yield* readProgress(parts, run);
  parts.transitions.failStep(run, forEachError(workflow, step, context.tally as Tally, progress));
}

function countedItems({ states }: Parts, { run, program, step }: Visit<ForEachStep>): readonly unknown[] {
  const items = readItems(states.of(run), step.itemsKey, program.limits);
  if (items.length === run.record.itemCount) return items;
  const counts = `${items.length} items, but the step began with ${run.record.itemCount}`;
  throw new StepFailure(
    'invalid_state',
    `state key ${quote(step.itemsKey)} has ${counts}. Retry to start it again.`,
  );
}

function* readProgress({ store }: Parts, { record }: Run): Work<(ItemProgress | undefined)[]> {
  const progress: (ItemProgress | undefined)[] = [];
  for (let index = 0; index < begunCount(record); index++)
    yield void progress.push(store.items.get(record.id, index));
  return progress;
}
