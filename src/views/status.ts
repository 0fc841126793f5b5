import type { Gate } from '../../machines/plan.js';
import { needAt } from '../../machines/position.js';
import type { OpenWait, RunDetails, RunSummary, WaitFields } from '../contract/api.js';
import type { WaitType } from '../contract/finding.js';
import type { Dependencies } from '../rules/dependencies.js';
import { gateIdOf } from '../rules/identity.js';
import type { OpenCall } from '../rules/script/calls.js';
import type { Work } from '../rules/work.js';
import type { Decoder } from '../state/codecs.js';
import { copyOut } from '../state/copy.js';
import { isPrivateKey, publicState, valueAt } from '../state/state.js';
import { awaitedSignalsOf } from '../store/awaited-signals.js';
import type { RunRecord } from '../store/run-record.js';
import { finishTimeOf } from '../store/search-index.js';
import type { Wait } from '../store/wait.js';
import { shownError } from './error.js';
import type { RunSource } from './source.js';
import { sortDependencies, sortSignals } from './waits.js';

export function summaryOf(run: RunRecord, decoder: Decoder, waitType?: WaitType): RunSummary {
  const { id, workflow, version, status, step, parentId, error, blockedReason, context } = run;
  const times = { createdAt: new Date(run.createdAt), updatedAt: new Date(run.updatedAt) };
  const summary: RunSummary = { id, workflow, version, status, ...times };
  const finishedAt = finishTimeOf(run);
  if (finishedAt !== undefined) summary.finishedAt = new Date(finishedAt);
  if (waitType !== undefined) summary.waitType = waitType;
  if (step !== undefined) summary.step = step;
  if (parentId !== undefined) summary.parentId = parentId;
  if (run.tags !== undefined) summary.tags = { ...run.tags };
  if (run.forkedFrom !== undefined) summary.forkedFrom = run.forkedFrom;
  if (error !== undefined) summary.error = copyOut(shownError(run, error), decoder);
  if (blockedReason !== undefined) summary.blockedReason = blockedReason;
  if (run.undoErrors > 0) summary.failedUndos = run.undoErrors;
  if (context.wakeAt !== undefined) summary.wakeAt = new Date(context.wakeAt);
  if (context.deadlineAt !== undefined && status !== 'completed')
    summary.deadlineAt = new Date(context.deadlineAt);
  return summary;
}

export function* detailsOf(source: RunSource, id: string): Work<RunDetails | undefined> {
  const { store, decoder } = source;
  const run = source.peek(id);
  if (run === undefined) return undefined;
  const state = copyOut(publicState(store.states.of(run).values), decoder);
  const details: RunDetails = { ...summaryOf(run, decoder), state };
  if (run.undoErrors > 0)
    details.compensationErrors = Array.from({ length: run.undoErrors }, (_, n) =>
      store.undoErrors.require(id, n),
    );
  if (run.signalsBuffered > 0) details.unconsumedSignals = store.mailboxes.countsOf(run);
  return Object.assign(details, yield* waitOf(source, run));
}

export function* waitOf(source: RunSource, run: RunRecord): Work<WaitFields & Pick<RunDetails, 'waits'>> {
  const { store } = source;
  if (run.kind === 'script' && run.status !== 'blocked') return yield* scriptWaitsOf(source, run);
  switch (run.status === 'blocked' ? undefined : needAt(run)) {
    case 'awaitDependencies':
      return yield* runFields(source, run.id, store.waits.declaredOf(run) as Wait);
    case 'awaitSignals': {
      const awaited = awaitedSignalsOf(run);
      const waitDetails = sortSignals(awaited);
      const key = awaited.correlationKey;
      // A private key's value is never shown.
      if (key !== undefined && !isPrivateKey(key))
        waitDetails.correlation = {
          key,
          value: copyOut(valueAt(store.states.of(run).values, key), source.decoder),
        };
      return { waitType: 'signal', waitMode: awaited.mode, waitingFor: [...awaited.names], waitDetails };
    }
    case 'awaitAnswer': {
      const step = store.plans.stepOf(run);
      const id = gateIdOf(run.nonce, run.gateCount);
      return step?.kind === 'gate'
        ? gateFields(source, { kind: step.gate, id, prompt: store.prompts.get(run.id)?.prompt })
        : {};
    }
    default:
      return {};
  }
}

function* scriptWaitsOf(source: RunSource, run: RunRecord): Work<WaitFields & Pick<RunDetails, 'waits'>> {
  // Read at once, since the run may move on while a wide wait is sorted.
  const open = source.store.calls.waitsOf(run).map((call) => ({
    call,
    listed: source.store.waits.ofCall(run, call),
  }));
  const waits: OpenWait[] = [];
  let oldest: WaitFields | undefined;
  for (const { call, listed } of open) {
    const fields = listed ? yield* runFields(source, run.id, listed) : messageFields(source, call);
    oldest ??= fields;
    waits.push({
      name: call.name,
      ...fields,
      ...(call.wakeAt !== undefined && { wakeAt: new Date(call.wakeAt) }),
    });
  }
  return oldest ? { ...oldest, waits } : {};
}

function* runFields(source: RunSource, id: string, dependencies: Dependencies): Work<WaitFields> {
  const waitDetails = yield* sortDependencies(source, id, dependencies);
  if (dependencies.groupKey !== undefined) waitDetails.groupKey = dependencies.groupKey;
  return {
    waitType: 'workflow',
    waitMode: dependencies.mode,
    waitingFor: [...dependencies.ids],
    waitDetails,
  };
}

function messageFields(source: RunSource, { name, signal, gate }: OpenCall): WaitFields {
  if (!signal) return gate ? gateFields(source, gate) : {};
  const waitDetails = sortSignals({ names: [name], mode: 'all', quorum: undefined, matched: new Map() });
  return { waitType: 'signal', waitMode: 'all', waitingFor: [name], waitDetails };
}

function gateFields(
  { decoder }: RunSource,
  { kind, id, prompt }: { kind: Gate; id: string; prompt: unknown },
): WaitFields {
  return { waitType: kind, gateId: id, ...(prompt !== undefined && { prompt: copyOut(prompt, decoder) }) };
}
