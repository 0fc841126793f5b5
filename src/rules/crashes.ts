import type { PlaceKind } from '../../machines/position.js';
import { StepFailure } from './failure.js';
import type { ScriptProgress } from './script/progress.js';

/** What is known of a run whose present work a crash has interrupted. */
export interface Suspicion {
  /** Unlike `recoveries`, this stands while any of its handlers is running, whatever the others achieve. */
  readonly crashes: number;
  /** The latest crashes in a row with no other suspect running. */
  readonly loneCrashes: number;
  /** From the store's counter, when it last had its turn. Zero if it never has. */
  turn: number;
  /** It is waiting for its turn, so none of its code is running. */
  isWaiting: boolean;
}

/** The fields of a run's record that tell of crashes. */
interface CrashRecord {
  readonly kind: PlaceKind | undefined;
  readonly recoveries: number;
  readonly suspicion: Suspicion | undefined;
  readonly hasClaim: boolean;
  readonly tickets: readonly unknown[];
  readonly script: ScriptProgress | undefined;
}

// One crash is ordinary, and must not slow down all that it interrupted.
const SUSPECT_CRASHES = 2;
// A bystander that caused so many would have become a suspect itself.
const CONCLUSIVE_CRASHES = SUSPECT_CRASHES + 1;
const FIRST_TURN_MS = 1000;
const TURN_GROWTH = 4;
const LONGEST_TURN_MS = 86_400_000;

export function isSuspect({ suspicion }: CrashRecord): boolean {
  return suspicion !== undefined && suspicion.crashes >= SUSPECT_CRASHES;
}

/** For a record that a crash left behind. A script runs between its calls too, with no claim. */
export function wasRunning({ hasClaim, kind, script, tickets, suspicion }: CrashRecord): boolean {
  if (hasClaim) return true;
  if (kind !== 'script' || !script?.isBusy || suspicion?.isWaiting) return false;
  return tickets.length === 0 || script.replays > 0;
}

/** What a crash adds to a run's suspicion. `others` counts those that were running beside it. */
export function afterCrash(
  earlier: Suspicion | undefined,
  others: { readonly runs: number; readonly suspects: number },
): Suspicion {
  const { crashes = 0, loneCrashes = 0, turn = 0 } = earlier ?? {};
  const isLoneSuspect = crashes >= SUSPECT_CRASHES && others.suspects === 0;
  return {
    crashes: crashes + 1,
    loneCrashes: others.runs === 0 ? CONCLUSIVE_CRASHES : isLoneSuspect ? loneCrashes + 1 : 0,
    turn,
    isWaiting: false,
  };
}

/** The failure to report, if the last crash was one too many for a step, and no other run can be to blame. */
export function crashLoop(record: CrashRecord, maxRecoveries: number): StepFailure | undefined {
  if ((record.suspicion?.loneCrashes ?? 0) < CONCLUSIVE_CRASHES) return undefined;
  const count = fruitlessTries(record);
  return count < maxRecoveries ? undefined : tooManyCrashes(count);
}

export function tooManyCrashes(count: number): StepFailure {
  const advice = 'If this step is what kills the process, fix it; then retry the run.';
  return new StepFailure('crash_loop', `a crash interrupted it ${count} times in a row. ${advice}`);
}

/**
 * How long a suspect may keep the others waiting. Zero until the next crash could fail it. Then it grows with each
 * crash, so that it comes to outlast a culprit that kills late.
 */
export function turnMs(record: CrashRecord, maxRecoveries: number): number {
  const count = fruitlessTries(record);
  if (count + 1 < maxRecoveries) return 0;
  const extra = Math.max(0, count - Math.max(maxRecoveries - 1, SUSPECT_CRASHES));
  return Math.min(FIRST_TURN_MS * TURN_GROWTH ** extra, LONGEST_TURN_MS);
}

function fruitlessTries({ recoveries, kind, script }: CrashRecord): number {
  return Math.max(recoveries, (kind === 'script' && script?.replays) || 0);
}
