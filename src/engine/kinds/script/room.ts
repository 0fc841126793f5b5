import type { Work } from '../../../rules/work.js';
import { sizeOf } from '../../../state/measure.js';
import type { Run } from '../../runs/run.js';
import type { LiveScript } from './live-script.js';
import type { ScriptParts } from './parts.js';

// What a replay keeps of each saved call, besides its value.
const BYTES_PER_ROW = 512;
// How long a script that awaits something other than a call may keep other replays waiting.
const PATIENCE_MS = 1000;

export const NO_ROOM = (): void => {};

/** Waits until a script may be given all the outcomes of the visit that began at that place. Gives what frees the room. */
export function* roomForReplay(
  { store, runs, commits }: ScriptParts,
  run: Run,
  from: number,
): Work<() => void> {
  if (runs.replays.maxBytes === Infinity) return NO_ROOM;
  let sizeBytes = 0;
  for (const [, outcome] of store.calls.outcomesOf(run.record, from)) {
    const ending = outcome?.ending;
    if (outcome)
      sizeBytes += BYTES_PER_ROW + (ending && 'value' in ending ? ending.sizeBytes : sizeOf(ending));
    yield;
  }
  return sizeBytes === 0 ? NO_ROOM : yield* runs.replays.enter(run, sizeBytes + run.sizeBytes, commits);
}

/** A script may await something else on the way, such as a file, and take the rest of its outcomes after that. */
export function leaveOnceReplayed({ scheduler }: ScriptParts, live: LiveScript, leave: () => void): void {
  const isPartWay = (): boolean =>
    live.run.resident === live && live.ledger.progress.isAdrift && live.replay.hasUnmade;
  let cancel: (() => void) | undefined;
  let isOver = false;
  const end = (): void => {
    isOver = true;
    cancel?.();
    leave();
  };
  const look = (): void => {
    if (isOver) return;
    if (isPartWay()) live.whenAtRest(() => scheduler.followUp(look));
    else end();
  };
  if (isPartWay()) cancel = scheduler.alarms.afterRealTime(PATIENCE_MS, end);
  look();
}
