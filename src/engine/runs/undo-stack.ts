import { compensationsOf } from '../../../machines/compensation.js';
import type { RunError } from '../../contract/errors.js';
import { StepFailure } from '../../rules/failure.js';
import { originalName } from '../../rules/identity.js';
import { callKey } from '../../rules/script/calls.js';
import { replacedBy } from '../../rules/timeouts.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Undo } from '../../store/undos.js';
import type { Run } from './run.js';
import type { Supervisor } from './supervisor.js';
import type { Transitions } from './transitions.js';
import type { WorkingSet } from './working-set.js';

interface Parts {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly supervisor: Supervisor;
  readonly transitions: Transitions;
}

interface Listed {
  readonly error: RunError;
  readonly undos: readonly Undo[] | undefined;
}

/** What one reading of a stack has found. */
export interface UndoSurvey {
  /** The indexes of the entries of each piece of work, lowest first. */
  readonly twins: Map<string, number[]>;
  /** The keys of the calls that have entries, for each visit to a script and each count of retries. */
  readonly calls: Map<string, Set<string>>;
  /** The runs that its `runWorkflow`s have left, until they have been cancelled. */
  readonly children: string[];
  /** The indexes of the top work's items that have to end before it is undone, lowest first. */
  readonly awaited: number[];
}

export const workKey = ({ step, pass, call }: Undo): string =>
  JSON.stringify([step, pass, call && (call.slot ?? callKey(call))]);

export const pathKey = ({ from, retries = 0 }: NonNullable<Undo['call']>): string => `${from} ${retries}`;

export function codeIsGone(): StepFailure {
  return new StepFailure('unknown_step', 'it was not undone, because the code to undo it is not registered.');
}

/** Runs' stacks of undos, and their lists of those that gave up. */
export class UndoStack {
  readonly #surveys = new WeakMap<Run, UndoSurvey>();

  constructor(private readonly parts: Parts) {}

  /** For work that has not succeeded in its turn. By default it is of the run's present step, and sees the present state. */
  push(run: Run, given: Partial<Undo>): void {
    const { store, transitions } = this.parts;
    const { record, program } = run;
    const step = originalName(record.aliases, record.step as string);
    const fields = {
      ...(record.kind === 'forEach' && { itemsKey: record.itemsKey }),
      ...(record.kind === 'parallel' && { replaced: replacedBy(record.merged, step, record.context.pass) }),
      ...given,
    };
    this.#surveys.delete(run);
    if (program === undefined) {
      const { chunks, recent } = store.states.pin(record);
      this.#putBack(run, [{ step, pass: record.context.pass, state: recent, chunks, ...fields }]);
    } else if (compensationsOf(program.plan).length > 0) transitions.addUndo(run, fields);
  }

  /** For a run that is undoing. Entries are only ever taken off the top meanwhile, unless they come through `push`. */
  *survey(run: Run): Work<UndoSurvey> {
    const { store, runs } = this.parts;
    const { id, context } = run.record;
    const known = this.#surveys.get(run);
    if (known) return known;
    const survey: UndoSurvey = { twins: new Map(), calls: new Map(), children: [], awaited: [] };
    for (let index = 0; index < context.undos; index++) {
      const undo = runs.damaged.unlessMet(() => store.undos.require(id, index));
      if (undo && undo.fate?.is !== 'void') note(survey, undo, index);
      if (context.undos > 1) yield;
    }
    this.#surveys.set(run, survey);
    return survey;
  }

  forgetSurvey(run: Run): void {
    this.#surveys.delete(run);
  }

  list(record: RunRecord, error: RunError, undos: readonly Undo[] | undefined): void {
    const { undoErrors, listedUndos } = this.parts.store;
    if (undos) listedUndos.put(record.id, undos, record.undoErrors);
    undoErrors.put(record.id, error, record.undoErrors++);
  }

  /** For a run that is cancelled without the code to undo its steps: each is listed, so that none goes unseen. */
  listAll(run: Run): void {
    const { undos } = this.parts.store;
    const { record } = run;
    const works = new Map<string, Undo[]>();
    for (let index = record.context.undos - 1; index >= 0; index--) {
      const undo = undos.require(record.id, index);
      const { fate } = undo;
      const isEmpty = fate?.is === 'void' || (fate?.is === 'child' && !fate.hasUndo);
      if (!isEmpty) works.set(workKey(undo), [undo, ...(works.get(workKey(undo)) ?? [])]);
      undos.delete(record.id, index);
    }
    for (const work of works.values())
      this.list(record, codeIsGone().at(record.workflow, (work[0] as Undo).step), work);
    this.#count(run, 0);
  }

  listed({ id, undoErrors: count }: RunRecord): Listed[] {
    const { undoErrors, listedUndos } = this.parts.store;
    return Array.from({ length: count }, (_, index) => ({
      error: undoErrors.require(id, index),
      undos: listedUndos.get(id, index),
    }));
  }

  relist(record: RunRecord, listed: readonly Listed[]): void {
    const { undoErrors, listedUndos } = this.parts.store;
    for (; record.undoErrors > 0; record.undoErrors--)
      for (const part of [undoErrors, listedUndos]) part.delete(record.id, record.undoErrors - 1);
    for (const { error, undos } of listed) this.list(record, error, undos);
  }

  /** Puts the listed undos back on the stack, in their order. Gives what was listed. */
  reopenListed(run: Run): Listed[] {
    const listed = this.listed(run.record);
    this.relist(
      run.record,
      listed.filter(({ undos }) => undos === undefined),
    );
    this.#putBack(
      run,
      listed.toReversed().flatMap(({ undos = [] }) => undos),
    );
    return listed;
  }

  #putBack(run: Run, undos: readonly Undo[]): void {
    const { id, context } = run.record;
    for (const [index, undo] of undos.entries()) this.parts.store.undos.put(id, undo, context.undos + index);
    this.#count(run, context.undos + undos.length);
  }

  /** For a run whose machine cannot be told. Its next actor starts from this context. */
  #count(run: Run, undos: number): void {
    const { supervisor, transitions } = this.parts;
    if (undos === run.record.context.undos) return;
    this.#surveys.delete(run);
    supervisor.release(run);
    run.record.context = { ...run.record.context, undos };
    transitions.touch(run);
  }
}

function note({ twins, calls, children }: UndoSurvey, undo: Undo, index: number): void {
  const { call, fate } = undo;
  if (!twins.get(workKey(undo))?.push(index)) twins.set(workKey(undo), [index]);
  if (fate?.is === 'child') children.push(fate.id);
  if (call && (fate?.is !== 'child' || fate.hasUndo))
    calls.set(pathKey(call), (calls.get(pathKey(call)) ?? new Set()).add(callKey(call)));
}
