import assert from 'node:assert/strict';
import { childPath } from '../course.js';
import { deedsOf } from '../deeds.js';
import type { SavedRun, Stay } from '../saved-run.js';
import type { StepSpec } from '../scenario.js';
import type { World } from '../world.js';
import type { Change, Law } from './change.js';

const isNewlyCancelled = ({ before, run }: Change): boolean => run.isCancelled && !before?.isCancelled;

/** By the client, by the parent that runs it as that is cancelled or undone, or by a wait that has gone on without it. */
export const cancelsAreAskedFor: Law = (change) => {
  const { world, run } = change;
  if (!isNewlyCancelled(change)) return;
  const isOwnChild = (parent: SavedRun, stay: Stay | undefined) =>
    stay?.step.kind === 'child' && run.path === childPath(parent.path, stay, 0);
  const callsWithIt = (waiter: SavedRun, stay: Stay | undefined): StepSpec[] =>
    (stay?.step.calls ?? []).filter((call) => {
      const { firstChild, count = 1 } = call.started ?? call;
      const paths = Array.from({ length: count }, (_, index) =>
        childPath(waiter.path, stay, firstChild + index),
      );
      return call.ids?.includes(run.id) || paths.includes(run.path);
    });
  // A sweep takes a cancel to other runs, so its cause may be in an earlier commit.
  const others = world.history.all();
  const cascaded = others.some(
    (other) =>
      other.isCancelled &&
      (isOwnChild(other, other.current) ||
        callsWithIt(other, other.current).some(({ kind }) => kind === 'child')),
  );
  const leftOver = others.some((waiter) =>
    waiter.completed.some((stay) => {
      const { cancelRemaining, ids, uses } = stay.step;
      const wasStarted = uses && run.path.startsWith(`${waiter.path}/${uses[0]}@`);
      return cancelRemaining && (ids?.includes(run.id) || wasStarted || isOwnChild(waiter, stay));
    }),
  );
  const leftByCall = others.some((waiter) =>
    [...waiter.completed, waiter.current].some((stay) =>
      callsWithIt(waiter, stay).some(({ cancelRemaining }) => cancelRemaining),
    ),
  );
  // With no undos of its own, a run that compensates on failure has only its child to stop.
  const hasUndone = (other: SavedRun) =>
    other.count('compensating') > 0 || (other.spec.compensateOnFailure && other.count('failed') > 0);
  const undone = others.some(
    (other) => hasUndone(other) && deedsOf(world, other).some(({ child }) => child === run),
  );
  const wasAskedFor = world.cancelled.has(run.id) || cascaded || leftOver || leftByCall;
  assert.ok(wasAskedFor || undone, 'nobody cancelled it');
  if (!wasAskedFor) world.count('cancelled as its parent began to undo');
  if (cascaded) world.count('cancelled with its parent');
  if (leftOver) world.count('cancelled by cancelRemaining');

  // One that had failed, and was undoing its steps without their code, left its child behind then.
  if (run.current?.step.kind !== 'child' || change.before?.isUndoing) return;
  const child = world.history.byPath(childPath(run.path, run.current, 0));
  if (child)
    mustStop(world, child, run.current.enteredAt, `run ${run.id}: its child was not cancelled with it`);
};

/** By the time that no sweep to cancel it is left on disk. */
export function mustStop(world: World, { path, id }: SavedRun, since: number, problem: string): void {
  world.history.afterSweeps(
    (intent) => intent.kind === 'cancel' && intent.ids.includes(id),
    () => assert.ok(hasStopped(world.history.byPath(path) as SavedRun, since), problem),
  );
}

/** A failed run that was retried meanwhile had stopped too. */
function hasStopped(run: SavedRun, since: number): boolean {
  return run.isFinished || run.isUndoing || run.events('retried').some(([, at]) => at >= since);
}
