import type { PlaceKind } from '../../machines/position.js';
import type { RunContext } from '../../machines/run.js';
import type { RunError } from '../contract/errors.js';
import type { RunStatus } from '../contract/statuses.js';
import type { Tags } from '../contract/tags.js';
import type { StartedGroup } from '../rules/dependencies.js';
import type { Aliases } from '../rules/identity.js';
import type { ItemWindow } from '../rules/items.js';
import { packProgress, type ScriptProgress, unpackProgress } from '../rules/script/progress.js';
import type { RunTrace } from '../rules/trace.js';
import type { Layer } from '../state/layers.js';
import type { WithTimeline } from './timeline.js';
import type { StoredVisit } from './visit.js';

/** A run's place in a queue, for the tasks that it has ready. */
export interface Ticket {
  readonly queue: string;
  /** The digest of its `queueKey`. */
  readonly key: string;
  readonly arrival: number;
  count: number;
  /** How many tasks it may start from this place. For more, it goes to the back. */
  allowance: number;
}

/** The numbers of the messages that a run has kept. `lostTick` is the latest visit of which one has not been. */
export type TakenWindow = readonly [first: number, next: number, lostTick: number];

/** Everything small about a run. Whatever can be large is a part, in a row of its own. */
export interface RunRecord extends WithTimeline {
  readonly workflow: string;
  readonly version: number;
  /** Its place in the order of creation. */
  readonly sequence: number;
  /** Never repeats, though a chosen id may. Idempotency keys and child ids derive from it. */
  readonly nonce: string;
  readonly parentId: string | undefined;
  updatedAt: number;
  status: RunStatus;
  /** The step it is at, or stopped at. */
  step: string | undefined;
  kind: PlaceKind | undefined;
  phase: string;
  context: RunContext;
  /** The state is the shared `inherited` layer, then the chunks with these numbers, then `recent`. */
  inherited: string | undefined;
  chunks: readonly number[];
  /** How many numbers its chunks have used. Those below `pinnedChunks` may belong to an undo. */
  chunkCount: number;
  pinnedChunks: number;
  recent: Layer;
  hasLiterals: boolean;
  groups: readonly StartedGroup[];
  /** How many item parts the current `forEach` may have. */
  itemCount: number;
  /** The last outcome, in the order of finishes, that its tally includes. */
  seenOrder: number;
  /** Its own place in the order of finishes. Zero while unfinished. */
  finishOrder: number;
  error: RunError | undefined;
  blockedReason: string | undefined;
  /** Steps entered so far. */
  transitions: number;
  startedChildren: number;
  /** Crashes in a row that have interrupted the current step. */
  recoveries: number;
  readonly priority: number;
  signalsReceived: number;
  /** Received, and not yet consumed. */
  signalsBuffered: number;
  /** Some call to it had an idempotency key. */
  hasReceipts: boolean;
  /** An undo has run, so it cannot be retried. */
  wasCompensated: boolean;
  /** How many undos gave up. Each has a part. */
  undoErrors: number;
  trace: RunTrace | undefined;
  /** Its step's handler began and was cut short, so it may have had its effect. */
  mayHaveActed: boolean;
  /** One of its handlers is running, or is about to. On a record that has just been read, it was interrupted. */
  hasClaim: boolean;
  /** What `canIdle` gave when it was saved. */
  isIdle: boolean;
  /** One for each queue and key that it has tasks in. Only a script has several. */
  tickets: readonly Ticket[];
  /** The place that it had in its queue, and gets back. */
  arrival: number | undefined;
  items: ItemWindow | undefined;
  /** For a run with waiters: the time of the result, call or timer that finished it. */
  finishedAsOf: number | undefined;
  /** Of the plan whose step names it goes by. */
  edition: number;
  aliases: Aliases | undefined;
  /** The names of the codecs that its state has needed, joined by zero bytes. */
  codecs: string | undefined;
  hasEmitted: boolean;
  /** How many gates it has opened. Their ids derive from this. */
  gateCount: number;
  script: ScriptProgress | undefined;
  readonly tags: Tags | undefined;
  /** How many waits for runs it has begun. Each is remembered. */
  waitCount: number;
  /** The newest of its history. Older visits are in `historyPages` parts. */
  visits: StoredVisit[];
  historyPages: number;
  pastCount: number;
  taken: TakenWindow | undefined;
  /** The tick of the last rerun that sent it back, and whether it had finished then. */
  sentBack: readonly [tick: number, wasFinished: boolean] | undefined;
  readonly forkedFrom: string | undefined;
  /** It is cancelled when its parent fails or is cancelled. */
  readonly cancelsWithParent: boolean;
  hasBoundChildren: boolean;
  /** A bit for each kind of gate among its script's open calls, as of when it was saved. */
  scriptGates: number;
}

const isAwake = ({ status }: RunRecord): boolean => status === 'running' || status === 'compensating';

/** A queue or a timer will bring it back, so an engine that opens need not read it. */
export function canIdle(run: RunRecord): boolean {
  if (run.hasClaim || !isAwake(run)) return false;
  if (run.kind === 'script' && run.script?.isBusy) return false;
  return (run.tickets[0] ?? run.context.wakeAt ?? run.items?.retryAt) !== undefined;
}

const HANDLER_PHASES = new Set(['running', 'settling', 'undoing', 'onCancel']);

/** Most records are saved with a claim, so only an exception is stored. It is also all that format 1 can tell. */
function usuallyHasClaim(run: RunRecord): boolean {
  return isAwake(run) && !run.isIdle && HANDLER_PHASES.has(run.phase);
}

function packChunks({ chunks, chunkCount, pinnedChunks }: RunRecord): boolean | number[] {
  return chunkCount > 0 && [chunkCount, pinnedChunks, ...chunks];
}

export const NO_CHUNKS: readonly number[] = [];
export const NO_TICKETS: readonly Ticket[] = [];
const TICKET_FIELDS = 5;
// Format 1 has `true` for its one chunk.
const ONE_CHUNK = [1, 0, 0];

const ALWAYS_STORED = 14;

/**
 * Positions are the format: add at the end. A record is written at every step, so the fields that most runs
 * never use come last, and a tail of zeros, falses and undefineds is left off.
 */
export function packRun(run: RunRecord): unknown[] {
  const { context, tickets, items } = run;
  const fields = [
    run.workflow,
    run.version,
    run.sequence,
    run.createdAt,
    run.updatedAt,
    run.status,
    run.step,
    run.kind,
    run.phase,
    run.recent.values,
    run.recent.sizeBytes,
    run.timeline,
    // Every run has visits, so they share an early position.
    [run.transitions, run.visits],
    run.finishOrder,
    run.nonce === run.id ? undefined : run.nonce,
    run.parentId,
    run.inherited,
    packChunks(run),
    run.seenOrder,
    context.tally,
    context.wakeAt,
    context.attempt > 1 ? context.attempt : undefined,
    context.deadlineAt,
    run.error,
    run.startedChildren,
    run.itemCount,
    run.timelinePages,
    run.trace,
    run.priority,
    run.signalsReceived,
    run.signalsBuffered,
    run.hasReceipts,
    run.hasLiterals,
    run.groups.length > 0 ? run.groups : undefined,
    context.pass,
    context.repeats.length > 0 ? context.repeats : undefined,
    context.undos,
    run.wasCompensated,
    run.undoErrors,
    context.isPaused,
    run.blockedReason,
    run.recoveries,
    run.mayHaveActed,
    run.hasClaim !== usuallyHasClaim(run),
    run.isIdle,
    tickets[0] && tickets.flatMap((one) => [one.queue, one.key, one.arrival, one.count, one.allowance]),
    run.arrival,
    items && [items.ended, items.unbegun, items.sizeBytes, items.retryAt],
    run.finishedAsOf,
    run.edition,
    run.aliases,
    run.codecs,
    run.hasEmitted,
    run.gateCount,
    run.script && packProgress(run.script),
    run.tags,
    run.waitCount,
    run.pastCount,
    run.taken,
    run.cancelsWithParent,
    run.hasBoundChildren,
    run.historyPages,
    run.sentBack,
    run.forkedFrom,
    run.scriptGates,
  ];
  while (fields.length > ALWAYS_STORED && !fields[fields.length - 1]) fields.pop();
  return fields;
}

function unpackTickets(fields: readonly unknown[] | undefined): readonly Ticket[] {
  if (fields === undefined) return NO_TICKETS;
  return Array.from({ length: fields.length / TICKET_FIELDS }, (_, index) => {
    const [queue, key, arrival, count, allowance] = fields.slice(
      index * TICKET_FIELDS,
      (index + 1) * TICKET_FIELDS,
    );
    return { queue, key, arrival, count, allowance } as Ticket;
  });
}

export function unpackRun(id: string, fields: readonly unknown[]): RunRecord {
  const at = <Value>(position: number, absent?: Value): Value => (fields[position] ?? absent) as Value;
  const chunks = fields[17] === true ? ONE_CHUNK : at<number[] | false>(17, false) || undefined;
  const script = at<unknown[] | undefined>(54);
  // Format 1 has only the number.
  const [transitions, visits] =
    typeof fields[12] === 'number' ? [fields[12], []] : at<[number, StoredVisit[]]>(12);
  const items = at<[number, number, number, number?] | undefined>(47);
  const run: RunRecord = {
    id,
    workflow: at(0),
    version: at(1),
    sequence: at(2),
    nonce: at(14, id),
    parentId: at(15),
    createdAt: at(3),
    updatedAt: at(4),
    status: at(5),
    step: at(6),
    kind: at(7),
    phase: at(8),
    context: {
      attempt: at(21, 1),
      wakeAt: at(20),
      tally: at(19),
      deadlineAt: at(22),
      isPaused: at(39, false),
      pass: at(34, 0),
      repeats: at(35, []),
      undos: at(36, 0),
    },
    inherited: at(16),
    chunks: chunks?.slice(2) ?? NO_CHUNKS,
    chunkCount: chunks?.[0] ?? 0,
    pinnedChunks: chunks?.[1] ?? 0,
    recent: { values: at(9), sizeBytes: at(10) },
    hasLiterals: at(32, false),
    groups: at(33, []),
    itemCount: at(25, 0),
    seenOrder: at(18, 0),
    finishOrder: at(13),
    error: at(23),
    blockedReason: at(40),
    transitions,
    visits,
    startedChildren: at(24, 0),
    recoveries: at(41, 0),
    timeline: at(11),
    timelinePages: at(26, 0),
    priority: at(28, 0),
    signalsReceived: at(29, 0),
    signalsBuffered: at(30, 0),
    hasReceipts: at(31, false),
    wasCompensated: at(37, false),
    undoErrors: at(38, 0),
    trace: at(27),
    mayHaveActed: at(42, false),
    hasClaim: false,
    isIdle: at(44, false),
    tickets: unpackTickets(at(45)),
    arrival: at(46),
    items: items && { ended: items[0], unbegun: items[1], sizeBytes: items[2], retryAt: items[3] },
    finishedAsOf: at(48),
    edition: at(49, 0),
    aliases: at(50),
    codecs: at(51),
    hasEmitted: at(52, false),
    gateCount: at(53, 0),
    script: script && unpackProgress(script),
    tags: at(55),
    waitCount: at(56, 0),
    pastCount: at(57, 0),
    taken: at(58),
    cancelsWithParent: at(59, false),
    hasBoundChildren: at(60, false),
    historyPages: at(61, 0),
    sentBack: at(62),
    forkedFrom: at(63),
    scriptGates: at(64, 0),
  };
  run.hasClaim = at<boolean>(43, false) !== usuallyHasClaim(run);
  return run;
}
