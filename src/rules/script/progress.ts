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

/** The order of its keys is the format. Those that change at every call come last, which keeps a delta short. */
export function newProgress(): ScriptProgress {
  return {
    visit: undefined,
    from: 0,
    undosBefore: 0,
    opened: 0,
    openCount: 0,
    awaitedRuns: 0,
    actingSteps: 0,
    isBusy: true,
    isAdrift: false,
    replays: 0,
    parkedAs: undefined,
    waitsOnlyForRuns: false,
    blamed: undefined,
    conflict: undefined,
    mark: undefined,
    retries: 0,
    retriedAt: undefined,
    divergence: undefined,
    detoursFrom: undefined,
    isBehind: false,
    places: 0,
    current: undefined,
  };
}

const FIELDS = Object.keys(newProgress()) as (keyof ScriptProgress)[];

export function listProgress(progress: ScriptProgress, add: (value: unknown) => void): void {
  add(progress.visit);
  add(progress.from);
  add(progress.undosBefore);
  add(progress.opened);
  add(progress.openCount);
  add(progress.awaitedRuns);
  add(progress.actingSteps);
  add(progress.isBusy);
  add(progress.isAdrift);
  add(progress.replays);
  add(progress.parkedAs);
  add(progress.waitsOnlyForRuns);
  add(progress.blamed);
  add(progress.conflict);
  add(progress.mark);
  add(progress.retries);
  add(progress.retriedAt);
  add(progress.divergence);
  add(progress.detoursFrom);
  add(progress.isBehind);
  add(progress.places);
  add(progress.current);
}

export function unpackProgress(values: readonly unknown[]): ScriptProgress {
  const progress = newProgress();
  for (const [index, field] of FIELDS.entries()) progress[field] = values[index] as never;
  return progress;
}
