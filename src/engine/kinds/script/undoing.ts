import type { ScriptStep } from '../../../definition/definition.js';
import { crashLoop } from '../../../rules/crashes.js';
import { StepFailure } from '../../../rules/failure.js';
import { compensateOf } from '../../../rules/script/arguments.js';
import { callKey, type Ending } from '../../../rules/script/calls.js';
import type { Call } from '../../../rules/script/made-call.js';
import type { ScriptProgress } from '../../../rules/script/progress.js';
import type { Work } from '../../../rules/work.js';
import type { RunRecord } from '../../../store/run-record.js';
import type { Store } from '../../../store/store.js';
import type { Run, Visit } from '../../runs/run.js';
import { DryReplay, type ScriptVisit } from './dry-replay.js';
import { Ledger } from './ledger.js';
import type { ScriptParts } from './parts.js';
import type { PastPath } from './replay.js';
import { roomForReplay } from './room.js';
import { StepSources } from './step-calls.js';

export interface FoundCall {
  readonly call: Call;
  readonly ending: Ending | undefined;
  /** A deploy has given it other work. Its undo may run, but not its handler, which would reuse the key. */
  readonly isAltered?: boolean;
}

/** Replays one path of a script, for the calls whose undos the run has. One such replay serves them all. */
export class UndoSearch {
  readonly found = new Map<string, FoundCall>();
  /** A step that a deploy has put in the way. The search goes on once it has been made. */
  detour: Call | undefined;
  /** Why the script cannot be replayed. */
  failure: StepFailure | undefined;
  readonly #dry: DryReplay;
  #phase: 'new' | 'begun' | 'over' = 'new';

  constructor(
    private readonly parts: ScriptParts,
    private readonly run: Run,
    readonly visit: ScriptVisit,
    readonly path: PastPath,
    private readonly wanted: ReadonlySet<string>,
  ) {
    this.#dry = new DryReplay(parts, visit);
  }

  /** A script whose rows cannot be read must not hold up the run's other undos. */
  *goOn({ makesSteps }: { makesSteps: boolean }): Work {
    if (this.#phase === 'over' || this.detour) return;
    try {
      if (this.#phase === 'new') yield* this.#begin(makesSteps);
      else yield* this.#search(makesSteps);
    } catch (error) {
      if (error instanceof StepFailure) this.failure = error;
      else if (this.parts.runs.damaged.report(error)) {
        this.failure = new StepFailure('store_corrupt', (error as Error).message);
        // Such a call may have an output that has not been read, and must not be undone as if it had none.
        for (const [key, { ending }] of this.found) if (ending === undefined) this.found.delete(key);
      } else throw error;
    }
    if (!this.detour) this.stop();
  }

  /** Saves the outcome of the detour, and gives it to the script. */
  madeDetour(ending: Ending): void {
    const call = this.detour as Call;
    const ledger = new Ledger(this.parts, this.run);
    const place = ledger.progress.places++;
    ledger.progress.detoursFrom ??= place;
    ledger.save(call, place, { from: this.path.from, ending, isDetour: true });
    this.#dry.replay.add({ place, call, ending });
    this.detour = undefined;
  }

  stop(): void {
    this.#phase = 'over';
    this.#dry.replay.execution.abort();
  }

  /** Claimed on disk first, like a handler, since the script may kill the process. */
  *#begin(makesSteps: boolean): Work {
    const { commits, transitions, maxRecoveries } = this.parts;
    const { run } = this;
    const { record } = run;
    const progress = record.script as ScriptProgress;
    const failure = progress.replays > 0 && crashLoop(record, maxRecoveries);
    this.#phase = 'begun';
    const leave = yield* roomForReplay(this.parts, run, this.path.from);
    try {
      if (failure) throw failure;
      progress.replays++;
      record.hasClaim = true;
      transitions.touch(run);
      yield (resume) => commits.whenSaved(resume);
      yield* this.#dry.replay.startPast(record, this.path);
      yield* this.#search(makesSteps);
    } finally {
      progress.replays = 0;
      record.hasClaim = run.attempts.length > 0;
      transitions.touch(run);
      leave();
    }
  }

  *#search(makesSteps: boolean): Work {
    const { replay } = this.#dry;
    const { found, wanted } = this;
    // A wake-up may have begun such a step. Any other that was cut short stays unmade.
    const wasBegun = (call: Call): boolean =>
      replay.isBehind &&
      replay.pastKeyOf(call) === call.key &&
      !replay.isAltered(call) &&
      !compensateOf(call);
    const isNewStep = (call: Call): boolean =>
      makesSteps &&
      call.method === 'step' &&
      (replay.pastKeyOf(call) === undefined || wasBegun(call)) &&
      !wanted.has(call.key);
    // Past a call that is gone lies only the rest of the script, which a cancelled run must not do.
    const isAhead = (key: string): boolean => !found.has(key) && !replay.hasSkipped(key);
    const nextDetour = (): Call | undefined =>
      [...wanted].some(isAhead) ? replay.unsaved.values().find(isNewStep) : undefined;
    yield* this.#dry.goOn(
      () => ![...wanted].some(isAhead) || nextDetour() !== undefined,
      (call, ending) => {
        if (call.request && compensateOf(call))
          found.set(replay.pastKeyOf(call) ?? call.key, { call, ending, isAltered: replay.isAltered(call) });
      },
    );
    this.detour = replay.execution.ending ? undefined : nextDetour();
  }
}

/** So that `compensate` makes them again. */
export function forgetFailedDetours({ calls }: Store, { id, script }: RunRecord): void {
  for (let place = script?.detoursFrom ?? Infinity; place < (script?.places ?? 0); place++) {
    const outcome = calls.outcomes.inBrief(id, place);
    if (outcome?.isDetour && outcome.ending && 'error' in outcome.ending) calls.outcomes.delete(id, place);
  }
}

/** Runs again the compensable steps that were cut short. Those that a replay does not reach are left to the stack. */
export function* settleCalls(parts: ScriptParts, { run, program, step }: Visit<ScriptStep>): Work {
  const { record } = run;
  const ledger = new Ledger(parts, run);
  const acting = ledger.open.all().filter((open) => open.step?.mayHaveActed);
  const visit = { id: record.id, program, step, state: parts.states.of(run) };
  const search = new UndoSearch(parts, run, visit, ledger.progress, new Set(acting.map(callKey)));
  const failure = crashLoop(record, parts.maxRecoveries);
  if (acting.length > 0 && !failure) yield* search.goOn({ makesSteps: false });
  const sources = new StepSources(parts, { run, program, ledger, stepEnded() {} });
  const unreached = new Set(acting);
  for (const open of acting) {
    const { call, isAltered } = search.found.get(callKey(open)) ?? {};
    const request = call?.key === callKey(open) && !isAltered ? call.request : undefined;
    if (call && request?.kind === 'step') {
      // A queue that has gone is no reason to leave an effect standing.
      const queue = parts.registry.hasQueue(request.step.queue ?? '') ? request.step.queue : undefined;
      sources.add(call, { ...request, step: { ...request.step, queue } });
      unreached.delete(open);
    } else if (failure)
      parts.undos.push(run, {
        ...ledger.undoOf(open),
        fate: { is: 'unknown', error: ledger.errorOf(open, failure) },
      });
    else parts.stragglers.follow(run, ledger.undoOf(open), undefined);
  }
  ledger.cutShort((open) => !unreached.has(open));
  run.tasks = sources.inUse();
}
