import { isCompensation } from '../../machines/compensation.js';
import { WaitstateError } from '../contract/errors.js';
import { isFinished } from '../contract/statuses.js';
import { quote } from '../contract/text.js';
import type { RerunCommand, StartingPoint } from '../rules/commands.js';
import { isChildId, originalName, presentName } from '../rules/identity.js';
import { unknownRun } from '../rules/refusals.js';
import { type CallOutcome, callKey, describeCall } from '../rules/script/calls.js';
import type { Work } from '../rules/work.js';
import type { RunRecord } from '../store/run-record.js';
import { type StoredVisit, tickOf } from '../store/visit.js';
import { downstreamOf, type Use, usedBy, usesOf } from './downstream.js';
import { hasStateAt } from './history.js';
import type { RunSource } from './source.js';

/** What only a host with the workflows' code can tell. */
export interface Code {
  /** A copy of the record, with the step names of the present code. */
  followed(run: RunRecord): RunRecord;
  /** Throws if the run could not go on at that step. */
  check(run: RunRecord, step: string | undefined): void;
}

export const NO_CODE: Code = { followed: (run) => run, check() {} };

/** The calls of a script that stay as they are. */
export interface KeptCalls {
  /** The places of the visit, as far as they were read. */
  readonly from: number;
  readonly to: number;
  readonly places: readonly number[];
  readonly keys: ReadonlySet<string>;
  /** The runs that they started. */
  readonly children: readonly string[];
}

/** Where a run is to go back to. */
export interface WayBack {
  /** Undefined for a workflow with no steps. */
  readonly step: string | undefined;
  /** Of the visit in its history. Undefined for a start from new input. */
  readonly tick: number | undefined;
  readonly calls?: KeptCalls | undefined;
  /** The waits that it goes back for, if it is a dependent. */
  readonly waits?: readonly Use[] | undefined;
}

const USE_INPUT = 'To start it again from its first step, pass the option "input".';

/** The runs that a rerun would send back, the named one first. Throws what would refuse it. */
export function* planRerun(
  source: RunSource,
  code: Code,
  command: RerunCommand,
): Work<{ way: WayBack; ids: string[] }> {
  const { id } = command;
  const run = source.peek(id);
  if (run === undefined) throw unknownRun(id);
  if (command.interrupt && isCompensation(run.kind) && !isFinished(run.status)) throw undone(id, 'any step');
  if (!isFinished(run.status) && !command.interrupt) {
    const message = `Run ${quote(id)} is ${run.status}. To rerun an unfinished run, pass the option "interrupt". Or fork it.`;
    throw new WaitstateError('not_finished', message, { id });
  }
  const first = firstStepOf(source, run);
  if (run.wasCompensated && (command.from?.call || (command.from?.step ?? first) !== first))
    throw undone(id, 'any step but its first');
  if (command.input) code.check(run, first);
  const way = command.input
    ? { step: first, tick: undefined }
    : yield* wayBackTo(source, code, run, command.from);
  const ids = [id, ...(command.dependents ? yield* downstreamOf(source, [id], usedBy) : [])];
  const sentBack = new Set(ids);
  for (const dependent of ids.slice(1)) {
    const record = source.peek(dependent);
    if (record) yield* wayBackFor(source, code, record, (used) => sentBack.has(used));
    yield;
  }
  return { way, ids };
}

/** For the run that a call names. */
export function* wayBackTo(
  source: RunSource,
  code: Code,
  record: RunRecord,
  from: StartingPoint | undefined,
): Work<WayBack> {
  const { store } = source;
  const run = code.followed(record);
  const step = from?.step ?? firstStepOf(source, run);
  const alias = step && originalName(run.aliases, step);
  const visit = store.history.of(run).findLast(([name]) => name === alias);
  if (step === undefined || visit === undefined)
    throw noHistory(
      run.id,
      `step ${quote(step ?? '')}: it never entered that step, or did so under an earlier release`,
    );
  const tick = tickOf(run, visit);
  const call = from?.call;
  const calls = call && (yield* keptCallsOf(source, run, visit, new Set([callKey(call)])));
  if (call && !calls) throw noHistory(run.id, `${describeCall(call)} in step ${quote(step)}`);
  return yield* checked(source, code, run, { step, tick, calls });
}

/** To the earliest wait that used a stale outcome, or failed for want of one. Undefined if there is none. */
export function* wayBackFor(
  source: RunSource,
  code: Code,
  record: RunRecord,
  isStale: (used: string, seenOrder: number) => boolean,
): Work<WayBack | undefined> {
  const { store } = source;
  const { id } = record;
  if (!usedBy(store, record).some((used) => isStale(used, 0))) return undefined;
  const stale = usesOf(store, record).filter(({ used, order }) => used.some((one) => isStale(one, order)));
  if (stale.length === 0 && record.waitCount > 0) return undefined;
  if (record.wasCompensated || isCompensation(record.kind)) throw undone(id, 'its wait');
  const run = code.followed(record);
  const tick = stale.reduce((least, use) => Math.min(least, use.tick), Infinity);
  const waits = stale.filter((use) => use.tick === tick);
  const visit = store.history.of(run).find((one) => tickOf(run, one) === tick);
  if (visit === undefined)
    throw noHistory(
      id,
      'the wait that it would go back to: it has been through that step again since, or entered it under an earlier release',
    );
  const keys = new Set(waits.flatMap(({ call }) => call ?? []));
  const calls = keys.size > 0 ? yield* keptCallsOf(source, run, visit, keys) : undefined;
  // A retry has reopened those calls already.
  if (keys.size > 0 && calls === undefined) return undefined;
  return yield* checked(source, code, run, {
    step: presentName(run.aliases, visit[0]) ?? visit[0],
    tick,
    calls,
    waits,
  });
}

/** The way that takes back all that either does. */
export function fartherOf(asked: WayBack, needed: WayBack): WayBack {
  if (asked.tick !== needed.tick) return (asked.tick ?? 0) < (needed.tick ?? 0) ? asked : needed;
  const [one, other] = [asked.calls, needed.calls];
  if (!one || !other) return asked;
  const common = <Value>(a: Iterable<Value>, b: Iterable<Value>): Value[] => {
    const inB = new Set(b);
    return [...a].filter((value) => inB.has(value));
  };
  const calls = {
    ...other,
    places: common(one.places, other.places),
    keys: new Set(common(one.keys, other.keys)),
    children: common(one.children, other.children),
  };
  // A wait that the call itself takes back starts a new child, as it would in a single rerun.
  return { ...needed, calls, waits: needed.waits?.filter(({ call }) => one.keys.has(call ?? '')) };
}

function* checked(
  source: RunSource,
  code: Code,
  run: RunRecord,
  way: WayBack & { step: string; tick: number },
): Work<WayBack> {
  const { store } = source;
  const { step, tick, calls } = way;
  const index = store.history.of(run).findIndex((visit) => tickOf(run, visit) === tick);
  code.check(run, step);
  if (index < 0 || !hasStateAt(store, run, index) || !store.taken.hasAllSince(run, tick))
    throw noHistory(run.id, `the values and signals that it has had since step ${quote(step)}`);
  for (const use of source.hasAllRuns === false ? [] : usesOf(store, run)) {
    if (!isDiscarded(use, tick, calls)) continue;
    // Children that it started since then are started again.
    const hasNewChildren =
      (use.firstChild ?? 0) > tick && !way.waits?.some(({ number }) => number === use.number);
    for (const used of use.used) {
      if (!(hasNewChildren && isChildId(used)) && source.peek(used) === undefined) {
        const message = `Run ${quote(run.id)} would wait again for run ${quote(used)}, which has been pruned.`;
        throw new WaitstateError('unknown_run', message, { id: used });
      }
      yield;
    }
  }
  return way;
}

/** Whether going back to that tick takes back a wait, or a message. */
export function isDiscarded(
  what: { tick: number; call?: string | undefined },
  tick: number,
  kept: KeptCalls | undefined,
): boolean {
  return what.tick > tick || (what.tick === tick && !kept?.keys.has(what.call ?? ''));
}

/** All but those calls, and those that began after the script had been given one. Undefined if it made none of them. */
function* keptCallsOf(
  { store }: RunSource,
  run: RunRecord,
  visit: StoredVisit,
  keys: ReadonlySet<string>,
): Work<KeptCalls | undefined> {
  const from = visit[7]?.calls?.from;
  if (from === undefined) return undefined;
  const isCurrent = run.script?.from === from;
  // A step that has yet to start has no row.
  const isOldest = (key: string): boolean => key === run.script?.current;
  let isOpen =
    isCurrent &&
    ([...keys].some(isOldest) || [...store.calls.openOf(run)].some((call) => keys.has(callKey(call))));
  const kept = {
    from,
    to: from + 1,
    places: [] as number[],
    keys: new Set<string>(),
    children: [] as string[],
  };
  let first = Infinity;
  for (const [place, outcome] of store.calls.outcomesOf(run, from)) {
    yield;
    // It was open when the run was cancelled.
    if (outcome?.reopened?.retries === run.script?.retries && outcome && keys.has(callKey(outcome)))
      isOpen = true;
    if (!outcome?.ending) continue;
    kept.to = place + 1;
    if (keys.has(callKey(outcome))) first = Math.min(first, place);
    else if (outcome.after < first) {
      kept.places.push(place);
      kept.keys.add(callKey(outcome));
      for (const child of childrenOf(outcome)) kept.children.push(child);
    }
  }
  return first < Infinity || isOpen ? kept : undefined;
}

export function childrenOf({ method, ending }: CallOutcome): string[] {
  return method.startsWith('start') && ending && 'value' in ending ? ([ending.value].flat() as string[]) : [];
}

function firstStepOf({ store }: RunSource, { workflow, version }: RunRecord): string | undefined {
  return store.plans.get(workflow, version)?.steps[0]?.name;
}

function noHistory(id: string, what: string): WaitstateError {
  return new WaitstateError('no_history', `Run ${quote(id)} has no history of ${what}. ${USE_INPUT}`, { id });
}

function undone(id: string, where: string): WaitstateError {
  return new WaitstateError(
    'compensated',
    `Run ${quote(id)} cannot go back to ${where}, because its steps have been undone.`,
    { id },
  );
}
