import type { WaitstateError } from '../../contract/errors.js';
import { type Claimant, conflictOver, type IdHolder } from '../../rules/taken-ids.js';
import type { Pause } from '../../rules/work.js';

/** The ids that one `dispatchMany` means to create. */
export interface Claim {
  /** An id leaves once another has taken it for a run that will do. */
  readonly ids: Map<string, Claimant>;
  /** About the first id that was taken for any other run, before the claim was sealed. */
  conflict?: WaitstateError;
}

/**
 * The runs that a `dispatchMany` is sure to create, but has not come to yet. An open claim holds nobody up, and only
 * learns of what overtakes it. A sealed one has its ids to itself.
 */
export class ExpectedRuns {
  readonly #open = new Set<Claim>();
  readonly #sealed = new Set<Claim>();
  readonly #waiting = new Map<string, (() => void)[]>();

  get isEmpty(): boolean {
    return this.#open.size + this.#sealed.size + this.#waiting.size === 0;
  }

  open(): Claim {
    const claim = { ids: new Map() };
    this.#open.add(claim);
    return claim;
  }

  seal(claim: Claim): void {
    this.#open.delete(claim);
    this.#sealed.add(claim);
    for (const other of this.#open) {
      const fewer = other.ids.size < claim.ids.size ? other.ids : claim.ids;
      for (const id of fewer.keys()) overtake(other, id, claim.ids.get(id));
    }
  }

  close(claim: Claim): void {
    this.#open.delete(claim);
    this.#sealed.delete(claim);
  }

  ownerOf(id: string): IdHolder | undefined {
    for (const { ids } of this.#sealed) if (ids.has(id)) return ids.get(id);
    return undefined;
  }

  has(id: string): boolean {
    return this.#sealed.size > 0 && this.ownerOf(id) !== undefined;
  }

  /** All that are expected now. */
  ids(): string[] {
    return [...this.#sealed].flatMap(({ ids }) => [...ids.keys()]);
  }

  /** Lasts until the run exists. It must be expected now. */
  until(id: string): Pause {
    return (resume) => void this.#waiting.set(id, [...(this.#waiting.get(id) ?? []), resume]);
  }

  /** Call when a run has been made under an id that somebody chose. */
  arrived(id: string, owner: IdHolder): void {
    for (const claim of this.#open) overtake(claim, id, owner);
    for (const { ids } of this.#sealed) ids.delete(id);
    for (const resume of this.#waiting.get(id) ?? []) resume();
    this.#waiting.delete(id);
  }
}

function overtake(claim: Claim, id: string, owner: IdHolder | undefined): void {
  const claimant = claim.ids.get(id);
  if (claimant === undefined || owner === undefined) return;
  const conflict = conflictOver(id, owner, claimant);
  if (conflict) claim.conflict ??= conflict;
  else claim.ids.delete(id);
}
