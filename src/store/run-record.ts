import type { PlaceKind } from '../../machines/position.js';
import { FRESH_CONTEXT, type RunContext } from '../../machines/run.js';
import type { RunError } from '../contract/errors.js';
import type { RunStatus } from '../contract/statuses.js';
import type { Tags } from '../contract/tags.js';
import type { Suspicion } from '../rules/crashes.js';
import type { StartedGroup } from '../rules/dependencies.js';
import type { Aliases } from '../rules/identity.js';
import type { ItemWindow } from '../rules/items.js';
import type { ScriptProgress } from '../rules/script/progress.js';
import type { AwaitedSignals } from '../rules/signals.js';
import type { MergedKeys } from '../rules/timeouts.js';
import type { RunTrace } from '../rules/trace.js';
import { EMPTY_LAYER, type Layer } from '../state/layers.js';
import { REPLAYS } from './ready.js';
import type { StoredEntries, WithTimeline } from './timeline.js';
import type { StoredVisit } from './visit.js';
import type { Wait } from './wait.js';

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

/** A consumed signal, as a record holds it. */
export type SmallSignal = readonly [
  tick: number,
  call: string | undefined,
  name: string,
  number: number,
  data: unknown,
  isChecked: boolean | undefined,
];

export const NO_CHUNKS: readonly number[] = [];
export const NO_TICKETS: readonly Ticket[] = [];

const NONE: readonly never[] = [];
const NO_ENTRIES: never[] = [];

type Identity = Pick<RunRecord, 'id' | 'nonce' | 'workflow' | 'version' | 'sequence' | 'createdAt'>;

/**
 * Everything small about a run. Whatever can be large is a part, in a row of its own. It is no literal, for the reason in
 * `rules/young.ts`.
 */
export class RunRecord implements WithTimeline {
  readonly id: string;
  readonly createdAt: number;
  readonly workflow: string;
  readonly version: number;
  /** Its place in the order of creation. */
  readonly sequence: number;
  /** Never repeats, though a chosen id may. Idempotency keys and child ids derive from it. */
  readonly nonce: string;
  parentId: string | undefined = undefined;
  updatedAt: number;
  status: RunStatus = 'running';
  /** The step it is at, or stopped at. */
  step: string | undefined = undefined;
  kind: PlaceKind | undefined = undefined;
  phase = '';
  context: RunContext = FRESH_CONTEXT;
  /** The state is the shared `inherited` layer, then the chunks with these numbers, then `recent`. */
  inherited: string | undefined = undefined;
  chunks: readonly number[] = NO_CHUNKS;
  /** How many numbers its chunks have used. Those below `pinnedChunks` may belong to an undo. */
  chunkCount = 0;
  pinnedChunks = 0;
  recent: Layer = EMPTY_LAYER;
  hasLiterals = false;
  groups: readonly StartedGroup[] = NONE;
  /** How many item parts the current `forEach` may have. */
  itemCount = 0;
  /** The state key of the list that they belong to. A run that an earlier release began may lack it. */
  itemsKey: string | undefined = undefined;
  /** The last outcome, in the order of finishes, that its tally includes. */
  seenOrder = 0;
  /** Its own place in the order of finishes. Zero while unfinished. */
  finishOrder = 0;
  error: RunError | undefined = undefined;
  blockedReason: string | undefined = undefined;
  /** Steps entered so far. */
  transitions = 1;
  startedChildren = 0;
  /** Crashes in a row that have interrupted the current step. */
  recoveries = 0;
  suspicion: Suspicion | undefined = undefined;
  priority = 0;
  signalsReceived = 0;
  /** Received, and not yet consumed. */
  signalsBuffered = 0;
  /** Some call to it had an idempotency key. */
  hasReceipts = false;
  /** An undo has run, so it cannot be retried. */
  wasCompensated = false;
  /** How many undos gave up. Each has a part. */
  undoErrors = 0;
  trace: RunTrace | undefined = undefined;
  /** Its step's handler, or an item's, began and was cut short, so it may have had its effect. */
  mayHaveActed = false;
  /** One of its handlers is running, or is about to. On a record that has just been read, it was interrupted. */
  hasClaim = false;
  /** What `canIdle` gave when it was saved. */
  isIdle = false;
  /** One for each queue and key that it has tasks in. Only a script has several. */
  tickets: readonly Ticket[] = NO_TICKETS;
  /** The place that it had in its queue, and gets back. */
  arrival: number | undefined = undefined;
  items: ItemWindow | undefined = undefined;
  /** For a run with waiters: the time of the result, call or timer that finished it. */
  finishedAsOf: number | undefined = undefined;
  /** Of the plan whose step names it goes by. */
  edition = 0;
  aliases: Aliases | undefined = undefined;
  /** The names of the codecs that its state has needed, joined by zero bytes. */
  codecs: string | undefined = undefined;
  hasEmitted = false;
  /** How many gates it has opened. Their ids derive from this. */
  gateCount = 0;
  script: ScriptProgress | undefined = undefined;
  tags: Tags | undefined = undefined;
  /** How many waits for runs it has begun. Each is remembered. */
  waitCount = 0;
  /** The last of them, unless that is wide. Any other is a part. */
  lastWait: Wait | undefined = undefined;
  /** The number of the declared wait that it is at, or failed at. */
  openWait: number | undefined = undefined;
  /** The newest of its history. Older visits are in `historyPages` parts. */
  visits: readonly StoredVisit[] = NONE;
  historyPages = 0;
  pastCount = 0;
  taken: TakenWindow | undefined = undefined;
  /** The first few of those, if they are small. Any other is a part. */
  firstTaken: readonly SmallSignal[] = NONE;
  /** The declared signal wait that it is at, or failed at. */
  awaited: AwaitedSignals | undefined = undefined;
  /** The tick of the last rerun that sent it back, and whether it had finished then. */
  sentBack: readonly [tick: number, wasFinished: boolean] | undefined = undefined;
  forkedFrom: string | undefined = undefined;
  /** It is cancelled when its parent fails or is cancelled. */
  cancelsWithParent = false;
  hasBoundChildren = false;
  /** It was made in format 1 or 2, whose children's ids have no time in them. */
  hasUntimedChildIds = false;
  /** A bit for each kind of gate among its script's open calls, as of when it was saved. */
  scriptGates = 0;
  /** Of the input that it was dispatched with, before any schema. For a large one, the chunks that hold it. */
  inputDigest: string | readonly number[] | undefined = undefined;
  merged: MergedKeys | undefined = undefined;
  /** It is trying its listed undos again, and `onCancel` is not among them. */
  hasHadOnCancel = false;
  /** Its step had `compensate` when the run came to it, for when that code is gone. */
  stepHasUndo = false;
  timeline: StoredEntries = NO_ENTRIES;
  timelinePages = 0;

  /** Of a run that has yet to do anything. */
  constructor({ id, nonce, workflow, version, sequence, createdAt }: Identity) {
    this.id = id;
    this.nonce = nonce;
    this.workflow = workflow;
    this.version = version;
    this.sequence = sequence;
    this.createdAt = this.updatedAt = createdAt;
  }
}

export const isAwake = ({ status }: RunRecord): boolean => status === 'running' || status === 'compensating';

/** It stands for a queued dispatch that was refused, and its state is an input that no schema has accepted. */
export const wasRefused = ({ status, step }: RunRecord): boolean => status === 'failed' && step === undefined;

/** A queue or a timer will bring it back, so an engine that opens need not read it. */
export function canIdle(run: RunRecord): boolean {
  if (run.hasClaim || !isAwake(run)) return false;
  if (run.kind === 'script' && run.script?.isBusy) return run.tickets.some(({ key }) => key === REPLAYS);
  return (run.tickets[0] ?? run.context.wakeAt ?? run.items?.retryAt) !== undefined;
}
