import assert from 'node:assert/strict';
import type { RunError } from '../../../src/contract/errors.js';
import { callNamed } from '../kinds/script.js';
import type { SavedRun, Stay } from '../saved-run.js';
import type { World } from '../world.js';
import { type Law, saw } from './change.js';

/** A run's undos, as the disk has them. */
interface Undos {
  /** In the order they are due: the latest step first. */
  readonly due: Stay[];
  /** How many of those have succeeded or given up. */
  readonly ended: number;
  readonly errors: RunError[];
}

export function undosOf({ history }: World, run: SavedRun): Undos {
  const { id, record } = run;
  const errors = Array.from({ length: record.undoErrors }, (_, i) => history.store.undoErrors.require(id, i));
  const names = [
    ...run.events('stepCompensated').map(([, , step]) => step),
    ...errors.map(({ step }) => step),
  ];
  const ended = names.filter((name) => name !== 'onCancel').length;
  const due = [...run.completed, ...(run.current?.step.calls ? [run.current] : [])]
    .flatMap((stay) => (stay.step.undo ? stay : undoneCalls(stay)))
    .reverse();
  const total = ended + (record.status === 'cancelled' ? 0 : record.context.undos);
  // Its handler succeeded in spite of being aborted.
  if (total === due.length + 1 && run.current?.step.undo && run.count('compensating') > 0)
    due.unshift(run.current);
  assert.equal(total, due.length, 'it does not have one undo for each step that succeeded');
  return { due, ended, errors };
}

/** A call that a retry made again keeps its one undo, and its turn. */
function undoneCalls(stay: Stay): Stay[] {
  const names = new Set(stay.calls.map(([name]) => name));
  return [...names]
    .map((name) => ({ ...stay, call: callNamed(stay.step, name) }))
    .filter(({ call }) => call.undo);
}

export const undosAreAccountedFor: Law = (change) => {
  const { world, run } = change;
  const { handlers } = world;
  const { spec, current } = run;
  const { status } = run.record;
  const { due, ended, errors } = undosOf(world, run);
  const mayLackCode = (step?: Stay['step']) => (step?.absentFrom ?? spec.absentFrom) !== undefined;
  const wasBlocked = run.count('blocked') > 0;
  if (ended > 0) assert.ok(run.isCancelled || spec.compensateOnFailure, 'nobody asked for its undos');

  // Each that has ended is the next of those that succeeded, or the next of those that gave up.
  const succeeded = run.events('stepCompensated').map(([, , step]) => step);
  const fitsFrom = (successes: number, failures: number): boolean => {
    if (successes + failures === ended) return true;
    const stay = due[successes + failures];
    const task = handlers.taskOf(run, stay, 'undo');
    const { step, code } = errors[failures] ?? {};
    const lacksCode = code === 'unknown_step' && (wasBlocked || mayLackCode(stay.step));
    return (
      (succeeded[successes] === stay.step.name &&
        task.values.size > 0 &&
        fitsFrom(successes + 1, failures)) ||
      (step === stay.step.name && (task.gaveUp || lacksCode) && fitsFrom(successes, failures + 1))
    );
  };
  assert.ok(fitsFrom(0, 0), 'an undo was passed over, or came out of turn');

  if (!saw(change, 'cancelled', 'failed') || !run.isFinished || !current) return;
  // Without the code of any undo, a failure leaves the run as it is, to be retried.
  const mustUndo =
    status === 'cancelled' || (spec.compensateOnFailure && !due.every(({ step }) => mayLackCode(step)));
  if (!mustUndo) return;
  assert.equal(ended, due.length, 'it finished with steps left to undo');
  if (errors.length > 0) world.count('an undo gave up');
  if (due[0] === current) world.count('undone in spite of its abort');
  // A call from before a retry belongs to the failure.
  const retriedAt = run.events('retried').at(-1)?.[1] ?? -1;
  if (due.some(({ call }) => call)) world.count("a script's call was undone");
  for (const call of mayLackCode(current.step) ? [] : (current.step.calls ?? [])) {
    const { effectiveCallAt = -1 } = handlers.taskOf(run, { ...current, call });
    const isUndone = due.some((one) => one.call === call && one.ticks === current.ticks);
    assert.ok(
      !call.undo || effectiveCallAt <= retriedAt || isUndone,
      `${call.name} succeeded, but was not undone`,
    );
  }
  if (current.step.kind === 'step' && current.step.undo && !mayLackCode(current.step)) {
    // One that ran ahead of the disk is forgotten.
    const { effectiveCallAt = -1 } = handlers.taskOf(run, current);
    const isDue = effectiveCallAt > retriedAt && world.scenario.options.durability === 'step';
    assert.ok(!isDue || due[0] === current, `${current.step.name} succeeded, but was not undone`);
  }
  if (status === 'cancelled' && spec.onCancel && !wasBlocked) {
    const endings = [...succeeded, ...errors.map(({ step }) => step)].filter((name) => name === 'onCancel');
    assert.equal(endings.length, 1, 'its onCancel did not end exactly once');
  }
};
