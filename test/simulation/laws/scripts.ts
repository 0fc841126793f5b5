import assert from 'node:assert/strict';
import { callNamed } from '../kinds/script.js';
import { CALL_KINDS, childrenOf } from '../kinds/script-calls.js';
import type { Stay } from '../saved-run.js';
import { mustStop } from './cancels.js';
import { type Change, type Law, saw } from './change.js';
import { arrivalsOf } from './mail.js';

const isScript = (stay: Stay | undefined): stay is Stay => stay?.step.kind === 'script';

/** Each new outcome is held to the rules of its kind of call. */
export const callsAreEarned: Law = (change) => {
  const { world, before, run } = change;
  for (const [place, { name, ending, startedAt, endedAt }] of run.outcomes) {
    const stay = onlyStayOf(change, name);
    if (before?.outcomes.has(place) || !ending || !stay) continue;
    const step = callNamed(stay.step, name);
    const times = { enteredAt: startedAt, parkedAt: startedAt, leftAt: endedAt };
    const ended = { world, run, ...stay, ...times, step, stay: { world, run, ...stay } };
    world.count(`a script's ${step.kind} ${'value' in ending ? 'completed' : 'failed'}`);
    if ('error' in ending) world.count(`a script's call failed with ${ending.error.code}`);
    world.check(`run ${run.id} ended ${name}`, () => {
      if ('value' in ending) CALL_KINDS[step.kind].completed(ended, ending.value);
      else CALL_KINDS[step.kind].failed(ended, 'error' in ending ? ending.error : assert.fail('withdrawn'));
    });
  }
};

/** Undefined if the commit holds several visits to the call's script. */
function onlyStayOf({ run, completed }: Change, call: string): Stay | undefined {
  const stays = [...completed, run.current].filter((stay) => isScript(stay) && callNamed(stay.step, call));
  return stays.length === 1 ? stays[0] : undefined;
}

/** Only a retry takes an outcome back: a failure, or what the script went on to do after one. */
export const outcomesStand: Law = ({ world, before, run }) => {
  for (const [place, earlier] of before?.outcomes ?? []) {
    const outcome = run.outcomes.get(place);
    if (outcome === earlier) continue;
    if (outcome?.ending || !earlier.ending) {
      assert.deepEqual(outcome, earlier, `the saved outcome of ${earlier.name} changed`);
      continue;
    }
    const hasFailedBefore = [...run.outcomes].some(
      ([other, { ending }]) => other <= earlier.after && !ending,
    );
    const isDue = run.count('retried') > 0 && ('error' in earlier.ending || hasFailedBefore);
    assert.ok(isDue, `the saved outcome of ${earlier.name} was taken back`);
    world.count(`a retry reopened a call that had ${'error' in earlier.ending ? 'failed' : 'succeeded'}`);
  }
  const standing = [...run.outcomes.values()].flatMap(({ name, from, ending }) =>
    ending ? `${from} ${name}` : [],
  );
  assert.equal(new Set(standing).size, standing.length, 'a call has two outcomes');
};

/** A signal is in the mailbox or in one outcome. A retry may move it back. */
export const callsConsumeOnce: Law = ({ run }) => {
  for (const step of run.spec.steps) {
    // The outcomes of a visit may be gone before any commit has them.
    const isRevisited = [...run.completed, run.current].filter((stay) => stay?.step === step).length > 1;
    for (const { name } of step.calls?.filter(({ kind }) => kind === 'signal') ?? []) {
      const taken = [...run.outcomes.values()].flatMap(({ name: call, ending }) =>
        call === name && ending && 'value' in ending ? ((ending.value as number) ?? []) : [],
      );
      const numbers = [...taken, ...(run.mail[name] ?? [])];
      assert.equal(new Set(numbers).size, numbers.length, `a signal ${name} was doubled`);
      if (!isRevisited)
        assert.equal(numbers.length, arrivalsOf(run, name).length, `a signal ${name} was lost`);
    }
  }
};

/** No restart, deploy or pause moves a wait's timer, and the run wakes for the nearest. */
export const callTimersHold: Law = ({ world, run }) => {
  const { record, current } = run;
  if (!isScript(current) || run.isFinished || run.isUndoing || run.status === 'blocked') return;
  // A retry has yet to close the calls that the failure cut short.
  if (record.script?.blamed) return;
  for (const { name, startedAt, wakeAt = Infinity, runs } of world.history.store.calls.waitsOf(record)) {
    const { duration, timing } = callNamed(current.step, name);
    if (runs && !runs.tally) continue;
    assert.equal(wakeAt, startedAt + (duration ?? timing.timeout ?? Infinity), `the timer of ${name} moved`);
    if (record.phase === 'waiting')
      assert.ok((run.wakeAt ?? Infinity) <= wakeAt, `it sleeps through the timer of ${name}`);
  }
};

/** The children that a script was running stop with it. */
export const cancelsReachCalls: Law = (change) => {
  const { world, before, run } = change;
  const stay = run.current;
  if (!isScript(stay) || !run.isCancelled || !saw(change, 'cancelled', 'compensating')) return;
  if (before?.isCancelled || before?.isUndoing || run.count('failed') > 0) return;
  const last = [...run.outcomes.values()].filter(({ startedAt }) => startedAt >= stay.enteredAt);
  for (const step of stay.step.calls) {
    if (step.kind !== 'child' || last.some(({ name }) => name === step.name)) continue;
    const [child] = childrenOf({ world, run, step, stay: { world, run, ...stay } });
    if (child) mustStop(world, child, stay.enteredAt, `run ${run.id}: its child was not cancelled with it`);
  }
};
