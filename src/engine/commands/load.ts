import { isFinished } from '../../contract/statuses.js';
import { alreadyFinished, unknownRun } from '../../rules/refusals.js';
import type { Host } from '../host.js';
import type { Run } from '../run.js';

export function loadKnown({ runs }: Host, id: string): Run {
  const run = runs.load(id);
  if (run === undefined) throw unknownRun(id);
  return run;
}

export function loadUnfinished(host: Host, id: string): Run {
  const run = loadKnown(host, id);
  if (isFinished(run.record.status)) throw alreadyFinished(run.record);
  return run;
}
