import { FRESH_CONTEXT } from '../../../machines/run.js';
import { STEP_CHARTS } from '../../../machines/steps/index.js';
import { WaitstateError } from '../../contract/errors.js';
import { isFinished } from '../../contract/statuses.js';
import { quote } from '../../contract/text.js';
import { originalName } from '../../rules/identity.js';
import type { Program, Registry } from '../../rules/registry.js';
import { limitAfter } from '../../rules/time.js';
import { mergedAsOf } from '../../rules/timeouts.js';
import { adoptObject, asRejection } from '../../rules/values.js';
import { adopt, EMPTY_LAYER, type Layer, overlay } from '../../state/layers.js';
import { NO_LIMITS } from '../../state/measure.js';
import type { State } from '../../state/state.js';
import type { DiscardIntent } from '../../store/intents.js';
import type { RunRecord } from '../../store/run-record.js';
import { type StoredVisit, tickOf, visitWith } from '../../store/visit.js';
import { type Pin, pinKey } from '../../store/waits.js';
import { usesOf } from '../../views/downstream.js';
import { ownStateAt } from '../../views/history.js';
import { type Code, isDiscarded, type WayBack } from '../../views/way-back.js';
import { Ledger } from '../kinds/script/ledger.js';
import type { ScriptParts } from '../kinds/script/parts.js';
import { openVisit } from '../kinds/script/visits.js';
import type { Run } from './run.js';

export interface NewState {
  readonly patch?: Layer | undefined;
  readonly input?: Layer | undefined;
}

export function codeIn(registry: Registry): Code {
  const followed = (record: RunRecord): RunRecord => {
    const copy = { ...record };
    registry.follow(copy);
    return copy;
  };
  return {
    followed,
    check(record, step) {
      const { id, workflow, version } = record;
      const program = registry.get(workflow, version);
      const kind = program?.steps.get(step ?? '')?.kind ?? 'step';
      if (program && step === undefined) return;
      const reason = registry.whyBlocked({ ...followed(record), step, kind, script: undefined });
      if (reason === undefined) return;
      throw new WaitstateError(
        program ? 'unknown_step' : 'unknown_workflow',
        `Run ${quote(id)} cannot go back. ${reason}`,
        { id },
      );
    },
  };
}

/** Sends one run that is up to date back along a way that has been checked. It changes nothing if it throws. */
export function sendBack(
  parts: ScriptParts,
  run: Run,
  way: WayBack,
  { patch = EMPTY_LAYER, input }: NewState = {},
): void {
  const { store, registry, states, sweeps } = parts;
  const { record } = run;
  const program = registry.get(record.workflow, record.version) as Program;
  const visits = store.history.of(record);
  const tick = way.tick ?? record.sequence;
  const index = way.tick === undefined ? 0 : visits.findIndex((visit) => tickOf(record, visit) === tick);
  const visit = way.tick === undefined ? undefined : visits[index];
  const before = input?.values ?? (ownStateAt(store, record, index) as State);
  const own = adopt({ ...before, ...patch.values }, NO_LIMITS);
  if (input || patch.sizeBytes > 0) checkSize(record.id, input ? own : store.states.of(record, own), program);

  const discarded = new Set(visits.slice(index).map(([name]) => name));
  const hadChildren = record.startedChildren > 0;
  leaveStep(parts, run);
  // The work that they stand for is still to be undone.
  parts.undos.reopenListed(run);
  parts.undos.relist(record, []);
  parts.undos.forgetSurvey(run);
  registry.follow(record);
  const keptChildren = forgetWaits(parts, record, way, tick);
  returnMessages(parts, record, way, tick);
  // So that going back farther still finds the values from before the patch.
  store.history.cut(record, index, (last) => {
    const { values } = store.history;
    const replaced = values.note(record, before, patch.values, program.definition.keepsHistory);
    return visitWith(last, 6, values.join(record, last[6], [replaced]));
  });
  if (input) dropInherited(parts, record);
  states.replace(run, own);
  Object.assign(record, {
    groups: input ? [] : record.groups.filter(({ step }) => !discarded.has(step)),
    startedChildren: way.calls
      ? record.startedChildren
      : Math.max(visit?.[7]?.startedChildren ?? 0, Math.min(1, keptChildren.length)),
    transitions: index,
    merged: input ? undefined : mergedAsOf(record.merged, tick, patch.values),
    wasCompensated: false,
    hasHadOnCancel: false,
  });

  const to = store.head.sequence;
  enter(parts, run, program, way.step);
  const calls = visit && way.calls && keepCalls(parts, record, visit, way.calls, patch);
  const intent: DiscardIntent = { kind: 'discard', id: record.id, from: tick, to, keptChildren, calls };
  if (hadChildren || record.hasEmitted || calls) sweeps.start(intent);
}

export function checkSize(id: string, state: Layer, { limits }: Program): void {
  try {
    adoptObject('the state', state.values, limits);
  } catch (failure) {
    throw asRejection(`Run ${quote(id)}`, failure);
  }
}

/** Its waiters count it as unfinished again. */
function leaveStep(parts: ScriptParts, run: Run): void {
  const { executor, leftovers, notices, environment } = parts;
  const { record } = run;
  executor.withdraw(run);
  if (!isFinished(record.status)) parts.transitions.abandon(run, 'rerun');
  if (record.script) {
    const ledger = new Ledger(parts, run);
    if (record.script.visit !== undefined) ledger.leaveSteps({ onlyRunning: false });
    ledger.cutShort();
    Object.assign(record.script, {
      visit: undefined,
      blamed: undefined,
      conflict: undefined,
      isBusy: false,
      replays: 0,
    });
  }
  leftovers.dropAll(record);
  if (isFinished(record.status) && notices.isAwaited(record.id))
    notices.announce(record, record.status === 'completed' ? 'reopened' : 'retried', environment.now());
}

/** A dependent's waits are to come out as they did. Gives the children that it keeps. */
function forgetWaits({ store }: ScriptParts, record: RunRecord, way: WayBack, tick: number): string[] {
  const { waits } = store;
  const { pins } = waits;
  const { id, context } = record;
  const pinned = new Map<string, Pin>();
  const kept = [...(way.calls?.children ?? [])];
  // A run that is sent back twice for one rerun has not been through these waits again.
  for (const [key, { list, winners }] of (way.waits && pins.get(id)) ?? [])
    if (winners) pinned.set(key, { list, winners });
  for (const use of way.waits ? usesOf(store, record) : []) {
    if (!isDiscarded(use, tick, way.calls)) continue;
    const keepsChild = use.isChild && way.waits?.some(({ number }) => number === use.number);
    const pin = {
      list: use.number,
      ...(use.hasWinners && { winners: use.used }),
      ...(keepsChild && { childPass: context.pass + 1 }),
    };
    if (keepsChild) kept.push(...waits.require(record, use.number).ids);
    if (keepsChild || pin.winners) pinned.set(pinKey(use.step, use.call), pin);
    else pinned.delete(pinKey(use.step, use.call));
  }
  for (let number = 0; number < record.waitCount; number++) {
    const wait = waits.get(record, number);
    if (wait?.end && (way.tick === undefined || isDiscarded(wait.end, tick, way.calls)))
      waits.put(record, { ...wait, end: undefined });
  }
  if (pinned.size > 0) pins.put(id, pinned);
  else pins.delete(id);
  return kept;
}

/** Signals go back to the mailbox, and the keys of answers are forgotten. */
function returnMessages(
  { store: { taken, mailboxes } }: ScriptParts,
  record: RunRecord,
  way: WayBack,
  tick: number,
): void {
  const messages = taken.since(record, tick);
  taken.dropLast(record, messages.length);
  // A retry may have put a signal back, for another call to take.
  const last = new Map(messages.map((message) => [message.signal?.number ?? message.receipt, message]));
  for (const message of messages.filter((one) => last.get(one.signal?.number ?? one.receipt) === one)) {
    const { signal, receipt } = message;
    if (!isDiscarded(message, tick, way.calls)) taken.add(record, message);
    else if (receipt !== undefined) mailboxes.receipts.remove(record.id, receipt);
    else if (signal && !mailboxes.has(record, signal)) mailboxes.putBack(record, signal, signal);
  }
}

/** Undos go on seeing the state that they were added with. */
function dropInherited({ store: { undos, states, inherited } }: ScriptParts, record: RunRecord): void {
  if (record.inherited === undefined) return;
  for (let number = 0; number < record.context.undos; number++) {
    const undo = undos.require(record.id, number);
    const own = states.ownOf(record, { chunks: undo.chunks ?? [], recent: undo.state });
    undos.put(
      record.id,
      { ...undo, state: overlay(states.of(record, EMPTY_LAYER), own), chunks: [] },
      number,
    );
  }
  inherited.addHeirs(record.inherited, -1);
  record.inherited = undefined;
}

/** A final state takes no event, so the run gets a new actor at that step. A new pass gives it new keys and children. */
function enter(
  { registry, environment, supervisor, transitions, events }: ScriptParts,
  run: Run,
  program: Program,
  step: string | undefined,
): void {
  const { pass, undos, isPaused } = run.record.context;
  const deadlineAt = limitAfter(environment.now(), program.definition.deadlineMs);
  const context = {
    ...FRESH_CONTEXT,
    pass: pass + 1,
    undos,
    deadlineAt,
    isPaused: isPaused && !isFinished(run.record.status),
  };
  const kind = program.steps.get(step ?? '')?.kind;
  supervisor.release(run);
  run.program = program;
  run.revision = registry.revision;
  run.movesAsOf(environment.now());
  events.record(run, 'retried', step === undefined ? undefined : { step });
  if (kind === undefined) Object.assign(run.record, { phase: '', finishOrder: 0 });
  supervisor.start(run, program.machine, kind && { kind, step, phase: STEP_CHARTS[kind].initial, context });
  transitions.follow(run);
}

/** The new visit is the old one going on, with copies of the calls that are kept. */
function keepCalls(
  parts: ScriptParts,
  record: RunRecord,
  old: StoredVisit,
  kept: NonNullable<WayBack['calls']>,
  patch: Layer,
): DiscardIntent['calls'] {
  const { history } = parts.store;
  const passes = old[7]?.calls?.passes ?? [];
  const start = openVisit(parts.store, record, kept.to - kept.from, passes);
  const visit = history.current(record) as StoredVisit;
  const details = { ...old[7], calls: visit[7]?.calls };
  history.amend(record, [visit[0], old[1], old[2], visit[3], visit[4], visit[5], visit[6], details]);
  const step = originalName(record.aliases, record.step as string);
  return {
    step,
    passes,
    places: kept.places,
    offset: start - kept.from,
    start,
    isPatched: patch.sizeBytes > 0,
  };
}
