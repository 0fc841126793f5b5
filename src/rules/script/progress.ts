import type { RunStatus } from '../../contract/statuses.js';

/** What a run's record holds of its scripts. */
export interface ScriptProgress {
  /** The present visit, its first place, and how many undos the run had before it. */
  visit: string | undefined;
  from: number;
  undosBefore: number;
  /** How many places, and how many numbers of open calls, the run has ever used. */
  places: number;
  opened: number;
  openCount: number;
  /** The sum of the widths of its open waits for runs. */
  awaitedRuns: number;
  /** Its compensable steps that have begun and not ended. */
  actingSteps: number;
  /** The script has more to do without any handler, message or timer. */
  isBusy: boolean;
  /** It has no call open, and so awaits something else. */
  isAdrift: boolean;
  /** Replays in a row that got nowhere, as when the script kills the process. */
  replays: number;
  /** What the run shows as while it is parked, and whether only other runs can move it. */
  parkedAs: RunStatus | undefined;
  waitsOnlyForRuns: boolean;
  /** The key of the oldest step that is running, queued or between attempts. */
  current: string | undefined;
  /** After a failure: the places of the failed calls that it came from. A retry reopens them. */
  blamed: readonly number[] | undefined;
  /** A call differs from the saved one, in the code that `mark` stands for. */
  conflict: { readonly reason: string; readonly mark: string } | undefined;
  /** Stands for the code that it last came to rest with. */
  mark: string | undefined;
  /** How often the run has been retried in a script, and the first place after the present visit's last retry. */
  retries: number;
  retriedAt: number | undefined;
  /** Why no retry can go on with the present visit. */
  divergence: { readonly call: string; readonly message: string } | undefined;
  /** The first place of the steps that were made on the way to an undo. They may belong to any visit. */
  detoursFrom: number | undefined;
  /** Its open steps are ones that a deploy has put ahead of the calls that it had made. */
  isBehind: boolean;
}

export function newProgress(): ScriptProgress {
  return {
    visit: undefined,
    places: 0,
    current: undefined,
    mark: undefined,
    isBusy: false,
    from: 0,
    opened: 0,
    openCount: 0,
    parkedAs: undefined,
    waitsOnlyForRuns: false,
    awaitedRuns: 0,
    undosBefore: 0,
    actingSteps: 0,
    isAdrift: false,
    replays: 0,
    blamed: undefined,
    conflict: undefined,
    retries: 0,
    retriedAt: undefined,
    divergence: undefined,
    detoursFrom: undefined,
    isBehind: false,
  };
}
