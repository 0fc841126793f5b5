import { needAt } from '../../machines/position.js';
import type { RunDetails, RunSummary } from '../contract/api.js';
import type { Work } from '../rules/work.js';
import type { Decoder } from '../state/codecs.js';
import { copyOut } from '../state/copy.js';
import { publicState } from '../state/state.js';
import type { RunRecord } from '../store/run-record.js';
import type { RunSource } from './source.js';
import { sortDependencies, sortSignals } from './waits.js';

type WaitFields = Pick<RunDetails, 'waitType' | 'waitMode' | 'waitingFor' | 'waitDetails'>;

export function summaryOf(run: RunRecord, decoder: Decoder): RunSummary {
  const { id, workflow, version, status, step, parentId, error, blockedReason, context } = run;
  const times = { createdAt: new Date(run.createdAt), updatedAt: new Date(run.updatedAt) };
  const summary: RunSummary = { id, workflow, version, status, ...times };
  if (step !== undefined) summary.step = step;
  if (parentId !== undefined) summary.parentId = parentId;
  if (error !== undefined) summary.error = copyOut(error, decoder);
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
  return Object.assign(details, yield* waitOf(source, run));
}

export function* waitOf(source: RunSource, run: RunRecord): Work<WaitFields> {
  const { store } = source;
  switch (run.status === 'blocked' ? undefined : needAt(run)) {
    case 'awaitDependencies': {
      const dependencies = store.dependencies.require(run.id);
      const waitDetails = yield* sortDependencies(source, run.id, dependencies);
      return {
        waitType: 'workflow',
        waitMode: dependencies.mode,
        waitingFor: [...dependencies.ids],
        waitDetails,
      };
    }
    case 'awaitSignals': {
      const awaited = store.awaited.require(run.id);
      const waitDetails = sortSignals(awaited);
      return { waitType: 'signal', waitMode: awaited.mode, waitingFor: [...awaited.names], waitDetails };
    }
    case 'awaitAnswer': {
      const step = store.plans.stepOf(run);
      return step?.kind === 'gate' ? { waitType: step.gate } : {};
    }
    default:
      return {};
  }
}
