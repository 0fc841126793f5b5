import type { WaitstateError } from '../../contract/errors.js';
import { isFinished } from '../../contract/statuses.js';
import { quote } from '../../contract/text.js';
import { isRefusal } from '../../rules/refusals.js';
import { ROOM, type Work } from '../../rules/work.js';
import type { RerunIntent } from '../../store/intents.js';
import { tickOf } from '../../store/visit.js';
import { dependentsOf } from '../../views/downstream.js';
import { type WayBack, wayBackFor } from '../../views/way-back.js';
import type { ScriptParts } from '../kinds/script/parts.js';
import type { CatchUp } from '../runs/catch-up.js';
import { traceRefusal } from '../runs/refusal-traces.js';
import { codeIn, sendBack } from '../runs/rewinding.js';
import type { Run } from '../runs/run.js';
import type { WorkingSet } from '../runs/working-set.js';

const MAX_LISTED = 100;

export interface RewindParts extends ScriptParts {
  readonly catchUp: CatchUp;
}

/** How a call keeps track of the dependents that go back, and of those that do not. */
export interface Witness {
  spares(id: string): boolean;
  /** Once for each run, in the commit that sends it back. */
  moved?(): void;
  leftOut(id: string, error: WaitstateError): void;
}

/** The runs that it leaves out go into the named run's timeline, where the caller looks for them. */
export function finishRerun(parts: RewindParts, intent: RerunIntent): Work {
  const spared = new Set(intent.spared);
  let listed = 0;
  return sendBackDependents(parts, [intent.id], intent, {
    spares: (id) => spared.has(id),
    leftOut(id, error) {
      if (listed++ < MAX_LISTED) traceRefusal(parts, intent.id, 'rerun', { ...leftOut(id, error), id });
    },
  });
}

/**
 * Sends back the runs downstream of those that have been rerun. The run of a single rerun begins nothing until this
 * is over, and each of the others waits for it or for one before it. So none goes on while an old result is to be had.
 */
export function* sendBackDependents(
  parts: RewindParts,
  roots: readonly string[],
  { id: held, ids, tick }: Omit<RerunIntent, 'kind'>,
  witness: Witness,
): Work {
  const { store, runs } = parts;
  const sentBack = new Set(roots);
  const followed = new Set<string>();
  const refused = new Set<string>();
  const isStale = (used: string, seenOrder: number): boolean =>
    sentBack.has(used) && (runs.peekSound(used)?.finishOrder || Infinity) > seenOrder;
  const leaveOut = (id: string, error: WaitstateError): void => {
    // A run comes up once for each path that leads to it.
    if (refused.has(id)) return;
    refused.add(id);
    const trace = leftOut(id, error);
    witness.leftOut(id, error);
    traceRefusal(parts, id, 'rerun', trace);
    process.emitWarning(trace.message, 'WaitstateWarning', 'WAITSTATE_REFUSED');
  };
  // Runs go on meanwhile, so those that have used an old result since the call are added at the end.
  const queue = new Set([...roots, ...ids]);
  for (const id of queue) {
    const isFirstMove = witness.moved && runs.peekSound(id)?.sentBack?.[0] !== tick;
    const mayMove = id !== held && !witness.spares(id);
    const hasMoved = mayMove && (yield* unlessRefused(sendBackOne(parts, id, isStale, tick), id, leaveOut));
    if (hasMoved && isFirstMove) witness.moved?.();
    // After a crash, only its mark tells.
    if (hasMoved || runs.peekSound(id)?.sentBack?.[0] === tick) sentBack.add(id);
    const isNew = sentBack.has(id) && (hasMoved || !followed.has(id));
    queue.delete(id);
    if (isNew) followed.add(id);
    for (const dependent of isNew ? dependentsOf(store, id) : []) yield void queue.add(dependent);
    yield ROOM;
  }
}

/** Tells whether the call with that mark has sent back a run since a wait saw its outcome. */
export function staleBy(runs: WorkingSet, tick: number): (used: string, seenOrder: number) => boolean {
  return (used, seenOrder) => {
    const record = runs.peekSound(used);
    return record?.sentBack?.[0] === tick && (record.finishOrder || Infinity) > seenOrder;
  };
}

/** For a bulk call, which has dealt with all that the run waited for. False if the run stays as it is. */
export function sendBackIfStale(parts: RewindParts, id: string, tick: number): Work<boolean> {
  return sendBackOne(parts, id, staleBy(parts.runs, tick), tick);
}

function* sendBackOne(
  parts: RewindParts,
  id: string,
  isStale: (used: string, seenOrder: number) => boolean,
  tick: number,
): Work<boolean> {
  const { store, runs, registry } = parts;
  for (;;) {
    const record = (yield* settled(parts, id))?.record;
    if (record === undefined) return false;
    const stamp = stampOf(record);
    // Another call may send it back during the search, which then reads half of each past.
    const hasMoved = (): boolean => stampOf(runs.peek(id) ?? record) !== stamp;
    let way: WayBack | undefined;
    try {
      way = yield* wayBackFor(runs, codeIn(registry), record, isStale);
    } catch (error) {
      if (!isRefusal(error) || !hasMoved()) throw error;
    }
    if (hasMoved()) continue;
    const run = way && (yield* settled(parts, id));
    if (!way || !run) return false;
    const hasVisit = store.history.of(run.record).some((visit) => tickOf(run.record, visit) === way.tick);
    if (!hasVisit || stampOf(run.record) !== stamp) continue;
    const wasFinished =
      isFinished(run.record.status) || (run.record.sentBack?.[0] === tick && run.record.sentBack[1]);
    sendBack(parts, run, way);
    run.record.sentBack = [tick, wasFinished];
    return true;
  }
}

/** Changes when the run is cancelled, undone or sent back by another call. */
function stampOf({ nonce, status, kind, wasCompensated, sentBack }: Run['record']): string {
  return [
    nonce,
    status === 'cancelled',
    kind === 'cancelling' || kind === 'failing',
    wasCompensated,
    sentBack,
  ].join();
}

/** The run, up to date, once all the children that it has promised exist. */
export function* settled({ catchUp, sweeps }: RewindParts, id: string): Work<Run | undefined> {
  for (;;) {
    const run = yield* catchUp.load(id);
    const kind = (['fanOut', 'discard'] as const).find((one) => sweeps.hasAny(id, one));
    if (kind === undefined) return run;
    yield (resume) => sweeps.afterAll(id, resume, kind);
  }
}

/** The call has been accepted, so a run that has since become unfit is left as it is. */
function* unlessRefused(work: Work<boolean>, id: string, leaveOut: Witness['leftOut']): Work<boolean> {
  try {
    return yield* work;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    leaveOut(id, error);
    return false;
  }
}

function leftOut(id: string, { code, message }: WaitstateError): { code: string; message: string } {
  return {
    code,
    message: `A rerun has left out run ${quote(id)}, which keeps what it made of the old result. ${message}`,
  };
}
