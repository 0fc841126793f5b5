import { cannotBeMet, emptyTally } from '../../../machines/tally.js';
import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import { type ListedDependencies, readDependencies } from '../../rules/dependencies.js';
import { StepFailure } from '../../rules/failure.js';
import type { Program, Registry } from '../../rules/registry.js';
import type { Work } from '../../rules/work.js';
import { asWork } from '../../rules/work.js';
import { viewsOf } from '../../state/views.js';
import { dependencyListsOf } from '../../store/awaited-runs.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { tickOf } from '../../store/visit.js';
import type { WorkingSet } from '../runs/working-set.js';

interface Parts {
  readonly store: Store;
  readonly registry: Registry;
  readonly runs: WorkingSet;
}

/** Refuses to retry a run that would only fail again, for want of the children that were cancelled with it. */
export function* checkNotDoomed(parts: Parts, record: RunRecord): Work {
  const { store, runs } = parts;
  const cancelled = new Map<string, number>();
  for (const { id, sequence } of store.children.of(record.id)) {
    const child = runs.peekSound(id);
    if (child?.cancelsWithParent && (child.status === 'cancelled' || child.kind === 'cancelling'))
      cancelled.set(id, sequence);
    yield;
  }
  yield* checkCanDoWithout(parts, record, cancelled);
}

/** `cancelled` has the sequence number of each such child. */
export function* checkCanDoWithout(
  parts: Parts,
  record: RunRecord,
  cancelled: ReadonlyMap<string, number>,
): Work {
  const { store } = parts;
  if (cancelled.size === 0) return;
  const isDoomed = ({ ids, mode, quorum }: ListedDependencies): boolean => {
    const failed = ids.filter((id) => cancelled.has(id)).length;
    return failed > 0 && cannotBeMet({ ...emptyTally(mode, ids.length, quorum), failed });
  };
  if (!(yield* waitsAhead(parts, record)).some(isDoomed) && !mayStillWait(store, record, cancelled)) return;
  const problem = `Run ${quote(record.id)} cannot be retried, because children that it needs were cancelled with it.`;
  throw new WaitstateError('wait_unsatisfiable', `${problem} Use rerun(), from the step that starts them.`, {
    id: record.id,
  });
}

/** Nothing tells what a script will wait for, so any such child of its present visit counts, unless it has waited for it. */
function mayStillWait({ waits }: Store, record: RunRecord, cancelled: ReadonlyMap<string, number>): boolean {
  const visit = record.visits.at(-1);
  if (record.kind !== 'script' || visit === undefined) return false;
  const listed = new Set(waits.dependenciesOf(record));
  return [...cancelled].some(([id, sequence]) => sequence > tickOf(record, visit) && !listed.has(id));
}

/** The waits that it failed at, and the declared ones after that, as far as its present state tells their runs. */
function* waitsAhead({ store, registry }: Parts, record: RunRecord): Work<ListedDependencies[]> {
  const { definition, limits } = registry.get(record.workflow, record.version) as Program;
  const waits: ListedDependencies[] = dependencyListsOf(store, record);
  const state = store.states.of(record);
  const literals = record.hasLiterals ? store.literals.get(record.id) : undefined;
  const waiting = { ...record, state, view: viewsOf(state, limits.codecs), literals, limits };
  for (const step of definition.steps.slice(
    definition.steps.findIndex(({ name }) => name === record.step) + 1,
  )) {
    try {
      if (step.kind === 'wait') waits.push(yield* asWork(readDependencies(step, waiting)));
    } catch (failure) {
      if (!(failure instanceof StepFailure)) throw failure;
    }
  }
  return waits;
}
