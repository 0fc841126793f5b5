import { NEEDS, type Need } from '../../../machines/needs.js';
import { needAt } from '../../../machines/position.js';
import { StepFailure } from '../../rules/failure.js';
import { deadlineExceeded } from '../../rules/time.js';
import type { Work } from '../../rules/work.js';
import type { Host } from '../host.js';
import type { Job } from '../jobs.js';
import type { Run, Visit } from '../run.js';
import { completeStep, failStep } from '../transitions.js';
import { startChild, startChildren } from './children.js';
import { runOnCancel, runUndo } from './compensation.js';
import { countDependencies } from './dependencies.js';
import { openGate, skipGate } from './gates.js';
import { runHandler, settleHandler } from './handler.js';
import { runItems } from './item-runner.js';
import { collectItems, countBranches, countItems, reportItems } from './items.js';
import { reportLoop, testLoop } from './loops.js';
import { collectSignals, countSignals, reportSignals } from './signals.js';
import { reportTimeout, scheduleWake } from './time.js';
import { collectDependencies, reportDependencies } from './wait-outcome.js';

type ActiveNeed = { [Name in Need]: (typeof NEEDS)[Name] extends 'waits' ? never : Name }[Need];

/** Each may throw a `StepFailure`, provided it has changed nothing that a retry would trip over. */
const MEET: Record<ActiveNeed, (host: Host, visit: Visit<never>) => ReturnType<Job>> = {
  runHandler,
  startChildren,
  startChild,
  countItems,
  countBranches,
  runItems,
  countDependencies,
  countSignals,
  openGate,
  scheduleWake,
  testLoop,
  collectItems,
  reportItems,
  collectDependencies,
  reportDependencies,
  collectSignals,
  reportSignals,
  skipGate,
  reportTimeout,
  reportLoop,
  finishStep: (host, { run }) => completeStep(host, run),
  settleHandler,
  runUndo,
  runOnCancel,
};

/** Does what a run's position calls for. A transition and a restore both end here. */
export function advance(host: Host, run: Run, isNewPass: boolean): void {
  if (run.isAdvancing) return;
  run.isAdvancing = true;
  // A loop need not hold a handler or a wait, so each pass takes its turn, and none begins during close().
  if (isNewPass) host.jobs.add(() => (host.slots.isClosed ? undefined : meetNeed(host, run)));
  else host.jobs.addFirst(() => meetNeed(host, run));
}

function meetNeed(host: Host, run: Run): ReturnType<Job> {
  run.isAdvancing = false;
  const { program, record } = run;
  const need = needAt(record);
  if (!program || need === undefined || run.activity || NEEDS[need] === 'waits') return;
  // Only a compensating run can outlive its step, and its needs allow for that.
  const visit = { run, program, step: program.steps.get(record.step as string) as never };
  try {
    if (NEEDS[need] === 'begins' && host.reach.underWay(run).length === 0) {
      if (record.context.isPaused) return;
      checkMayBegin(host, visit);
    }
    const work = MEET[need as ActiveNeed](host, visit);
    return work && guarded(host, run, work);
  } catch (failure) {
    fail(host, run, failure);
  }
}

function* guarded(host: Host, run: Run, work: Work): Work {
  try {
    yield* work;
  } catch (failure) {
    fail(host, run, failure);
  }
}

function fail(host: Host, run: Run, failure: unknown): void {
  if (!(failure instanceof StepFailure)) throw failure;
  failStep(host, run, failure.at(run.record.workflow, run.record.step as string));
}

function checkMayBegin({ environment }: Host, { run: { record }, program }: Visit): void {
  const { deadlineAt } = record.context;
  if (deadlineAt !== undefined && deadlineAt <= environment.now()) throw deadlineExceeded(deadlineAt);
  const { maxTransitions } = program.limits;
  if (record.transitions <= maxTransitions) return;
  throw new StepFailure(
    'limit_exceeded',
    `the run has entered more than maxTransitions (${maxTransitions}) steps.`,
  );
}
