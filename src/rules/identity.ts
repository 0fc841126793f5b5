import { hash } from 'node:crypto';

/** One pass of one run through one step. Derived, so that a replay arrives at the same keys and ids. */
export function visitId(nonce: string, step: string, pass: number): string {
  return hash('sha256', `${nonce}\0${pass}\0${step}`).slice(0, 32);
}

/** What a handler is for, when it is not the step's only one: an item's or a branch's index, or an ending. */
export type Role = number | 'undo' | 'cancel' | undefined;

/** Which of a run's handlers, and which attempt of it. */
export interface HandlerIdentity {
  readonly step: string;
  readonly pass: number;
  readonly role: Role;
  readonly attempt: number;
}

export function idempotencyKey(visit: string, role: Role): string {
  return role === undefined ? visit : `${visit}-${role}`;
}

export function childId(visit: string, index: number): string {
  return `${visit}-${index}`;
}
