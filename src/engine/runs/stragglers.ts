import type { Late, LateEnding, Setback, StepResult } from '../../rules/attempts.js';
import { StepFailure } from '../../rules/failure.js';
import type { Output, Task } from '../../rules/handlers.js';
import { presentName } from '../../rules/identity.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { Deed, Fate, Undo } from '../../store/undos.js';
import type { Environment } from '../environment.js';
import type { Scheduler } from '../scheduler.js';
import type { Attempt } from '../tasks/task.js';
import type { Run } from './run.js';
import type { Transitions } from './transitions.js';
import type { UndoStack } from './undo-stack.js';
import type { WorkingSet } from './working-set.js';

/** How long past its timeout a handler may keep its run from undoing. */
export const STRAGGLER_PATIENCE_MS = 10_000;

interface Parts {
  readonly store: Store;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly runs: WorkingSet;
  readonly transitions: Transitions;
  readonly undos: UndoStack;
}

export interface Straggler {
  readonly id: string;
  readonly nonce: string;
  /** Where its entry was put. */
  readonly index: number;
  readonly givesUpAt: number;
  readonly remote: Late['remote'];
  cancelAlarm?: () => void;
}

/**
 * Follows the compensable handlers that their runs have gone on without. Each has an entry on its run's stack from that
 * moment, so that a crash cannot hide it, and its end only fills the entry in.
 */
export class Stragglers {
  /** By the tokens in their entries. */
  readonly running = new Map<number, Straggler>();
  readonly #followed = new WeakSet<Attempt>();

  constructor(private readonly parts: Parts) {}

  /** With no `late`, the handler is not running here, and only running it again can tell if it had its effect. */
  follow(run: Run, { piece, ...deed }: Deed, late: Setback['late']): void {
    const { store, scheduler, undos } = this.parts;
    const { id, nonce, context, error } = run.record;
    const token = ++store.head.sequence;
    // A handler that kills the process is not run once more.
    const isLethal = !late && error?.code === 'crash_loop';
    undos.push(run, { ...deed, fate: isLethal ? { is: 'unknown', error } : { is: 'running', token, piece } });
    if (late === undefined) return;
    this.running.set(token, {
      id,
      nonce,
      index: context.undos,
      givesUpAt: late.timesOutAt + STRAGGLER_PATIENCE_MS,
      remote: late.remote,
    });
    void late.ending?.then((ending) => scheduler.result(() => this.ended(token, ending)));
  }

  /** `deed` is undefined for a handler that has no undo. */
  afterSetback(run: Run, deed: Deed | undefined, { mayHaveActed, late }: Setback): void {
    if (deed && mayHaveActed) this.follow(run, deed, late);
  }

  /** For handlers that are about to be stopped. Gives their tasks. */
  followAll(run: Run): Task[] {
    return run.attempts.flatMap((attempt) => {
      const deed = attempt.startedAt === undefined ? undefined : attempt.source.undoOf?.(attempt.task);
      if (deed && !this.#followed.has(attempt)) this.follow(run, deed, attempt.late?.());
      this.#followed.add(attempt);
      return deed ? [attempt.task] : [];
    });
  }

  /** For a run that is undoing. If the handler is `awaited`, the run is advanced when it ends, or its time is up. */
  await(token: number): 'awaited' | 'overdue' | 'lost' {
    const { environment, scheduler } = this.parts;
    const straggler = this.running.get(token);
    if (straggler === undefined) return 'lost';
    const leftMs = straggler.givesUpAt - environment.now();
    if (leftMs <= 0) return 'overdue';
    if (leftMs < Infinity)
      straggler.cancelAlarm ??= scheduler.alarms.at(straggler.givesUpAt, () =>
        this.#wake(this.#runOf(straggler)),
      );
    return 'awaited';
  }

  ended(token: number, ending: LateEnding | 'lost'): void {
    const { runs } = this.parts;
    const straggler = this.running.get(token) as Straggler;
    this.running.delete(token);
    straggler.cancelAlarm?.();
    const run = this.#runOf(straggler);
    if (run && ending !== 'lost')
      runs.damaged.unlessMet(() => this.#fill(run, token, straggler.index, ending));
    this.#wake(run);
  }

  #fill(run: Run, token: number, first: number, ending: LateEnding): void {
    const { store, undos, transitions } = this.parts;
    const { record } = run;
    const isOwn = (undo: Undo | undefined): undo is Undo =>
      undo?.fate?.is === 'running' && undo.fate.token === token;
    transitions.touch(run);
    // It has moved if it was listed, and then tried again.
    for (let index = first, next = 0; next <= record.context.undos; index = next++) {
      const undo = store.undos.get(record.id, index);
      if (!isOwn(undo)) continue;
      store.undos.put(record.id, settled(record, undo, ending), index);
      return;
    }
    const listed = undos.listed(record).flatMap((one) => {
      const [undo] = one.undos ?? [];
      if (one.undos?.length !== 1 || !isOwn(undo)) return [one];
      const problem =
        'the handler succeeded after the run had stopped waiting for it. Call compensate() to undo it.';
      const { message } = new StepFailure('step_timeout', problem).at(record.workflow, one.error.step);
      return ending ? [{ error: { ...one.error, message }, undos: [settled(record, undo, ending)] }] : [];
    });
    undos.relist(record, listed);
  }

  #runOf({ id, nonce }: Straggler): Run | undefined {
    const { runs } = this.parts;
    const run = runs.damaged.unlessMet(() => runs.load(id));
    return run?.record.nonce === nonce ? run : undefined;
  }

  #wake(run: Run | undefined): void {
    if (run?.record.status === 'compensating' && run.record.phase === 'undoing')
      this.parts.transitions.advance(run);
  }
}

/** The entry of a handler that has ended. */
export function settled(record: RunRecord, undo: Undo, ending: LateEnding): Undo {
  return { ...undo, fate: fateOf(record, undo, ending) };
}

function fateOf({ workflow, aliases }: RunRecord, { step, call, fate }: Undo, ending: LateEnding): Fate {
  const piece = fate?.is === 'running' ? fate.piece : undefined;
  if (ending === undefined) return { is: 'void' };
  if ('refusal' in ending) {
    const error = ending.refusal.at(workflow, presentName(aliases, step) ?? step);
    return { is: 'unknown', error: { ...error, ...(call && { call: call.name }) } };
  }
  if (piece)
    return { is: 'pieces', ended: [[piece.index, ['succeeded', (ending.value as Output).output, 1]]] };
  return {
    is: 'succeeded',
    value: call ? (ending.value as Output).output : (ending.value as StepResult).patch.values,
  };
}
