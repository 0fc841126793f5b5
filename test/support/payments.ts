import { NonRetryableError } from 'waitstate';

/** Gives a call its name and options. */
type Naming = (call: string, customer: string) => [name: string, options: object];

export const customers = (count: number) => Array.from({ length: count }, (_, index) => `c${index + 1}`);

/** A service that honours idempotency keys. A request is a call and a customer, such as `pay c1`. */
export class Bank {
  /** The requests that fail. */
  readonly down: Set<string>;
  readonly requests: string[] = [];
  readonly refunds: string[] = [];
  /** Each key that came with two requests, and each request that was carried out under two keys. */
  readonly mixUps: string[] = [];
  readonly #askedBy = new Map<string, string>();
  readonly #doneBy = new Map<string, string>();

  constructor(down: string[] = []) {
    this.down = new Set(down);
  }

  /** Makes the request in a step, which gives the request that its key first came with. */
  call(run, call: string, customer: string, naming: Naming = () => [call, {}]): Promise<string> {
    const [name, options] = naming(call, customer);
    const compensate = call === 'pay' ? () => void this.refunds.push(customer) : undefined;
    const handler = ({ idempotencyKey }) => this.#serve(`${call} ${customer}`, idempotencyKey);
    return run.step(name, handler, { compensate, ...options });
  }

  /** The customers for whom that call took effect, in order. */
  done(call: string): string[] {
    const requests = [...this.#doneBy.values()].filter((request) => request.startsWith(`${call} `));
    return requests.map((request) => request.slice(call.length + 1));
  }

  #serve(request: string, key: string): string {
    this.requests.push(request);
    const first = this.#askedBy.get(key) ?? request;
    this.#askedBy.set(key, first);
    if (first !== request) this.mixUps.push(`the key of ${first} came with ${request}`);
    if (this.down.has(request)) throw new NonRetryableError(`${request} is down`);
    if (!this.#doneBy.has(key) && [...this.#doneBy.values()].includes(request))
      this.mixUps.push(`${request} was done twice`);
    this.#doneBy.set(key, first);
    return first;
  }
}

export async function payOne(run, bank: Bank, customer: string, naming?: Naming): Promise<string> {
  await bank.call(run, 'look up', customer, naming);
  await bank.call(run, 'pay', customer, naming);
  return bank.call(run, 'receipt', customer, naming);
}

/** Goes on after a customer's failure, and throws all of them at the end. */
export async function payEach(run, bank: Bank, list: string[], naming?: Naming) {
  const [receipts, errors] = [[], []];
  for (const customer of list) {
    try {
      receipts.push(await payOne(run, bank, customer, naming));
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw new AggregateError(errors, 'some were not paid');
  return { receipts };
}
