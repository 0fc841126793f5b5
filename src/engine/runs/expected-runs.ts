import type { Pause } from '../../rules/work.js';

/** The ids that one `dispatchMany` means to create. */
export interface Claim {
  /** From id to workflow. An id leaves once another has taken it for the same workflow. */
  readonly ids: Map<string, string>;
  /** The first id that was taken for another workflow, before the claim was sealed. */
  conflict?: { readonly id: string; readonly workflow: string };
}

/**
 * The runs that a `dispatchMany` is sure to create, but has not come to yet. An open claim holds nobody up, and only
 * learns of what overtakes it. A sealed one has its ids to itself.
 */
export class ExpectedRuns {
  readonly #open = new Set<Claim>();
  readonly #sealed = new Set<Claim>();
  readonly #waiting = new Map<string, (() => void)[]>();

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

  workflowOf(id: string): string | undefined {
    for (const { ids } of this.#sealed) if (ids.has(id)) return ids.get(id);
    return undefined;
  }

  has(id: string): boolean {
    return this.#sealed.size > 0 && this.workflowOf(id) !== undefined;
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
  arrived(id: string, workflow: string): void {
    for (const claim of this.#open) overtake(claim, id, workflow);
    for (const { ids } of this.#sealed) ids.delete(id);
    for (const resume of this.#waiting.get(id) ?? []) resume();
    this.#waiting.delete(id);
  }
}

function overtake(claim: Claim, id: string, workflow: string | undefined): void {
  const wanted = claim.ids.get(id);
  if (wanted === undefined || workflow === undefined) return;
  if (wanted === workflow) claim.ids.delete(id);
  else claim.conflict ??= { id, workflow };
}
