import { runsHandlers } from '../../../machines/needs.js';
import { needAt } from '../../../machines/position.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Scheduler } from '../scheduler.js';
import type { LocalExecutor } from '../tasks/local-executor.js';
import { REPLAYS_LINE, UNNAMED_LINE } from '../tasks/tickets.js';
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
 * each pass takes its turn, and while too many sweeps are under way both wait on disk. So does a replay while too many
 * are waiting for room.
 */
export function postpones(parts: Parts, run: Run): boolean {
  const { scheduler, executor, runs } = parts;
  const { record, isNewPass, resident } = run;
  run.isNewPass = false;
  if (resident?.mustGiveWay) {
    resident.mustGiveWay = false;
    return takeTurn(parts, run);
  }
  const lacksRoom = !resident && runs.replays.isCrowded && needsReplay(record);
  const isCrowded = scheduler.isCrowded || lacksRoom;
  if (!isNewPass && !isCrowded) return false;
  const need = needAt(record);
  const startsRuns = need === 'startChildren' || need === 'startChild' || (need === 'runScript' && !resident);
  const mayMultiply = startsRuns || (isNewPass && !runsHandlers(need));
  // A run with a ticket has already waited in line, and must not be sent back again.
  if (!mayMultiply || record.tickets.length > 0 || record.context.isPaused) return false;
  if (!isCrowded) return takeTurn(parts, run);
  run.isDue = false;
  executor.claims.shelve(run, lacksRoom ? REPLAYS_LINE : UNNAMED_LINE);
  return true;
}

function needsReplay({ kind, script }: RunRecord): boolean {
  return kind === 'script' && script?.visit !== undefined;
}

function takeTurn({ scheduler, transitions }: Parts, run: Run): true {
  scheduler.sweep(() => (run.isDue && scheduler.phase !== 'closing' ? transitions.advance(run) : undefined));
  return true;
}

/** Brings back a run whose turn in a queue has come. If it has tasks, they are ready when this returns. */
export function* prepare({ runs, transitions, catchUp }: Parts, id: string): Work<Run | undefined> {
  const run = runs.load(id);
  if (run === undefined) return undefined;
  transitions.advance(run);
  return runsHandlers(needAt(run.record)) ? yield* catchUp.load(id) : run;
}
