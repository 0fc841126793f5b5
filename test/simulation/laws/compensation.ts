import assert from 'node:assert/strict';
import type { RunError } from '../../../src/contract/errors.js';
import type { Undo } from '../../../src/store/undos.js';
import { type Deed, deedsOf } from '../deeds.js';
import type { Task } from '../handlers.js';
import type { Untyped } from '../kinds/kind.js';
import type { SavedRun } from '../saved-run.js';
import type { World } from '../world.js';
import { mustStop } from './cancels.js';
import { type Law, saw } from './change.js';

const nameOf = ({ step, call }: Undo): string => call?.name ?? step;
const countOf = (names: readonly string[], name: string) => names.filter((one) => one === name).length;

/** A run's undos: what the disk says of them, beside what their handlers have seen. */
export class Undos {
  readonly deeds: Deed[];
  /** Those whose undos have started, in that order. */
  readonly begun: Deed[];
  readonly stack: Undo[];
  readonly errors: RunError[];
  /** The names of the undos that have succeeded, that have given up, and that were listed for want of code. */
  readonly succeeded: string[];
  readonly gaveUp: string[];
  readonly lackedCode: string[];

  constructor(world: World, run: SavedRun) {
    const { undos } = world.history.store;
    const { id, record } = run;
    this.deeds = deedsOf(world, run).filter(({ spec }) => spec.undo);
    this.begun = this.deeds
      .filter(({ undo }) => undo.firstCall !== undefined)
      .sort((a, b) => a.undo.firstCall.number - b.undo.firstCall.number);
    this.stack = Array.from({ length: record.context.undos }, (_, i) => undos.get(id, i) ?? []).flat();
    this.errors = run.compensationErrors ?? [];
    const listed = (lacksCode: boolean) =>
      this.errors.flatMap(({ step, call, code }) =>
        step !== 'onCancel' && (code === 'unknown_step') === lacksCode ? (call ?? step) : [],
      );
    this.succeeded = run
      .events('stepCompensated')
      .flatMap(([, , step, , , , call]) => (step === 'onCancel' ? [] : (call ?? step)));
    this.gaveUp = listed(false);
    this.lackedCode = listed(true);
  }

  /** How many undos of the step or call have ended. One that lacked its code is listed under its step. */
  endedOf({ name, stay }: Deed): number {
    const lacking = this.lackedCode.filter((one) => one === name || one === stay.step.name);
    return countOf([...this.succeeded, ...this.gaveUp], name) + lacking.length;
  }

  /** Checks that each of these has been undone, or listed. */
  checkEnded(deeds: readonly Deed[], problem: string): void {
    const unbegun = deeds.filter((deed) => !this.begun.includes(deed));
    for (const deed of unbegun) {
      const namesakes = [...this.begun, ...unbegun].filter(({ name }) => name === deed.name);
      const isListed = this.lackedCode.some((one) => one === deed.name || one === deed.stay.step.name);
      assert.ok(isListed && this.endedOf(deed) >= namesakes.length - 1, `${problem}: ${deed.name}`);
    }
  }
}

/** For an undo's handler, as it starts. `value` is what that of a script's call was given. */
export function checkUndoStart(
  world: World,
  run: SavedRun,
  task: Task,
  state: Untyped,
  value: unknown,
): void {
  const undos = new Undos(world, run);
  const deed = undos.deeds.find(({ undo }) => undo === task);
  assert.ok(deed?.hasHappened, 'there is nothing for it to undo');
  const others = undos.begun.filter((one) => one !== deed);
  const ended = undos.succeeded.length + undos.gaveUp.length;
  const isNext =
    (task.firstCall === undefined || undos.begun.at(-1) === deed) &&
    ended <= others.length &&
    ended >= others.length - undos.lackedCode.length &&
    !others.some((other) => deed.isLaterThan(other));
  assert.ok(isNext, 'it ran again after it was saved, or out of turn');
  const later = undos.deeds.filter((one) => one.isLaterThan(deed) && one.isOwed);
  undos.checkEnded(later, 'it came out of turn');

  const { kind, name } = deed.spec;
  if (!deed.isSaved)
    world.count(`a ${deed.stay.call ? "script's " : ''}${kind} was undone, though cut short`);
  if (kind === 'step') deed.tasks[0].checkReturned(deed.stay.call ? value : state[name], true);
  else if (kind === 'child') checkSeesChild(deed, deed.stay.call ? value : state[name]);
  else checkSeesPieces(world, deed, state);
}

function checkSeesChild({ child, isSaved, wasChildRevived }: Deed, result: Untyped): void {
  // A wait that went on at its timeout has no result, unless the child has completed since.
  const isThere = child?.status === 'completed' && !wasChildRevived;
  if (result === undefined && isSaved && !isThere) return;
  assert.deepEqual(result && { ...result }, child?.state, "it did not get its child's result");
}

function checkSeesPieces(world: World, deed: Deed, state: Untyped): void {
  const { kind, name } = deed.spec;
  assert.ok(name in state, 'it did not get the state after its step');
  for (const [index, task] of deed.tasks.entries()) {
    const output =
      kind === 'parallel'
        ? state[`${name}.b${index}`]
        : state[name].results.find((result) => result.index === index)?.output;
    const isDue = deed.answersFor(task) && !deed.mayLackCode;
    assert.ok(!isDue || output !== undefined, `it does not see part ${index}, which may have succeeded`);
    // The key of a branch that has not succeeded may be left from an earlier lap.
    if (isDue || (output !== undefined && kind === 'forEach')) task.checkReturned(output, true);
    if (deed.isSaved && task.lateValues.has(output)) world.count('an undo saw a late loser');
  }
}

/** For a handler that starts, aborted, while its run is undoing. */
export function checkProbeStart(world: World, run: SavedRun, task: Task): void {
  const undos = new Undos(world, run);
  const deed = undos.deeds.find(({ tasks }) => tasks.includes(task));
  assert.ok(deed && deed.undo.firstCall === undefined, 'it ran again, though no undo depends on it');
  const isOpen = undos.stack.some((undo) => nameOf(undo) === deed.name && undo.fate?.is === 'running');
  assert.ok(isOpen, 'it ran again, though the disk knows how it ended');
  const mayBeLost = task.firstCall?.life < world.life || world.repeats.wasInterrupted(run);
  assert.ok(mayBeLost, 'it ran again, though no crash or close had lost it');
  world.count('a lost handler was run again for its undo');
}

/** Each success that is saved has its entry on the stack until it is undone, and nothing else counts as one. */
export const successesAreStacked: Law = ({ world, run }) => {
  if (run.status === 'completed') return;
  const undos = new Undos(world, run);
  const passes = (name: string, fates: (string | undefined)[]) =>
    new Set(
      undos.stack
        .filter((one) => nameOf(one) === name && fates.includes(one.fate?.is))
        .map(({ pass }) => pass),
    ).size;
  for (const deed of undos.deeds) {
    const namesakes = undos.deeds.filter(({ name }) => name === deed.name);
    const done = countOf([...undos.succeeded, ...undos.gaveUp], deed.name);
    const isRight =
      undos.endedOf(deed) + passes(deed.name, [undefined]) >= namesakes.filter((one) => one.isSaved).length &&
      done + passes(deed.name, [undefined, 'succeeded', 'pieces']) <=
        namesakes.filter((one) => one.hasHappened).length;
    assert.ok(isRight, `it does not have one undo for each step that succeeded: ${deed.name}`);
  }
};

export const undosAreAccountedFor: Law = (change) => {
  const { world, run } = change;
  const { spec, current } = run;
  const { status } = run;
  const undos = new Undos(world, run);
  const { deeds, begun, succeeded, gaveUp, lackedCode, errors } = undos;
  const wasBlocked = run.count('blocked') > 0;
  if (succeeded.length + errors.length > 0)
    assert.ok(run.isCancelled || spec.compensateOnFailure, 'nobody asked for its undos');
  for (const name of lackedCode) {
    const own = deeds.filter((deed) => deed.name === name || deed.stay.step.name === name);
    assert.ok(
      own.some(({ mayLackCode }) => mayLackCode || wasBlocked),
      `${name} was listed, though its code is there`,
    );
  }

  // Each that has begun is the next of those that succeeded, or of those that gave up, unless it lost its code.
  const fitsFrom = (index: number, successes: number, failures: number): boolean => {
    if (
      successes === succeeded.length &&
      failures === gaveUp.length &&
      index >= begun.length - (run.isFinished ? 0 : 1)
    )
      return true;
    if (index === begun.length) return false;
    const { name, undo, stay } = begun[index];
    return (
      (succeeded[successes] === name &&
        undo.values.size > 0 &&
        fitsFrom(index + 1, successes + 1, failures)) ||
      (gaveUp[failures] === name && undo.gaveUp && fitsFrom(index + 1, successes, failures + 1)) ||
      (lackedCode.some((one) => one === name || one === stay.step.name) &&
        fitsFrom(index + 1, successes, failures))
    );
  };
  assert.ok(fitsFrom(0, 0, 0), 'an undo was passed over, or came out of turn');

  if (!saw(change, 'cancelled', 'failed') || !run.isFinished || !current) return;
  // Without the code of any undo, a failure leaves the run as it is, to be retried.
  const hasCode = deeds.some(({ mayLackCode }) => !mayLackCode);
  if (status !== 'cancelled' && !(spec.compensateOnFailure && hasCode)) return;
  // A retry's handlers may be ahead of this commit.
  const mayBeAhead = status === 'failed' && world.isCalling(/^retry /);
  const owed = deeds.filter(({ isOwed, isSaved }) => (mayBeAhead ? isSaved : isOwed));
  undos.checkEnded(owed, 'it finished with work left to undo');
  assert.deepEqual(undos.stack, [], 'it finished with entries on its stack');
  if (errors.length > 0) world.count('an undo gave up');
  if (begun.some(({ stay }) => stay.call)) world.count("a script's call was undone");
  if (status === 'cancelled' && spec.onCancel && !wasBlocked) {
    const endings = [
      ...run.events('stepCompensated').map(([, , step]) => step),
      ...errors.map(({ step }) => step),
    ];
    assert.equal(countOf(endings, 'onCancel'), 1, 'its onCancel did not end exactly once');
  }
  if (!hasCode || wasBlocked || mayBeAhead) return;
  // Without an undo, a wait that its child has failed is over, whatever becomes of the child.
  for (const { child, stay, spec: step } of deedsOf(world, run))
    if (child && (step.undo || child.count('failed') === 0))
      mustStop(
        world,
        child,
        stay.enteredAt,
        `run ${run.id}: its child was not cancelled as it began to undo`,
      );
};
