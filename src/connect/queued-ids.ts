import { dispatchesIn } from '../client/requests.js';
import { type Claimant, claimantOf, type IdHolder } from '../rules/taken-ids.js';
import type { Inbox, Request } from '../store/inbox.js';
import type { Store } from '../store/store.js';

// Of the time, so that a burst of dispatches stays linear.
const SHARE_FOR_FULL_LOOKS = 0.1;

/** The ids that dispatches have taken while there is no engine to apply them. The first to ask for one gets it. */
export class QueuedIds {
  /** Each with the key of its row in the inbox, or with its request while that is on its way there. */
  readonly #owners = new Map<string, { readonly owner: IdHolder; readonly place: string | Request }>();
  readonly #readKeys = new Set<string>();
  #lastKey = '';
  #nextFullLookAt = 0;

  constructor(private readonly unwritten: ReadonlySet<Request>) {}

  /** Reads the rows that are new since the last call, so that a burst of dispatches reads each once. */
  catchUp(store: Store): void {
    const { inbox } = store;
    // Once an engine has emptied the inbox, its places begin again.
    if (this.#lastKey !== '' && !inbox.has(this.#lastKey)) this.forget();
    // A slow sender's row may come to lie before those that have been read.
    const startedAt = performance.now();
    const isFull = startedAt >= this.#nextFullLookAt;
    for (const key of inbox.keys({ after: isFull ? undefined : this.#lastKey || undefined })) {
      this.#lastKey = key;
      if (!this.#readKeys.has(key)) this.#read(inbox, key);
    }
    if (isFull) this.#nextFullLookAt = startedAt + (performance.now() - startedAt) / SHARE_FOR_FULL_LOOKS;
  }

  ownerOf({ inbox }: Store, id: string): IdHolder | undefined {
    const known = this.#owners.get(id);
    if (known === undefined) return undefined;
    const { owner, place } = known;
    return (typeof place === 'string' ? inbox.has(place) : this.unwritten.has(place)) ? owner : undefined;
  }

  /** For ids that are free, and a request that is about to be sent. */
  take(ids: ReadonlyMap<string, Claimant>, request: Request): void {
    for (const [id, owner] of ids) this.#owners.set(id, { owner, place: request });
  }

  forget(): void {
    this.#owners.clear();
    this.#readKeys.clear();
    this.#lastKey = '';
  }

  #read(inbox: Inbox, key: string): void {
    this.#readKeys.add(key);
    for (const command of dispatchesIn(inbox.getIfSound(key))) {
      const id = command.id as string;
      const place = this.#owners.get(id)?.place;
      if (typeof place !== 'string' || key < place || !inbox.has(place))
        this.#owners.set(id, { owner: claimantOf(command), place: key });
    }
  }
}
