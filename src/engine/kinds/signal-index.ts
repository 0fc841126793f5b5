import { inspect } from 'node:util';
import Denque from 'denque';
import type { SignalStep } from '../../definition/definition.js';
import { fitsMatch } from '../../rules/signals.js';
import type { Work } from '../../rules/work.js';
import type { Layer } from '../../state/layers.js';
import { isPlainObject, type State, valueAt, withUnsignedZeros } from '../../state/state.js';
import type { Envelope, Mailboxes } from '../../store/mailboxes.js';
import { digestOf } from '../../store/ready.js';
import type { RunRecord } from '../../store/run-record.js';

// A mailbox this small is read through at each wait.
const SMALL_MAILBOX = 16;
const MAX_INDEXES = 32;
// Equal values give equal text.
const IN_FULL = {
  sorted: true,
  depth: null,
  maxArrayLength: null,
  maxStringLength: null,
  customInspect: false,
};

interface Index {
  readonly step: SignalStep;
  readonly putBackCount: number;
  /** The number of the first signal that it has yet to look at. */
  next: number;
  /** The signals that the step could take, oldest first, by name and correlation value. */
  readonly lines: Map<string, Denque<Envelope>>;
}

/** Remembers what is in large mailboxes, so that a wait in a loop does not read the same misfits at every pass. */
export class SignalIndexes {
  /** The one that was used last comes last. */
  readonly #indexes = new Map<string, Index>();

  constructor(private readonly mailboxes: Mailboxes) {}

  /** Oldest first. For each of the step's names, they include the first signal that fits. */
  *candidates(
    record: RunRecord,
    step: SignalStep,
    state: Layer,
    passesSchema: (envelope: Envelope) => Work<boolean>,
  ): Work<Iterable<Envelope>> {
    const { mailboxes } = this;
    if (record.signalsBuffered <= SMALL_MAILBOX) return [...mailboxes.of(record)];
    const index = this.#indexFor(record, step);
    for (const envelope of mailboxes.of(record, index.next)) {
      if (envelope.number < index.next) continue;
      index.next = envelope.number + 1;
      if (step.signals.includes(envelope.name) && (yield* passesSchema(envelope)))
        this.#add(index, record, envelope);
      yield;
    }
    const heads: Envelope[] = [];
    for (const name of step.signals) {
      const key = lineKey(step, name, state.values);
      const line = index.lines.get(key);
      for (let head = line?.peekFront(); head && !mailboxes.has(record, head); head = line?.peekFront())
        yield void line?.shift();
      const head = line?.peekFront();
      if (head) heads.push(head);
      else index.lines.delete(key);
    }
    return heads.sort((a, b) => a.number - b.number);
  }

  #indexFor({ nonce }: RunRecord, step: SignalStep): Index {
    const key = `${nonce} ${step.name}`;
    const { putBackCount } = this.mailboxes;
    const known = this.#indexes.get(key);
    const index =
      known?.step === step && known.putBackCount === putBackCount
        ? known
        : { step, putBackCount, next: 0, lines: new Map() };
    this.#indexes.delete(key);
    this.#indexes.set(key, index);
    if (this.#indexes.size > MAX_INDEXES) this.#indexes.delete(this.#indexes.keys().next().value as string);
    return index;
  }

  #add(index: Index, record: RunRecord, envelope: Envelope): void {
    const { step, lines } = index;
    const data = this.mailboxes.dataOf(record, envelope.number);
    if (!fitsMatch(step, data)) return;
    const key = lineKey(step, envelope.name, isPlainObject(data) ? data : {});
    const line = lines.get(key) ?? new Denque();
    line.push(envelope);
    lines.set(key, line);
  }
}

function lineKey({ correlationKey }: SignalStep, name: string, values: State): string {
  return correlationKey === undefined
    ? name
    : digestOf(inspect(withUnsignedZeros(valueAt(values, correlationKey)), IN_FULL)) + name;
}
