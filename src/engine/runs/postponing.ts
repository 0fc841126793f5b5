import { runsHandlers } from '../../../machines/needs.js';
import { needAt } from '../../../machines/position.js';
import type { Work } from '../../rules/work.js';
import type { Scheduler } from '../scheduler.js';
import type { LocalExecutor } from '../tasks/local-executor.js';
import type { CatchUp } from './catch-up.js';
import type { Run } from './run.js';
import type { Transitions } from './transitions.js';
import type { WorkingSet } from './working-set.js';

interface Parts {
  readonly scheduler: Scheduler;
  readonly runs: WorkingSet;
  readonly executor: LocalExecutor;
  readonly transitions: Transitions;
  readonly catchUp: CatchUp;
}

/**
 * A loop need not hold a handler or a wait, and children can start children. Neither would ever give way, so
 * each pass takes its turn, and while too many sweeps are under way both wait on disk.
 */
export function postpones({ scheduler, executor, transitions }: Parts, run: Run): boolean {
  const { record, isNewPass } = run;
  run.isNewPass = false;
  if (!isNewPass && !scheduler.isCrowded) return false;
  const need = needAt(record);
  const mayMultiply = isNewPass ? !runsHandlers(need) : need === 'startChildren' || need === 'startChild';
  // One that has a ticket has had its wait.
  if (!mayMultiply || record.ticket || record.context.isPaused) return false;
  if (scheduler.isCrowded) {
    run.isDue = false;
    executor.shelve(run);
  } else {
    scheduler.sweep(() =>
      run.isDue && scheduler.phase !== 'closing' ? transitions.advance(run) : undefined,
    );
  }
  return true;
}

/** Brings back a run whose turn in a queue has come. If it has tasks, they are ready when this returns. */
export function* prepare({ runs, transitions, catchUp }: Parts, id: string): Work<Run | undefined> {
  const run = runs.load(id);
  if (run === undefined) return undefined;
  transitions.advance(run);
  return runsHandlers(needAt(run.record)) ? yield* catchUp.load(id) : run;
}
