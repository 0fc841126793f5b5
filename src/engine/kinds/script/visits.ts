import type { ScriptStep } from '../../../definition/definition.js';
import { crashLoop } from '../../../rules/crashes.js';
import { StepFailure } from '../../../rules/failure.js';
import { originalName } from '../../../rules/identity.js';
import type { Program } from '../../../rules/registry.js';
import type { CallOutcome, Ending } from '../../../rules/script/calls.js';
import { type CallId, callKey, describeCall } from '../../../rules/script/calls.js';
import type { ScriptEnding } from '../../../rules/script/execution.js';
import { newProgress, type ScriptProgress } from '../../../rules/script/progress.js';
import type { Work } from '../../../rules/work.js';
import type { RunRecord } from '../../../store/run-record.js';
import type { Store } from '../../../store/store.js';
import { visitWith } from '../../../store/visit.js';
import type { Run, Visit } from '../../runs/run.js';
import { Ledger } from './ledger.js';
import { LiveScript } from './live-script.js';
import type { ScriptParts } from './parts.js';
import { leaveOnceReplayed, NO_ROOM, roomForReplay } from './room.js';
import { Withdrawals } from './withdrawals.js';

/** Takes runs through their scripts: from the top, or on from where the one in memory stands. */
export class ScriptVisits {
  /** The key of a call that a run's script made after it had been dropped. */
  readonly #missedCalls = new WeakMap<Run, string>();

  readonly #withdrawals: Withdrawals;
  readonly #openedAt: number;
  readonly #followsClose: boolean;

  constructor(private readonly parts: ScriptParts) {
    this.#withdrawals = new Withdrawals(parts);
    this.#openedAt = parts.environment.now();
    this.#followsClose = parts.store.head.closed;
  }

  goOn(visit: Visit<ScriptStep>): Work {
    const { run, program } = visit;
    // Handlers that are under way finish with the script that they began with.
    if (run.resident instanceof LiveScript && run.resident.program !== program && run.attempts.length === 0)
      run.dropResident();
    return run.resident ? (run.resident as LiveScript).drive() : this.#replay(visit);
  }

  *#replay(visit: Visit<ScriptStep>): Work {
    const { parts } = this;
    const { run } = visit;
    const { script } = run.record;
    const { phase } = parts.scheduler;
    const leave =
      script?.visit === visitOf(run.record) ? yield* roomForReplay(parts, run, script.from) : NO_ROOM;
    let live: LiveScript | undefined;
    try {
      // A close does not wait for the line. The run is saved as busy, so the next engine replays it.
      const hasClosed = parts.scheduler.phase !== phase && parts.scheduler.phase !== 'open';
      if (hasClosed && run.record.tickets.length === 0) return;
      live = yield* this.#revive(visit);
      if (live) yield* live.drive();
      else parts.transitions.advance(run);
    } finally {
      if (live && leave !== NO_ROOM) leaveOnceReplayed(parts, live, leave);
      else leave();
    }
  }

  readonly #stopped = (live: LiveScript, ending: ScriptEnding | undefined): void => {
    const { registry, environment } = this.parts;
    const { run } = live;
    const { conflict, diverged } = live.replay;
    if (conflict) {
      live.ledger.progress.replays = 0;
      live.ledger.progress.conflict = {
        reason: conflict,
        mark: registry.markOf(run.program as Program, environment),
      };
      run.revision = undefined;
    } else if (diverged) {
      const { progress } = live.ledger;
      progress.divergence = { call: diverged.name, message: divergenceAt(diverged) };
      this.#finish(live, { failure: failureOf(progress.divergence), blamed: [] });
    } else if (ending) this.#finish(live, ending);
  };

  /** Undefined if a sweep has to finish first. */
  *#revive(visit: Visit<ScriptStep>): Work<LiveScript | undefined> {
    const { commits, sweeps, transitions, maxRecoveries } = this.parts;
    const { run } = visit;
    const { record } = run;
    const isReplay = record.script?.visit === visitOf(record);
    const progress = isReplay ? (record.script as ScriptProgress) : this.#begin(run);
    // Other code could rename the calls that have succeeded, which would make them again.
    if (progress.divergence) throw failureOf(progress.divergence);
    if (progress.blamed) yield* this.#reopen(run, progress);
    if (sweeps.hasAny(record.id)) return undefined;

    // It was still awaiting something else when a close, a deploy or a pause took it from memory.
    if (progress.isAdrift && (this.#followsClose || record.updatedAt > this.#openedAt)) {
      progress.replays = 0;
      record.suspicion = undefined;
    }
    const failure = crashLoop(record, maxRecoveries);
    if (failure) throw failure;
    if (progress.isBusy && run.wasLoaded) {
      // Counted on disk first, since a script that kills the process has no claim to show for it.
      progress.replays++;
      progress.isAdrift = false;
      transitions.touch(run);
      yield (resume) => commits.whenSaved(resume);
    }
    const live = new LiveScript(
      this.parts,
      visit,
      this.#withdrawals,
      this.#bringingBack(record, visitOf(record)),
      this.#stopped,
    );
    live.missedCall = this.#missedCalls.get(run);
    this.#missedCalls.delete(run);
    run.resident = live;
    if (progress.mark !== this.parts.registry.markOf(visit.program, this.parts.environment))
      for (const call of live.ledger.open.all()) yield* live.ledger.open.lookAgain(call);
    yield* live.replay.start(record, live.ledger.open.all());
    return live;
  }

  /** Holds on to no run, since the script that was dropped may be kept by a timer or a socket of its own. */
  #bringingBack({ id, nonce }: RunRecord, visit: string): (key: string) => void {
    const { scheduler, runs } = this.parts;
    return (key) =>
      scheduler.result(() => {
        const run = runs.damaged.unlessMet(() => runs.load(id));
        if (run?.record.nonce !== nonce || run.resident || run.record.finishOrder > 0) return;
        if (run.record.kind !== 'script' || run.record.script?.visit !== visit) return;
        this.#missedCalls.set(run, key);
        new Ledger(this.parts, run).goOn({ isDue: true });
      });
  }

  /** The calls of the step's last visit make way, so that a loop does not pile them up. */
  #begin(run: Run): ScriptProgress {
    const { store, leftovers, transitions } = this.parts;
    const { record } = run;
    const name = originalName(record.aliases, record.step as string);
    const visits = record.script && store.calls.visits.get(record.id);
    const earlier = visits?.get(name);
    if (visits && earlier) {
      store.calls.visits.put(record.id, new Map([...visits].filter(([step]) => step !== name)));
      leftovers.dropCalls(record.id, earlier);
    }
    openVisit(store, record, 1, []);
    transitions.touch(run);
    return record.script as ScriptProgress;
  }

  /** For a retry. What the failure cut short begins afresh, as do the blamed calls and all that came of them. */
  *#reopen(run: Run, progress: ScriptProgress): Work {
    const { store, transitions } = this.parts;
    const { record } = run;
    const blamed = new Set(progress.blamed);
    const first = [...blamed].reduce((least, place) => Math.min(least, place), Infinity);
    new Ledger(this.parts, run).cutShort();
    transitions.touch(run);
    for (const [place, brief] of store.calls.outcomesOf(record, progress.from)) {
      yield;
      if (!brief?.ending || brief.method === 'patched' || !(blamed.has(place) || brief.after >= first))
        continue;
      const outcome = store.calls.outcomes.get(record.id, place) as CallOutcome & { ending: Ending };
      const { ending, name } = outcome;
      if ('value' in ending && ending.signal) {
        const { number, data } = { data: ending.value, ...ending.signal };
        const forCall =
          'data' in ending.signal ? { call: callKey(outcome), output: ending.value } : undefined;
        store.mailboxes.putBack(record, { name, number }, { data, isChecked: false, forCall });
      }
      store.calls.outcomes.put(record.id, place, {
        ...outcome,
        ending: undefined,
        reopened: { retries: progress.retries, ending },
      });
      transitions.touch(run);
    }
    Object.assign(progress, {
      blamed: undefined,
      replays: 0,
      current: undefined,
      retries: progress.retries + 1,
      retriedAt: progress.places,
    });
    transitions.touch(run);
  }

  #finish({ run, program, ledger }: LiveScript, ending: ScriptEnding): void {
    const { store, states, transitions } = this.parts;
    const { record } = run;
    const { progress } = ledger;
    Object.assign(progress, { replays: 0, current: undefined });
    if ('failure' in ending) {
      const { failure, blamed } = ending;
      progress.blamed = blamed;
      transitions.failStep(
        run,
        failure instanceof StepFailure ? failure.at(record.workflow, record.step as string) : failure,
      );
      return;
    }
    states.apply(run, ending.patch, program.limits);
    // First, so that no step that is put back opens its call again.
    this.parts.executor.withdraw(run);
    ledger.leaveSteps({ onlyRunning: false });
    for (const call of ledger.open.all()) ledger.leaveChild(call);
    ledger.closeAll();
    if (record.context.undos === progress.undosBefore) {
      const visits = new Map(store.calls.visits.get(record.id));
      store.calls.visits.put(record.id, visits.set(ledger.stepName, [progress.from, progress.places]));
    }
    Object.assign(progress, { visit: undefined, isBusy: false });
    transitions.completeStep(run);
  }
}

/**
 * Begins the run's visit to its script, with so many places set aside, and gives the first. That one stays empty,
 * so that no two visits begin at the same. `passes` are those of the calls that it takes over.
 */
export function openVisit(
  { history }: Store,
  record: RunRecord,
  width: number,
  passes: readonly number[],
): number {
  const progress = record.script ?? newProgress();
  const from = progress.places;
  const visit = { visit: visitOf(record), from, places: from + width, undosBefore: record.context.undos };
  record.script = Object.assign(progress, visit, {
    isBusy: true,
    current: undefined,
    retriedAt: undefined,
    divergence: undefined,
  });
  const entry = history.current(record);
  const calls = { from, passes: [...passes, record.context.pass] };
  if (entry) history.amend(record, visitWith(entry, 7, { ...entry[7], calls }));
  return from;
}

function divergenceAt(call: CallId): string {
  return (
    `after the retry the script took another path, so ${describeCall(call)} may be for another item than the earlier calls ` +
    `of that name, and was not made. Give each item's calls names of their own, or the option "args", to protect later runs. ` +
    'This one cannot be retried again: compensate it, or rerun it.'
  );
}

function failureOf({ call, message }: NonNullable<ScriptProgress['divergence']>): StepFailure {
  return new StepFailure('diverged', message, { call });
}

export function visitOf({ context, aliases, step }: RunRecord): string {
  return `${context.pass} ${originalName(aliases, step as string)}`;
}
