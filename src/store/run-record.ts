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
import type { MergedKeys } from '../rules/timeouts.js';
import type { RunTrace } from '../rules/trace.js';
import { EMPTY_LAYER, type Layer } from '../state/layers.js';
import { REPLAYS } from './ready.js';
import type { WithTimeline } from './timeline.js';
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
  /** The state key of the list that they belong to. A run that an earlier release began may lack it. */
  itemsKey: string | undefined;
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
  suspicion: Suspicion | undefined;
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
  /** Its step's handler, or an item's, began and was cut short, so it may have had its effect. */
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
  /** The last of them, unless that is wide. Any other is a part. */
  lastWait: Wait | undefined;
  /** The number of the declared wait that it is at, or failed at. */
  openWait: number | undefined;
  /** The newest of its history. Older visits are in `historyPages` parts. */
  visits: readonly StoredVisit[];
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
  /** Of the input that it was dispatched with, before any schema. For a large one, the chunks that hold it. */
  inputDigest: string | readonly number[] | undefined;
  merged: MergedKeys | undefined;
  /** It is trying its listed undos again, and `onCancel` is not among them. */
  hasHadOnCancel: boolean;
  /** Its step had `compensate` when the run came to it, for when that code is gone. */
  stepHasUndo: boolean;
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

export const NO_CHUNKS: readonly number[] = [];
export const NO_TICKETS: readonly Ticket[] = [];

const NONE: readonly never[] = [];

type Identity = Pick<RunRecord, 'id' | 'nonce' | 'workflow' | 'version' | 'sequence' | 'createdAt'>;

/** Of a run that has yet to do anything.  */
export function blankRecord({ id, nonce, workflow, version, sequence, createdAt }: Identity): {
  -readonly [Field in keyof RunRecord]: RunRecord[Field];
} {
  return {
    id,
    workflow,
    version,
    sequence,
    nonce,
    parentId: undefined,
    createdAt,
    updatedAt: createdAt,
    status: 'running',
    step: undefined,
    kind: undefined,
    phase: '',
    context: FRESH_CONTEXT,
    inherited: undefined,
    chunks: NO_CHUNKS,
    chunkCount: 0,
    pinnedChunks: 0,
    recent: EMPTY_LAYER,
    hasLiterals: false,
    groups: NONE,
    itemCount: 0,
    itemsKey: undefined,
    seenOrder: 0,
    finishOrder: 0,
    error: undefined,
    blockedReason: undefined,
    transitions: 1,
    startedChildren: 0,
    recoveries: 0,
    suspicion: undefined,
    timeline: NONE,
    timelinePages: 0,
    priority: 0,
    signalsReceived: 0,
    signalsBuffered: 0,
    hasReceipts: false,
    wasCompensated: false,
    undoErrors: 0,
    trace: undefined,
    mayHaveActed: false,
    hasClaim: false,
    isIdle: false,
    tickets: NO_TICKETS,
    arrival: undefined,
    items: undefined,
    finishedAsOf: undefined,
    edition: 0,
    aliases: undefined,
    codecs: undefined,
    hasEmitted: false,
    gateCount: 0,
    script: undefined,
    tags: undefined,
    waitCount: 0,
    lastWait: undefined,
    openWait: undefined,
    visits: NONE,
    historyPages: 0,
    pastCount: 0,
    taken: undefined,
    sentBack: undefined,
    forkedFrom: undefined,
    cancelsWithParent: false,
    hasBoundChildren: false,
    scriptGates: 0,
    inputDigest: undefined,
    merged: undefined,
    hasHadOnCancel: false,
    stepHasUndo: false,
  };
}
