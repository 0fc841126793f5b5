import { hash } from 'node:crypto';

const TIME_DIGITS = 12;

/** One pass of one run through one step. Derived, so that a replay arrives at the same keys and ids. */
export function visitId(nonce: string, step: string, pass: number): string {
  return hash('sha256', `${nonce}\0${pass}\0${step}`).slice(0, 32);
}

/** From the names that deploys have given a run's steps, to those that the run first knew them by. */
export type Aliases = ReadonlyMap<string, string>;

export function originalName(aliases: Aliases | undefined, step: string): string {
  return aliases?.get(step) ?? step;
}

/** Undefined if the name has passed to another step, and its own has gone. */
export function presentName(aliases: Aliases | undefined, original: string): string | undefined {
  for (const [name, alias] of aliases ?? []) if (alias === original) return name;
  return aliases?.has(original) ? undefined : original;
}

/** What a handler is for, when it is not the step's only one: an item's or a branch's index, an ending, or a call. */
export type Role = number | 'undo' | 'cancel' | `call-${string}` | `undo-${string}` | undefined;

/** Which of a run's handlers, and which attempt of it. */
export interface HandlerIdentity {
  readonly step: string;
  /** The name that its keys derive from, if that is not `step`. */
  readonly alias?: string | undefined;
  readonly pass: number;
  readonly role: Role;
  /** Only for a script's call: its name. */
  readonly call?: string;
  readonly attempt: number;
}

export function idempotencyKey(visit: string, role: Role): string {
  return role === undefined ? visit : `${visit}-${role}`;
}

/** Names one opening of a gate. `count` includes it. */
export function gateIdOf(nonce: string, count: number): string {
  return visitId(nonce, '\0gate', count).slice(0, 16);
}

export function isChildId(id: string): boolean {
  return /^[\da-f]{32}-\d+$/u.test(id);
}

interface Parent {
  readonly nonce: string;
  readonly createdAt: number;
  readonly hasUntimedChildIds: boolean;
}

interface ParentAtStep extends Parent {
  readonly step: string | undefined;
  readonly aliases: Aliases | undefined;
  readonly context: { readonly pass: number };
}

/** Of one visit's children. It begins with the parent's time, or each child would take a page of the store to itself at a snapshot. */
export function childPrefix(
  { nonce, createdAt, hasUntimedChildIds }: Parent,
  step: string,
  pass: number,
): string {
  const visit = visitId(nonce, step, pass);
  if (hasUntimedChildIds) return visit;
  return (
    Math.abs(createdAt).toString(16).padStart(TIME_DIGITS, '0').slice(-TIME_DIGITS) + visit.slice(TIME_DIGITS)
  );
}

/** The same, for the declared step that the run is at. */
export function stepChildPrefix(run: ParentAtStep): string {
  return childPrefix(run, originalName(run.aliases, run.step as string), run.context.pass);
}

export function childId(prefix: string, index: number): string {
  return `${prefix}-${index}`;
}
