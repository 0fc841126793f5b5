import { dispatchesIn } from '../client/requests.js';
import { type Claimant, claimantOf, type Owner } from '../rules/taken-ids.js';
import type { Request } from '../store/inbox.js';
import type { Store } from '../store/store.js';

/** The ids that dispatches have taken while there is no engine to apply them. The first to ask for one gets it. */
export class QueuedIds {
  /** Each with the key of its row in the inbox, or with its request while that is on its way there. */
  readonly #owners = new Map<string, { readonly owner: Owner; readonly place: string | Request }>();
  #lastKey = '';

  constructor(private readonly unwritten: ReadonlySet<Request>) {}

  /** Reads the rows that are new since the last call, so that a burst of dispatches reads each once. */
  catchUp(store: Store): void {
    const { inbox } = store;
    // Once an engine has emptied the inbox, its places begin again.
    if (this.#lastKey !== '' && !inbox.has(this.#lastKey)) this.forget();
    for (const key of inbox.keys({ after: this.#lastKey || undefined })) {
      this.#lastKey = key;
      for (const command of dispatchesIn(inbox.getIfSound(key))) {
        const id = command.id as string;
        const place = this.#owners.get(id)?.place;
        if (typeof place !== 'string' || !inbox.has(place))
          this.#owners.set(id, { owner: claimantOf(command), place: key });
      }
    }
  }

  ownerOf({ inbox }: Store, id: string): Owner | undefined {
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
    this.#lastKey = '';
  }
}
