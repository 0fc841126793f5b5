import type { WaitstateError } from '../../contract/errors.js';
import type { Database } from '../../store/database.js';
import { type Inbox, type Request, senderOf } from '../../store/inbox.js';
import type { Environment } from '../environment.js';

/** A request in the inbox that the engine knows of. Its row is read again when its turn comes. */
export interface Letter {
  readonly key: string;
  /** Whose later requests wait for it. */
  sender: string;
  /** When it was sent. */
  at: number;
  /** It was there before this engine, so its sender has probably gone. */
  readonly isBacklog: boolean;
  /** It is being applied, or its schema is being asked. */
  isBusy: boolean;
  /** It has been busy for so long, or will be, that only its sender's later requests still wait for it. */
  isStalled: boolean;
  /** With its schema's output. */
  checked?: Request;
  /** Or what its schema had against it. */
  refusal?: WaitstateError;
}

/** The oldest requests in the inbox, a page at a time. */
export class Letters {
  #page: Letter[] = [];
  #lastOfBacklog: string;
  #hasRung = true;
  #hasMore = false;
  #readAt = -Infinity;

  constructor(
    private readonly inbox: Inbox,
    private readonly database: Database,
    private readonly environment: Environment,
  ) {
    [this.#lastOfBacklog = ''] = inbox.keys({ reverse: true });
  }

  ring(): void {
    this.#hasRung = true;
  }

  /** The first whose sender has no earlier one left. */
  firstFree(): Letter | undefined {
    const first = this.#firstOf(({ isBusy }) => isBusy);
    return first ?? (this.#refill() ? this.#firstOf(({ isBusy }) => isBusy) : undefined);
  }

  /** The first that others should wait for. With a time, all that were on disk by then are known. */
  firstAwaited(by = -Infinity): Letter | undefined {
    if (this.#readAt <= by || this.#readAt > this.environment.now()) this.#hasRung = true;
    const first = this.#firstOf(({ isStalled }) => isStalled);
    return first ?? (this.#refill() ? this.#firstOf(({ isStalled }) => isStalled) : undefined);
  }

  /** The next few that wait for it. */
  after(letter: Letter, count: number): Letter[] {
    return this.#page
      .filter(({ sender, key, isBacklog }) => (isBacklog || sender === letter.sender) && key > letter.key)
      .slice(0, count);
  }

  remove(letter: Letter): void {
    this.#page.splice(this.#page.indexOf(letter), 1);
    // Senders go on from the last row that is left, so its place will be used again.
    if (letter.key === this.#lastOfBacklog)
      [this.#lastOfBacklog = ''] = this.inbox.keys({ reverse: true, before: letter.key });
  }

  #firstOf(holdsUpSender: (letter: Letter) => boolean): Letter | undefined {
    let heldUp: Set<string> | undefined;
    let isBacklogHeld = false;
    for (const letter of this.#page) {
      if (heldUp?.has(letter.sender) || (isBacklogHeld && letter.isBacklog)) continue;
      if (!holdsUpSender(letter)) return letter;
      // Each use of the command is a sender of its own, and a signal must not overtake the dispatch of its run.
      isBacklogHeld ||= letter.isBacklog && !letter.isStalled;
      heldUp = (heldUp ?? new Set()).add(letter.sender);
    }
    return undefined;
  }

  /** Passes over the senders that have letters left, since those are held up. False if it did not read. */
  #refill(): boolean {
    const { inbox, environment } = this;
    if (!this.#hasRung && !(this.#hasMore && this.#page.length === 0)) return false;
    this.#readAt = environment.now();
    this.#hasRung = false;
    this.#hasMore = false;
    this.database.refresh?.();
    const heldUp = new Set(this.#page.map(({ sender }) => sender));
    const known = new Set(this.#page.map(({ key }) => key));
    const fresh: Letter[] = [];
    for (const key of inbox.keys()) {
      const sender = senderOf(key);
      this.#hasMore ||= heldUp.has(sender);
      if (heldUp.has(sender) || known.has(key) || !inbox.has(key)) continue;
      const at = Math.min(inbox.sentAt(key) ?? Infinity, this.#readAt);
      fresh.push({ key, sender, at, isBacklog: key <= this.#lastOfBacklog, isBusy: false, isStalled: false });
      if (fresh.length < environment.batchSize) continue;
      this.#hasRung = heldUp.size > 0;
      this.#hasMore = true;
      break;
    }
    this.#page = [...this.#page, ...fresh].sort((a, b) => (a.key < b.key ? -1 : 1));
    // Each was on disk before those that are placed after it, whatever its sender's clock said.
    this.#page.reduceRight(
      (later, letter) => Object.assign(letter, { at: Math.min(letter.at, later) }).at,
      Infinity,
    );
    return true;
  }
}
