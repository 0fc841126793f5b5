import { isCompensation } from '../../../machines/compensation.js';
import { checkUnfinished } from '../../rules/refusals.js';
import { statusAt } from '../../rules/status.js';
import { Ledger } from '../kinds/script/ledger.js';
import type { ScriptParts } from '../kinds/script/parts.js';
import { mayHaveChanged } from '../kinds/script/present-code.js';
import type { Run } from '../runs/run.js';

export function pause(parts: ScriptParts, run: Run): void {
  if (setPaused(parts, run, true)) parts.executor.withdraw(run);
}

export function resume(parts: ScriptParts, run: Run): void {
  if (!setPaused(parts, run, false)) return;
  // Other code may wait for a signal that came during the pause.
  if (run.record.signalsBuffered > 0 && mayHaveChanged(parts, run)) new Ledger(parts, run).review();
  parts.transitions.advance(run);
  parts.suspect(run);
}

/** False if that changes nothing. */
function setPaused({ transitions, events }: ScriptParts, run: Run, isPaused: boolean): boolean {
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
