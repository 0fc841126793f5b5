import { Pattern } from '../../../rules/script/patterns.js';
import { fitsMatch } from '../../../rules/signals.js';
import type { Work } from '../../../rules/work.js';
import type { State } from '../../../state/state.js';
import type { Envelope, Mailboxes } from '../../../store/mailboxes.js';
import type { RunRecord } from '../../../store/run-record.js';

const SPARE_ENTRIES = 64;
const MAX_PATTERNS = 16;

/** The signals of one name, by number, and as many of them as have been sorted under each pattern. */
interface Namesakes {
  readonly numbers: number[];
  readonly sorted: Map<string, { count: number; readonly byKey: Map<string, Set<number>> }>;
}

/** Remembers what is in one run's mailbox, so that each wait does not read again the signals that are not for it. */
export class MailboxIndex {
  readonly #byName = new Map<string, Namesakes>();
  /** The number of the first signal that it has yet to look at, and how many it has. */
  #next = 0;
  #count = 0;
  readonly #putBackCount: number;
  readonly #from: number | undefined;

  constructor(
    private readonly mailboxes: Mailboxes,
    private readonly record: RunRecord,
  ) {
    this.#putBackCount = mailboxes.putBackCount;
    this.#from = record.script?.from;
  }

  /** A signal may have come back, a declared step's schema may have changed one, or most have been consumed. */
  get isStale(): boolean {
    const { mailboxes, record } = this;
    return (
      this.#putBackCount !== mailboxes.putBackCount ||
      this.#from !== record.script?.from ||
      this.#count > 2 * record.signalsBuffered + SPARE_ENTRIES
    );
  }

  /** The oldest that fits, of those that are free. */
  *find(
    name: string,
    match: State | undefined,
    isFree: (number: number) => boolean,
  ): Work<Envelope | undefined> {
    const { mailboxes, record } = this;
    yield* this.#readNew();
    const pattern = Pattern.of(match);
    const byKey = yield* this.#sort(name, pattern);
    const line = byKey?.get(pattern.keyOf(match));
    for (const number of line ?? []) {
      if (!mailboxes.has(record, { name, number })) line?.delete(number);
      else if (isFree(number) && (!match || fitsMatch({ match }, mailboxes.dataOf(record, number))))
        return { name, number };
      yield;
    }
    return undefined;
  }

  *#readNew(): Work {
    if (this.#next >= this.record.signalsReceived) return;
    for (const { name, number } of this.mailboxes.of(this.record, Math.max(0, this.#next - 1))) {
      if (number < this.#next) continue;
      const namesakes: Namesakes = this.#byName.get(name) ?? { numbers: [], sorted: new Map() };
      this.#byName.set(name, namesakes);
      namesakes.numbers.push(number);
      this.#next = number + 1;
      this.#count++;
      yield;
    }
  }

  *#sort(name: string, pattern: Pattern): Work<Map<string, Set<number>> | undefined> {
    const { mailboxes, record } = this;
    const namesakes = this.#byName.get(name);
    if (namesakes === undefined) return undefined;
    const { numbers, sorted } = namesakes;
    const done = sorted.get(pattern.id) ?? { count: 0, byKey: new Map<string, Set<number>>() };
    if (done.count === 0 && sorted.size >= MAX_PATTERNS) sorted.clear();
    sorted.set(pattern.id, done);
    while (done.count < numbers.length) {
      const number = numbers[done.count] as number;
      if (pattern.isEmpty || mailboxes.has(record, { name, number })) {
        const key = pattern.isEmpty ? '' : pattern.keyOf(mailboxes.dataOf(record, number));
        done.byKey.set(key, (done.byKey.get(key) ?? new Set<number>()).add(number));
      }
      done.count++;
      yield;
    }
    return done.byKey;
  }
}
