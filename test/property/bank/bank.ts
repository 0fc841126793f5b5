import { type HandlerContext, NonRetryableError } from 'waitstate';
import { type Conduct, PROMPT } from './scenario.js';

export interface Receipt {
  readonly key: string;
  readonly work: string;
}

export interface Charge extends Receipt {
  /** The run that asked for it. */
  readonly id: string;
  readonly refundKeys: Set<string>;
}

/** The oracle. It acts once for each idempotency key, and knows nothing of the engine but the requests that it gets. */
export class Bank {
  readonly charges = new Map<string, Charge>();
  readonly complaints: string[] = [];
  readonly log: string[] = [];
  isRefusingRefunds = false;
  /** Called when a request has had any effect that it has at once. If it gives true, the answer is lost. */
  cutsOff: () => boolean = () => false;
  readonly #purposes = new Map<string, string>();
  readonly #slow = new Set<{ readonly dueAt: number; end(): void }>();
  #requests = 0;

  constructor(
    private readonly conducts: readonly Conduct[],
    private readonly now: () => number,
  ) {}

  get nextAnswerAt(): number {
    return Math.min(...[...this.#slow].map(({ dueAt }) => dueAt));
  }

  answerThoseDue(): void {
    for (const request of this.#slow) if (request.dueAt <= this.now()) request.end();
  }

  /** The process that made the slow requests has died. */
  hangUp(): void {
    this.#slow.clear();
  }

  async charge(work: string, { id, idempotencyKey: key, signal }: HandlerContext): Promise<Receipt> {
    this.#use(key, work);
    // A request that is aborted from the start only asks what became of its key.
    const conduct = signal.aborted
      ? { ...PROMPT, answer: 'error' }
      : (this.conducts[this.#requests++] ?? PROMPT);
    this.note(
      `asked for ${work} under ${short(key)}: ${signal.aborted ? 'aborted' : Object.values(conduct)}`,
    );
    const act = () => {
      if (conduct.answer !== 'charge' || this.charges.has(key)) return;
      this.charges.set(key, { key, work, id, refundKeys: new Set() });
      this.note(`charged ${work} under ${short(key)}`);
    };
    if (conduct.actsFirst) act();
    if (this.cutsOff()) await new Promise(() => {});
    if (conduct.seconds > 0) await this.#sleep(conduct.seconds, conduct.heedsAbort ? signal : undefined);
    if (!(conduct.heedsAbort && signal.aborted)) act();
    const charge = this.charges.get(key);
    if (charge) return { key, work: charge.work };
    throw conduct.answer === 'decline'
      ? new NonRetryableError('Declined.')
      : new Error('No charge was made.');
  }

  async refund(receipt: Receipt, key: string): Promise<void> {
    const charge = this.charges.get(receipt?.key);
    this.note(`asked to refund ${charge?.work} of ${short(receipt?.key)} under ${short(key)}`);
    if (!charge) return void this.complaints.push(`An undo was given no charge: ${JSON.stringify(receipt)}`);
    this.#use(key, `the refund of ${charge.work} (${short(charge.key)})`);
    if (this.isRefusingRefunds) throw new Error('The bank is down.');
    if (charge.refundKeys.add(key).size > 1) this.complaints.push(`Refunded twice: ${charge.work}`);
    if (this.cutsOff()) await new Promise(() => {});
  }

  /** For code that is given a receipt, and knows which work it should be for. */
  check(receipt: Receipt, work: string): Receipt {
    if (receipt?.work !== work) this.complaints.push(`Another's outcome: ${work} got ${receipt?.work}`);
    return receipt;
  }

  note(line: string): void {
    this.log.push(`${this.now() / 1000} s: ${line}`);
  }

  #use(key: string, purpose: string): void {
    const first = this.#purposes.get(key) ?? purpose;
    this.#purposes.set(key, first);
    if (first !== purpose) this.complaints.push(`One key for two pieces of work: ${first} and ${purpose}`);
  }

  #sleep(seconds: number, signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve) => {
      const end = () => this.#slow.delete(request) && resolve();
      const request = { dueAt: this.now() + seconds * 1000, end };
      this.#slow.add(request);
      signal?.addEventListener('abort', end);
    });
  }
}

const short = (key = '') => key.replace(/^(.{4})[\da-f]{28}/, '$1');
