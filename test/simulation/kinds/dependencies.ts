import assert from 'node:assert/strict';
import type { RunError } from '../../../src/contract/errors.js';
import { mustStop } from '../laws/cancels.js';
import type { SavedRun } from '../saved-run.js';
import type { Untyped, Visit } from './kind.js';
import { type ModeSpec, needed } from './modes.js';
import { checkTimedOut, earliestTimeout, latestTimeout, type Timed } from './timing.js';

/** A step that waits for runs: for chosen `ids`, or else for its own children. */
type Waiting = Visit<Timed & { wanted: ModeSpec; ids?: string[]; cancelRemaining: boolean }>;

export function checkWaitMet(visit: Waiting, ids: string[], results: Record<string, Untyped>): void {
  const { world, step } = visit;
  const isSettled = step.wanted.mode === 'settled';
  const entries = Object.entries(results);
  if (isSettled) world.count('a wait settled');
  if (entries.length < needed(step.wanted, ids.length)) checkTooFewInTime(visit, ids, 'continue');
  if (step.wanted.mode === 'any') assert.ok(entries.length <= 1);

  let lastOrder = 0;
  for (const [id, entry] of entries) {
    assert.ok(ids.includes(id), `${id} is not one of its dependencies`);
    if (isSettled && entry.status !== 'completed') {
      checkFault(visit, id, entry.status);
      continue;
    }
    const state = isSettled ? entry.state : entry;
    const dependency = world.history.byPath(state.path);
    assert.deepEqual([dependency?.id, dependency?.status, dependency?.state], [id, 'completed', state]);
    const { finishOrder, updatedAt, finishedAsOf = updatedAt } = (dependency as SavedRun).record;
    assert.ok(
      finishedAsOf <= latestTimeout(visit),
      `${id} completed after the timeout, but is in the result`,
    );
    lastOrder = Math.max(lastOrder, finishOrder);
  }
  for (const id of ids) {
    const other = surelyPresent(visit, id);
    // One that finished during a long count, before it had a waiter, is timed by its save.
    const endsAt = Math.min(latestTimeout(visit), deadlineOf(visit));
    const isLate = other && (other.record.finishedAsOf ?? other.updatedAt) > endsAt;
    if (other?.status === 'completed' && other.record.finishOrder < lastOrder && !isLate)
      assert.ok(id in results, `${id} completed earlier, but is not in the result`);
    // Nobody else waits for a run's own children. One that settled by failing was not left, and may be retried.
    if (other && step.cancelRemaining && !step.ids && !(id in results))
      mustStop(world, other, visit.leftAt, `${id} was left running`);
  }
}

export function checkWaitFailed(visit: Waiting, ids: string[], error: RunError): void {
  const { code, dependencies = [], cycle = [] } = error;
  if (code === 'wait_timeout') checkTooFewInTime(visit, ids, 'fail');
  else if (code === 'deadlock') checkCycle(visit, ids, cycle);
  else {
    const { wanted } = visit.step;
    assert.deepEqual([code, wanted.mode === 'settled'], ['wait_unsatisfiable', false]);
    assert.ok(ids.length - dependencies.length < needed(wanted, ids.length), 'it could still be met');
    for (const { id, status } of dependencies) checkFault(visit, id, status);
  }
}

function checkTooFewInTime(visit: Waiting, ids: string[], onTimeout: 'fail' | 'continue'): void {
  checkTimedOut(visit, onTimeout);
  const inTime = ids
    .map((id) => surelyPresent(visit, id))
    .filter((run) => run?.status === 'completed' && run.updatedAt < earliestTimeout(visit));
  assert.ok(inTime.length < needed(visit.step.wanted, ids.length), 'it timed out, though it was met in time');
}

function checkFault(visit: Waiting, id: string, status: string): void {
  if (status === 'missing') assert.notEqual(visit.step.ifMissing, 'wait', `it did not wait for ${id}`);
  const dependency = surelyPresent(visit, id);
  if (dependency === undefined) return;
  const wasRetried = dependency.events('retried').some(([, at]) => at >= visit.enteredAt);
  assert.ok(dependency.status === status || wasRetried, `${id} was not ${status}`);
}

function checkCycle({ world, run, step }: Waiting, ids: string[], cycle: readonly string[]): void {
  assert.equal(step.timing.timeout, undefined, 'its timeout would have ended the deadlock');
  assert.ok(cycle[0] === run.id && ids.includes(cycle[1] ?? run.id), 'its cycle does not start with it');
  for (const [index, id] of cycle.entries()) {
    const next = world.history.latest(cycle[(index + 1) % cycle.length]);
    const waits = (world.history.latest(id) as SavedRun).spec.steps.flatMap((one) => one.calls ?? one);
    const mayWait = next?.parentId === id || waits.some((one) => one.ids?.includes(next?.id));
    assert.ok(mayWait, `${id} never waits for ${next?.id}`);
  }
}

/** From the run's events, since a finished run shows none. */
function deadlineOf({ world, run, leftAt }: Waiting): number {
  const [, since] = run.events('started', 'retried').findLast(([, at]) => at <= leftAt);
  return since + (world.scenario.workflows[run.workflow].deadline ?? Infinity);
}

/** A run that was dispatched after the wait began, or pruned before, may be missing for it. */
function surelyPresent({ world, step, enteredAt }: Waiting, id: string): SavedRun | undefined {
  const dependency = world.history.kept.get(id);
  return dependency && (!step.ids || dependency.createdAt < enteredAt) ? dependency : undefined;
}
