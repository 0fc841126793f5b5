import assert from 'node:assert/strict';
import { ticksAfter } from '../course.js';
import { inputOf } from '../input.js';
import { KINDS } from '../kinds/index.js';
import { type Law, saw, stillShown } from './change.js';

export const nothingIsLost: Law = ({ world, before, run, events, completed }) => {
  const { workflow, parentId } = run;
  if (before === undefined) {
    const parent = parentId === undefined ? undefined : world.history.latest(parentId);
    const wasStarted = [...(parent?.completed ?? []), parent?.current].some(
      (stay) => stay && run.path.startsWith(`${parent?.path}/${stay.step.name}@${stay.ticks}/`),
    );
    assert.ok(parentId === undefined || wasStarted, 'its start was not saved with it');
    return;
  }
  assert.deepEqual(run.past.slice(0, before.past.length), before.past, 'its saved past changed');
  if (before.status === 'completed' || before.status === 'cancelled')
    assert.deepEqual(events, [], 'it went on after it had finished');
  const last = run.completed.at(-1);
  const input = inputOf(world.scenario, workflow, run.path, last ? ticksAfter(last) : 0);
  for (const [key, value] of Object.entries({ ...before.state, ...input })) {
    const isRewritten = !(key in input) && completed.some(({ step }) => key.startsWith(step.name));
    if (!isRewritten) assert.deepEqual(run.state[key], value, `its saved ${key} was lost or changed`);
  }
};

export const stepsAreEarned: Law = (change) => {
  const { world, run } = change;
  for (const [type] of change.events) world.count(type);
  if (run.blockedReason?.includes('is not registered')) world.count('blocked without its workflow');
  for (const stay of stillShown(change)) {
    const { kind, name } = stay.step;
    world.count(`${kind} completed`);
    if (stay.lap > 0) world.count(`${kind} completed on a later lap`);
    world.check(`run ${run.id} completed ${name}`, () => KINDS[kind].completed({ world, run, ...stay }));
  }
};

export const failuresAreDeserved: Law = (change) => {
  const { world, before, run } = change;
  const { error } = run;
  // A run that undoes its steps failed when it began to.
  const isNew = before?.isUndoing ? saw(change, 'retried') : saw(change, 'failed', 'compensating');
  if (!error || !isNew || !run.current) return;
  const { step } = run.current;
  world.count(`failed with ${error.code}`);
  if (error.code === 'deadline_exceeded') {
    assert.ok(run.current.leftAt >= deadlineOf(change), 'it failed before its deadline');
    return;
  }
  world.count(`${step.kind} failed`);
  const visit = { world, run, ...run.current };
  world.check(`run ${run.id} failed at ${step.name}`, () => KINDS[step.kind].failed(visit, error));
};

/** A paused run may finish the step it is at, and one that undoes its steps not even that. */
export const haltsAreObeyed: Law = ({ run }) => {
  let halt: string | undefined;
  let stepsLeft = 0;
  for (const [type, , , , , , call] of run.timeline) {
    if (type === 'paused' || type === 'compensating') [halt, stepsLeft] = [type, type === 'paused' ? 1 : 0];
    if (type === 'resumed' || type === 'failed' || type === 'cancelled') halt = undefined;
    if (type === 'stepCompleted' && call === undefined) stepsLeft--;
    assert.ok(!halt || (type !== 'waiting' && stepsLeft >= 0), `it went forward while ${halt}`);
  }
  if (!run.isFinished) assert.equal(run.record.context.isPaused, halt === 'paused', 'it forgot a pause');
};

/** No restart, deploy or pause moves a timer. */
export const timersHold: Law = (change) => {
  const { record, current, isFinished, isUndoing } = change.run;
  if (!current || isFinished || isUndoing) return;
  const { wakeAt = Infinity, deadlineAt = Infinity } = change.run;
  assert.equal(deadlineAt, deadlineOf(change), 'its deadline moved');
  if ((record.phase !== 'waiting' && record.phase !== 'sleeping') || record.kind === 'script') return;
  const { step, enteredAt, parkedAt } = current;
  const limit = step.duration ?? step.timing.timeout ?? Infinity;
  assert.ok(enteredAt + limit <= wakeAt && wakeAt <= (parkedAt as number) + limit, 'its timer moved');
};

function deadlineOf({ run }: Parameters<Law>[0]): number {
  return (run.events('started', 'retried').at(-1)?.[1] as number) + (run.spec.deadline ?? Infinity);
}
