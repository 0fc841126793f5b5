import type { ScriptStep } from '../../../definition/definition.js';
import type { Program } from '../../../rules/registry.js';
import type { Ending } from '../../../rules/script/calls.js';
import type { Call } from '../../../rules/script/execution.js';
import type { Work } from '../../../rules/work.js';
import type { Layer } from '../../../state/layers.js';
import { viewsOf } from '../../../state/views.js';
import type { RunRecord } from '../../../store/run-record.js';
import type { ScriptParts } from './parts.js';
import { Replay } from './replay.js';

// How long a script that awaits something other than a call is given to go on.
const PATIENCE_MS = 5000;

export interface FoundCall {
  readonly call: Call;
  readonly ending: Ending | undefined;
  readonly hadUndo: boolean;
}

/** One visit of a run to a script. */
export interface PastVisit {
  readonly record: RunRecord;
  readonly program: Program;
  readonly step: ScriptStep;
  readonly state: Layer;
  readonly from: number;
}

/**
 * Takes a script as far as its saved outcomes go, and starts nothing. Gives by key the calls that are open there,
 * and those that have undos. It waits a little for a `wanted` one that the script has yet to make.
 */
export function* findCalls(
  parts: ScriptParts,
  { record, program, step, state, from }: PastVisit,
  wanted: readonly string[],
): Work<ReadonlyMap<string, FoundCall>> {
  let changed = (): void => {};
  const view = viewsOf(state, program.limits.codecs);
  const replay = new Replay(parts, {
    id: record.id,
    program,
    step,
    view,
    changed: () => changed(),
    missed() {},
  });
  const { execution } = replay;
  const found = new Map<string, FoundCall>();
  const isFound = (key: string): boolean => replay.unsaved.has(key) || found.get(key)?.ending !== undefined;
  let isPatient = true;
  yield* replay.start(record, from);
  for (;;) {
    for (const call of yield* replay.gather())
      if (call.request)
        found.set(call.key, { call, ending: undefined, hadUndo: replay.withUndos.has(call.key) });
    const next = replay.takeReady();
    if (next) {
      if (found.has(next.call.key)) found.set(next.call.key, { ...next, hadUndo: true });
      replay.handOver(next, next.ending as Ending);
    } else if (execution.hasNewCalls) continue;
    else if (!isPatient || execution.ending || wanted.every(isFound)) break;
    else
      yield (resume) => {
        const cancel = parts.scheduler.afterRealTime(PATIENCE_MS, () => {
          isPatient = false;
          changed();
        });
        changed = () => {
          changed = () => {};
          cancel();
          resume();
        };
      };
  }
  execution.stop({ aborts: false });
  return found;
}
