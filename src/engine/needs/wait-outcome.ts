import { needAt } from '../../../machines/position.js';
import type { ChildStep, WaitStep } from '../../definition/definition.js';
import type { Dependencies } from '../../rules/dependencies.js';
import { type Fault, unsatisfiable } from '../../rules/wait-failure.js';
import { WaitResults } from '../../rules/wait-results.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import { standingsOf } from '../../views/waits.js';
import type { Host } from '../host.js';
import { forgetDependencies } from '../leftovers.js';
import type { Visit } from '../run.js';
import { applyPatch } from '../run-state.js';
import { completeStep } from '../transitions.js';

export function* collectDependencies(host: Host, { run, program, step }: Visit<WaitStep | ChildStep>): Work {
  const { store } = host;
  const { id, seenOrder, sequence } = run.record;
  const dependencies = store.dependencies.require(id);
  const results = new WaitResults(step, dependencies, program.limits);
  const add = (record: RunRecord): void => {
    const ownKeysOnly = results.merges && record.parentId === id && record.sequence > sequence;
    results.add(record.id, (ownKeysOnly ? store.ownStateOf(record) : store.stateOf(record)).values);
  };
  const remaining: string[] = [];
  const kept = new Map(dependencies.faults?.map((fault) => [fault.id, fault]));
  let earliest: RunRecord | undefined;
  for (const { id: dependency, standing, record } of standingsOf(host.runs, dependencies)) {
    yield;
    const fault = kept.get(dependency);
    if (fault && fault.order <= seenOrder) {
      results.addFault(dependency, fault.status, fault.error);
      continue;
    }
    if (standing === 'unfinished' && record && step.cancelRemaining && dependency !== id)
      remaining.push(dependency);
    // One that finished after the wait was decided is no part of its result.
    if (standing === 'unfinished' || (record && record.finishOrder > seenOrder)) continue;
    if (standing !== 'completed') results.addFault(dependency, standing, record?.error);
    else if (dependencies.mode !== 'any') add(record);
    else if (!earliest || record.finishOrder < earliest.finishOrder) earliest = record;
  }
  if (earliest) add(earliest);
  applyPatch(host, run, results.toPatch(), program.limits);
  yield* forgetDependencies(host, run.record);
  completeStep(host, run);
  yield* host.reach.cancelRuns(remaining, { unlessAwaited: true });
}

export function* reportDependencies(host: Host, { run }: Visit): Work {
  const dependencies = host.store.dependencies.require(run.record.id);
  throw unsatisfiable(dependencies, yield* faultsOf(host, dependencies));
}

/** For a run that is blocked with its wait decided: a failed dependency may be retried before it goes on. */
export function* keepFaults(host: Host, record: RunRecord): Work {
  const need = needAt(record);
  if (need !== 'collectDependencies' && need !== 'reportDependencies') return;
  const dependencies = host.store.dependencies.require(record.id);
  host.store.dependencies.put(record.id, { ...dependencies, faults: yield* faultsOf(host, dependencies) });
}

function* faultsOf(host: Host, dependencies: Dependencies): Work<readonly Fault[]> {
  if (dependencies.faults) return dependencies.faults;
  const faults: Fault[] = [];
  for (const { id, standing: status, record } of standingsOf(host.runs, dependencies)) {
    if (status !== 'completed' && status !== 'unfinished')
      faults.push({
        id,
        status,
        step: record?.step,
        error: record?.error,
        order: record?.finishOrder ?? Infinity,
      });
    yield;
  }
  return faults;
}
