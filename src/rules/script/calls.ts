import { hash } from 'node:crypto';
import type { Gate } from '../../../machines/plan.js';
import type { Tally } from '../../../machines/tally.js';
import type { RunError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import type { State } from '../../state/state.js';
import { ANSWERS, type Answer } from '../gates.js';
import type { Role } from '../identity.js';

/** Stored, so part of the format. */
export const CALL_METHODS = [
  'step',
  'delay',
  'startWorkflow',
  'startWorkflows',
  'runWorkflow',
  'waitForWorkflow',
  'waitForWorkflows',
  'waitForSignal',
  'waitForApproval',
  'waitForInput',
  'waitForDecision',
] as const;

export type CallMethod = (typeof CALL_METHODS)[number];

export interface CallId {
  readonly name: string;
  /** Counts from 1, among the calls of that name in one visit to the script. */
  readonly occurrence: number;
}

/** What tells a call's work from that of others with its name. All but `child` are digests. */
export interface Signature {
  readonly child?: string;
  readonly args?: string;
  /** One for each child that it starts. */
  readonly inputs?: readonly string[];
  /** Of the runs that it waits for. */
  readonly ids?: string;
  /** It was kept through a fork or a patch, either of which may change what the script passes. */
  readonly isLoose?: true;
}

/** A child, as what its id derives from. */
export type ChildRef = readonly [slot: string, pass: number | undefined, index: number];

/** What a call's idempotency key and children derive from, where that is not its own key and the run's pass. */
export interface Lineage {
  readonly slot?: string | undefined;
  readonly pass?: number | undefined;
  /** By index, the children that it takes over from calls that a retry has reopened. */
  readonly children?: readonly (ChildRef | undefined)[] | undefined;
}

export interface KnownCall extends CallId {
  readonly signature?: Signature | undefined;
  readonly lineage?: Lineage | undefined;
}

export interface BegunCall extends KnownCall {
  /** `run.patched` is saved like a call, as occurrence 0 of its name. */
  readonly method: CallMethod | 'patched';
  readonly startedAt: number;
  /** The place of the last outcome that the script had been given when it made the call. */
  readonly after: number;
}

/** A retry may put it back. `data` is what was sent, if a schema made something else of it. */
interface ConsumedSignal {
  readonly number: number;
  readonly data?: unknown;
}

export type Places = readonly [from: number, to: number];

export type Verdict = 'met' | 'unmet' | 'timedOut' | 'deadlocked' | 'withdrawn';

/** How a call ended. */
export type Ending =
  | { readonly value: unknown; readonly sizeBytes: number; readonly signal?: ConsumedSignal }
  | { readonly error: RunError }
  | { readonly isWithdrawn: true };

/** A row for each call that has ended, numbered by its _place_ in the order in which they did. */
export interface CallOutcome extends BegunCall {
  /** The first place of its visit. */
  readonly from: number;
  readonly endedAt: number;
  readonly attempts: number;
  /** Undefined once a retry has reopened it, and for one that was still open at a retry or a cancel. */
  readonly ending: Ending | undefined;
  readonly hasUndo: boolean;
  /** It was made on the way to an undo. */
  readonly isDetour?: boolean | undefined;
  /** How many retries there were before, and how it had ended, if it had. An undo may need that path replayed. */
  readonly reopened?: { readonly retries: number; readonly ending?: Ending | undefined } | undefined;
}

/** A row for each wait that is open, and for a step that has failed an attempt, has `args` or may need undoing. */
export interface OpenCall extends BegunCall {
  readonly number: number;
  wakeAt: number | undefined;
  /** For a wait that is decided: the place that it will have, once the script takes its outcome. */
  decision?:
    | { readonly place: number; readonly as: Verdict; readonly cycle?: string[] | undefined }
    | undefined;
  /** When its time is up. That outlasts a decision, which data that does not fit may undo. */
  readonly endsAt?: number | undefined;
  /** The script came to rest without making it, as after a deploy that has removed it. */
  isDormant: boolean;
  /** Its `signal` option may withdraw it. */
  readonly isAbortable: boolean;
  readonly hasSchema: boolean;
  /** For a `runWorkflow`. */
  readonly hasUndo: boolean;
  readonly step?: { attempt: number; mayHaveActed: boolean } | undefined;
  /** Its list is the run's wait of that number. */
  readonly runs?:
    | {
        readonly number: number;
        readonly width: number;
        readonly order: number;
        tally: Tally | undefined;
        seenOrder: number;
      }
    | undefined;
  /** Its schema has turned down the signals below `next`. */
  readonly signal?:
    | { readonly match: State | undefined; next: number; matched: number | undefined }
    | undefined;
  readonly gate?:
    | {
        readonly kind: Gate;
        readonly id: string;
        readonly prompt: unknown;
        answer:
          | {
              readonly type: Answer;
              readonly data: unknown;
              readonly isChecked: boolean;
              readonly receipt?: string | undefined;
            }
          | undefined;
      }
    | undefined;
}

/** A step is no wait, and a wait that is decided or dormant holds nothing up. */
export function isWaiting({ step, decision, isDormant }: OpenCall): boolean {
  return !step && !decision && !isDormant;
}

/** The number comes first, since a name may be any text. */
export function callKey({ name, occurrence }: CallId): string {
  return `${occurrence}:${name}`;
}

export function callIn(key: string): CallId {
  return { name: key.slice(key.indexOf(':') + 1), occurrence: Number.parseInt(key, 10) };
}

export function slotOf(call: KnownCall): string {
  return call.lineage?.slot ?? callKey(call);
}

// The runs of a workflow mostly make the same calls.
const roles = new Map<string, Role>();
const MAX_ROLES = 1024;
const MAX_KEPT_KEY_LENGTH = 100;

/** A name may be any text, and an idempotency key may go into a header. */
export function callRole(key: string, kind: 'call' | 'undo' = 'call'): Role {
  const known = kind === 'call' ? roles.get(key) : undefined;
  if (known) return known;
  const role = `${kind}-${hash('sha256', key, 'base64url').slice(0, 22)}` as const;
  if (roles.size >= MAX_ROLES) roles.clear();
  if (kind === 'call' && key.length <= MAX_KEPT_KEY_LENGTH) roles.set(key, role);
  return role;
}

export function describeCall({ name, occurrence }: CallId): string {
  return occurrence === 1 ? `call ${quote(name)}` : `call ${quote(name)} (number ${occurrence} of that name)`;
}

/** Of a script's open calls. One that is dormant has to be named. */
export function gatesFitting(
  calls: readonly OpenCall[],
  { type, step, gateId }: { type: Answer; step: string | undefined; gateId?: string | undefined },
): OpenCall[] {
  return calls.filter(({ gate, name, decision, isDormant }) => {
    if (!gate || decision || !ANSWERS[gate.kind].includes(type)) return false;
    return (
      (step ?? name) === name &&
      (gateId ?? gate.id) === gate.id &&
      !(isDormant && (step ?? gateId) === undefined)
    );
  });
}
