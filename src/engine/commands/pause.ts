import { isCompensation } from '../../../machines/compensation.js';
import { checkUnfinished } from '../../rules/refusals.js';
import { statusAt } from '../../rules/status.js';
import type { Events } from '../runs/events.js';
import type { Run } from '../runs/run.js';
import type { Transitions } from '../runs/transitions.js';
import type { Executor } from '../tasks/executor.js';

interface Parts {
  readonly transitions: Transitions;
  readonly events: Events;
  readonly executor: Executor;
  suspect(run: Run): void;
}

export function pause(parts: Parts, run: Run): void {
  if (setPaused(parts, run, true)) parts.executor.withdraw(run);
}

export function resume(parts: Parts, run: Run): void {
  if (!setPaused(parts, run, false)) return;
  parts.transitions.advance(run);
  parts.suspect(run);
}

/** False if that changes nothing. */
function setPaused({ transitions, events }: Parts, run: Run, isPaused: boolean): boolean {
  const { record } = run;
  checkUnfinished(record);
  if (record.context.isPaused === isPaused || isCompensation(record.kind)) return false;
  events.record(run, isPaused ? 'paused' : 'resumed');
  if (run.program) {
    transitions.send(run, { type: isPaused ? 'pause' : 'resume' });
    record.status = statusAt(record);
  } else {
    // A blocked run has no machine to tell. It starts from this context when its code is back.
    record.context = { ...record.context, isPaused };
    transitions.touch(run);
  }
  return true;
}
