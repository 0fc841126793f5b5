import { WaitstateError } from '../../contract/errors.js';
import { isFinished } from '../../contract/statuses.js';
import { unknownRun } from '../../rules/refusals.js';
import type { Layer } from '../../state/layers.js';
import type { State } from '../../state/state.js';
import type { RunRecord } from '../../store/run-record.js';
import { resultOf } from '../../views/result.js';
import type { Commits } from './commits.js';
import type { Run } from './run.js';
import type { WorkingSet } from './working-set.js';

export interface Watcher {
  resolve(state: State): void;
  reject(error: WaitstateError): void;
}

/** The callers of `result` who are waiting for a run to finish. */
export class Results {
  readonly #watchers = new Map<string, Set<Watcher>>();
  /** Another process may be waiting for any run, and sees only what is on disk. */
  hasRemoteWatchers = false;

  constructor(
    private readonly runs: WorkingSet,
    private readonly commits: Commits,
  ) {}

  watch(record: RunRecord, watcher: Watcher): void {
    if (isFinished(record.status)) this.#tell(record, watcher);
    else this.expect(record.id, watcher);
  }

  /** For a run that is unfinished, or is still to be made. */
  expect(id: string, watcher: Watcher): void {
    this.#watchers.set(id, (this.#watchers.get(id) ?? new Set()).add(watcher));
  }

  /** Call when a run that was still to be made has had its turn. It may not have come about. */
  settleExpected(id: string): void {
    const watchers = this.#watchers.get(id);
    if (watchers === undefined || this.runs.expected.has(id) || this.runs.peekSound(id)) return;
    this.#watchers.delete(id);
    for (const { reject } of watchers) this.commits.whenSaved(() => reject(unknownRun(id)));
  }

  /** False if it was not waiting for the run to finish. */
  unwatch(id: string, watcher: Watcher): boolean {
    const watchers = this.#watchers.get(id);
    if (!watchers?.delete(watcher)) return false;
    if (watchers.size === 0) this.#watchers.delete(id);
    return true;
  }

  announce({ record, state }: Run): void {
    if (this.hasRemoteWatchers) this.commits.hurry();
    const watchers = this.#watchers.get(record.id);
    if (watchers === undefined) return;
    this.#watchers.delete(record.id);
    for (const watcher of watchers) this.#tell(record, watcher, state);
  }

  // The outcome is read now: by the time it is on disk, a failed run may have been retried.
  #tell(record: RunRecord, watcher: Watcher, state?: Layer): void {
    const result = this.#resultOf(record, state);
    this.commits.whenSaved(() =>
      result instanceof WaitstateError ? watcher.reject(result) : watcher.resolve(result),
    );
  }

  #resultOf(record: RunRecord, state: Layer | undefined): State | WaitstateError {
    try {
      return resultOf(this.runs, record, state);
    } catch (error) {
      if (!this.runs.damaged.report(error)) throw error;
      return error as WaitstateError;
    }
  }
}
