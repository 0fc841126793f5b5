import type { ScriptStep } from '../../../definition/definition.js';
import { crashLoop } from '../../../rules/crashes.js';
import type { Program } from '../../../rules/registry.js';
import { type CallId, callKey } from '../../../rules/script/calls.js';
import type { Work } from '../../../rules/work.js';
import type { Run, Visit } from '../../runs/run.js';
import { type FoundCall, findCalls, type PastVisit } from './find-calls.js';
import { Ledger } from './ledger.js';
import type { ScriptParts } from './parts.js';
import { StepSources } from './step-calls.js';

/** So that one replay serves all the undos of a visit. */
const lastFound = new WeakMap<
  Run,
  { program: Program; from: number; calls: ReadonlyMap<string, FoundCall> }
>();

/** The call with its saved ending, if a replay reaches it. */
export function* findUndo(
  parts: ScriptParts,
  run: Run,
  visit: PastVisit,
  call: CallId,
): Work<FoundCall | undefined> {
  const { program, from } = visit;
  const known = lastFound.get(run);
  if (known?.program === program && known.from === from) return known.calls.get(callKey(call));
  const calls = yield* findCalls(parts, visit, [callKey(call)]);
  lastFound.set(run, { program, from, calls });
  return calls.get(callKey(call));
}

/** Runs again the compensable steps that were cut short. Gives those that a replay does not reach. */
export function* settleCalls(parts: ScriptParts, { run, program, step }: Visit<ScriptStep>): Work<CallId[]> {
  const { record } = run;
  const ledger = new Ledger(parts, run);
  const acting = ledger.open.all().filter((open) => open.step?.mayHaveActed);
  const mayRun = acting.length > 0 && !crashLoop(record, parts.maxRecoveries);
  const visit = { record, program, step, state: parts.states.of(run), from: ledger.progress.from };
  const found = mayRun ? yield* findCalls(parts, visit, acting.map(callKey)) : undefined;
  const hadUndo = (call: CallId): boolean => found?.get(callKey(call))?.hadUndo ?? false;
  const sources = new StepSources(parts, { run, program, ledger, hadUndo, stepEnded() {} });
  const unreached: CallId[] = [];
  for (const open of acting) {
    const call = found?.get(callKey(open))?.call;
    const request = call?.request?.kind === 'step' ? call.request : undefined;
    // A queue that has gone is no reason to leave an effect standing.
    const queue = parts.registry.hasQueue(request?.step.queue ?? '') ? request?.step.queue : undefined;
    if (call && request) sources.add(call, { ...request, step: { ...request.step, queue } });
    else {
      ledger.close(open);
      if (found) unreached.push(open);
    }
  }
  run.tasks = sources.inUse();
  return unreached;
}
