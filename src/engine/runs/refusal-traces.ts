import { clip } from '../../rules/thrown.js';
import type { Store } from '../../store/store.js';
import type { TimelineError } from '../../store/timeline.js';
import type { Environment } from '../environment.js';
import type { Commits } from './commits.js';
import type { WorkingSet } from './working-set.js';

const MAX_MESSAGE_LENGTH = 500;

interface Parts {
  readonly store: Store;
  readonly environment: Environment;
  readonly commits: Commits;
  readonly runs: WorkingSet;
}

/** For a call that had been accepted, so that there may be no caller to tell. */
export function traceRefusal(parts: Parts, id: string, call: string, error: TimelineError): void {
  const { store, runs, commits, environment } = parts;
  const run = runs.damaged.unlessMet(() => runs.load(id));
  if (run === undefined) return;
  const clipped = { ...error, message: clip(error.message, MAX_MESSAGE_LENGTH) };
  store.timelines.append(run.record, 'refused', environment.now(), undefined, undefined, clipped, call);
  commits.markDirty(run);
}
