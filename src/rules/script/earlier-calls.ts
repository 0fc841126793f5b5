import { type BegunCall, type CallOutcome, type ChildRef, callKey, type Lineage, slotOf } from './calls.js';
import { workOf } from './signatures.js';

type Made = Omit<BegunCall, 'startedAt'>;

/** The call whose outcome the script had been given last, when it made another. */
interface Cause {
  readonly id: string;
  readonly name: string | undefined;
  /** Known only for the outcomes of this replay. */
  readonly hasFailed?: boolean;
}

/** A call that a retry has reopened. */
interface Reopened {
  readonly id: string;
  readonly place: number;
  readonly call: CallOutcome;
  readonly cause: Cause;
}

/** Those of one name, in the order in which they were made. */
interface Namesakes {
  readonly all: Line;
  readonly byCause: Map<string, Line>;
  readonly byWork: Map<string, Line>;
  /** The cause of one that has been taken for want of any other. */
  guessedCause?: string;
  /** The cause of the last such call in this replay. */
  lastCause?: string;
}

interface Line {
  readonly calls: Reopened[];
  next: number;
}

interface NameUse {
  count: number;
  failures: number;
  firstAfter: number;
  lastAfter: number;
}

const NO_CAUSE: Cause = { id: '', name: undefined };

const idOf = (call: Made): string => `${call.lineage?.pass ?? ''} ${slotOf(call)}`;

/**
 * Tells which of a retried script's calls is which reopened one, so that each keeps its key and its children. A count
 * of its name cannot, since an item that failed before may now make calls that it skipped. So a call without `args`
 * goes by its cause as well.
 */
export class EarlierCalls {
  readonly #causes = new Map<number, Cause>();
  readonly #places = new Map<string, number>();
  readonly #reopened = new Map<string, Namesakes>();
  readonly #keys = new Set<string>();
  /** By name: whether each of this replay's calls has followed a failure, as in a `catch`. */
  readonly #catches = new Map<string, boolean>();
  readonly #uses = new Map<string, NameUse>();
  readonly #repeated: NameUse[];
  readonly #children = new Map<string, ChildRef[]>();
  /** The ids of the calls that this replay has made, and of the children that calls have. */
  readonly #taken = new Set<string>();
  /** By a count of this replay's calls: when each name was first and last used, and when each outcome was given. */
  readonly #made = new Map<string, { first: number; last: number }>();
  readonly #heardAt = new Map<string, number>();
  #count = 0;
  /** The place of the first failure that the retry has reopened. */
  #firstFailure = Infinity;
  /** By id, for each call that had succeeded: the names of the calls that it caused. */
  readonly #sequels = new Map<string, string[]>();
  /** By the names of two successes in a row: the calls that came next. */
  readonly #habits = new Map<string, Set<string>>();

  /** `outcomes` are all that the visit had when it was retried, by place. */
  constructor(
    outcomes: readonly (readonly [place: number, call: CallOutcome])[],
    private readonly retries: number,
  ) {
    const latest = new Map<string, Reopened>();
    for (const [place, call] of outcomes) {
      const id = idOf(call);
      this.#causes.set(place, { id, name: call.name });
      this.#places.set(id, place);
      this.#keys.add(callKey(call));
      latest.set(id, { id, place, call, cause: this.#causeOf(call) });
    }
    for (const one of [...latest.values()].sort((a, b) => a.call.occurrence - b.call.occurrence))
      this.#add(one);
    this.#repeated = [...this.#uses.values()].filter(({ count }) => count > 1);
    this.#learnHabits([...latest.values()]);
  }

  /** Call for each call of the replay, in order, once it has its lineage. */
  note(call: Made): void {
    const at = ++this.#count;
    this.#catches.set(
      call.name,
      this.#catches.get(call.name) !== false && this.#causeOf(call).hasFailed === true,
    );
    this.#taken.add(idOf(call));
    this.#made.set(call.name, { first: this.#made.get(call.name)?.first ?? at, last: at });
    for (const child of childrenOf(call)) this.#taken.add(child.join());
  }

  heard(call: Made, place: number, hasFailed: boolean): void {
    const id = idOf(call);
    this.#causes.set(place, { id, name: call.name, hasFailed });
    this.#heardAt.set(id, this.#count);
  }

  /** Whether the script went on from the outcome at that place, before the retry. */
  wentPast(after: number): boolean {
    const { id } = this.#causeOf({ after });
    return [...this.#reopened.values()].some(({ all }) =>
      all.calls.some(
        ({ id: own, cause }) => !this.#taken.has(own) && (cause.id === id || !this.#isHeard(cause)),
      ),
    );
  }

  /** For a call that is not saved. */
  lineageOf(call: Made): Lineage | 'diverged' | undefined {
    const match = this.#match(call);
    const isStart = call.signature?.inputs !== undefined;
    // Only a step has a key to give away. A start goes by its input, and a wait has no effect.
    if (match === 'unsure' && call.method === 'step') return 'diverged';
    if (typeof match === 'object') return { ...match.call.lineage, slot: slotOf(match.call) };
    const key = callKey(call);
    const isFree = !this.#places.has(` ${key}`) && !this.#taken.has(` ${key}`);
    const children = isStart ? this.#takeChildren(call) : undefined;
    return isFree && !children ? undefined : { slot: isFree ? key : `${this.retries}/${key}`, children };
  }

  #match(call: Made): Reopened | 'unsure' | undefined {
    const namesakes = this.#reopened.get(`${call.method} ${call.name}`);
    if (namesakes === undefined) return undefined;
    const work = call.method.startsWith('wait') ? undefined : workOf(call);
    const same = work === undefined ? undefined : this.#head(namesakes.byWork.get(work));
    if (same) return childrenOf(same.call).some((child) => this.#taken.has(child.join())) ? undefined : same;
    const cause = this.#causeOf(call);
    const next = this.#head(namesakes.all);
    const isExtra = this.#succeeded(cause) || namesakes.lastCause === cause.id;
    namesakes.lastCause = next && cause.id;
    if (work === undefined && this.#mayHaveOtherList(call.name, next === undefined && isExtra))
      return 'unsure';
    // It had been made, but the run failed before it began, so it left no row.
    if (
      next?.cause.id === cause.id &&
      call.occurrence < next.call.occurrence &&
      !this.#keys.has(callKey(call))
    )
      return undefined;
    if (work === undefined && cause.hasFailed && this.#catches.get(call.name))
      return this.#head(namesakes.byCause.get(cause.id)) ?? (next && 'unsure');
    for (let first = this.#head(namesakes.all); first; first = this.#head(namesakes.all)) {
      if (work !== undefined && workOf(first.call) !== undefined) return undefined;
      if (first.cause.id === cause.id || this.#beginsPass(first, cause))
        return this.#breaksHabit(first, cause) ? 'unsure' : first;
      const caused = this.#head(namesakes.byCause.get(cause.id));
      if (caused) return caused;
      if (this.#followsJoin(first, cause)) return first;
      if (this.#standsAlone(first, cause)) {
        if (this.#mayCatchAnother(first, cause)) return 'unsure';
        namesakes.guessedCause = first.cause.id;
        return first;
      }
      if (!this.#wasSkipped(first)) return this.#areAllUnderWay(namesakes.all) ? undefined : 'unsure';
      namesakes.all.next++;
    }
    if (namesakes.guessedCause === cause.id) return 'unsure';
    return this.#head(namesakes.byCause.get(cause.id));
  }

  /**
   * A loop that began after a failure may go over only the items that got past it, so that one more shifts the rest.
   * So it is trusted only if it had as many passes as the loop that failed, and only until it makes an extra call.
   */
  #mayHaveOtherList(name: string, isExtra: boolean): boolean {
    const { count = 0, failures = 0, firstAfter = -1 } = this.#uses.get(name) ?? {};
    if (firstAfter < this.#firstFailure) return false;
    if (this.#made.has(name)) return isExtra && failures === 0;
    const mayFilter = (earlier: NameUse): boolean =>
      earlier.failures > 0 && earlier.lastAfter < firstAfter && count % earlier.count !== 0;
    return count > 1 && this.#repeated.some(mayFilter);
  }

  #succeeded({ id }: Cause): boolean {
    return this.#sequels.has(id);
  }

  /** The first call of a loop's pass follows whichever call ended another pass, so only its count tells. */
  #beginsPass({ call: { name }, cause: earlier }: Reopened, cause: Cause): boolean {
    const firstUse = (of: string): number => this.#made.get(of)?.first ?? Infinity;
    const endsPass = (of: string | undefined): boolean => of !== undefined && firstUse(of) >= firstUse(name);
    const recurs = (this.#uses.get(earlier.name ?? '')?.count ?? 0) > 1;
    return (
      this.#made.has(name) &&
      (earlier.name === name || (recurs && endsPass(earlier.name) && endsPass(cause.name)))
    );
  }

  /** It came after a failure, and led to other calls than its namesakes did after a success: an item uses the name twice. */
  #breaksHabit({ id, call: { name }, cause: earlier }: Reopened, cause: Cause): boolean {
    const firstUse = (of: string): number => this.#made.get(of)?.first ?? Infinity;
    const sequel = this.#sequelOf(id);
    if (!sequel || this.#sequels.has(earlier.id) || firstUse(name) >= firstUse(cause.name ?? name))
      return false;
    return this.#habits.get(JSON.stringify([cause.name, name]))?.has(sequel) === false;
  }

  #learnHabits(calls: readonly Reopened[]): void {
    for (const { id, call } of calls)
      if ('value' in (call.ending ?? call.reopened?.ending ?? {})) this.#sequels.set(id, []);
    for (const { call, cause } of calls) this.#sequels.get(cause.id)?.push(call.name);
    for (const { id, call, cause } of calls) {
      const sequel = this.#sequels.has(cause.id) ? this.#sequelOf(id) : undefined;
      if (sequel !== undefined)
        getOrAdd(this.#habits, JSON.stringify([cause.name, call.name]), () => new Set()).add(sequel);
    }
  }

  #sequelOf(id: string): string | undefined {
    return this.#sequels.get(id)?.toSorted().join('\0');
  }

  /** It waited for several calls, which have ended in another order. */
  #followsJoin({ call, cause: earlier }: Reopened, cause: Cause): boolean {
    return this.#isHeard(earlier) && (this.#places.get(cause.id) ?? Infinity) <= call.after;
  }

  /** Nothing shows that its name belongs to the items of a loop. */
  #standsAlone({ call, place, cause: earlier }: Reopened, cause: Cause): boolean {
    if (this.#uses.get(call.name)?.count !== 1 || this.#made.has(call.name)) return false;
    if (earlier.name === cause.name && !this.#isHeard(earlier)) return false;
    return !this.#repeated.some(({ firstAfter, lastAfter }) => firstAfter < call.after && lastAfter >= place);
  }

  /** Another of a loop's calls has failed, and the `catch` may be within the loop as well as around it. */
  #mayCatchAnother(first: Reopened, cause: Cause): boolean {
    const isRepeated = ({ name = '' }: Cause): boolean =>
      (this.#uses.get(name)?.count ?? 0) > 1 || this.#made.get(name)?.first !== this.#made.get(name)?.last;
    return cause.hasFailed === true && [first.cause, cause].some(isRepeated);
  }

  /** The loop has come round again since its cause, as when it was made in a `catch`. */
  #wasSkipped({ cause }: Reopened): boolean {
    return (this.#made.get(cause.name ?? '')?.last ?? 0) > (this.#heardAt.get(cause.id) ?? Infinity);
  }

  /** Each belongs to an item whose earlier call is open, so none is for the item at hand. */
  #areAllUnderWay({ calls, next }: Line): boolean {
    // One alone may as well follow a race, which now has another winner.
    if (calls.length === 1) return false;
    for (let index = calls.length - 1; index >= next; index--) {
      const { id, cause } = calls[index] as Reopened;
      if (!this.#taken.has(id) && (!this.#taken.has(cause.id) || this.#isHeard(cause))) return false;
    }
    return true;
  }

  #takeChildren(call: Made): Lineage['children'] {
    const children = call.signature?.inputs?.map((input) => {
      const earlier = this.#children.get(childKey(call, input)) ?? [];
      while (earlier.length > 0 && this.#taken.has((earlier[0] as ChildRef).join())) earlier.shift();
      const [child] = earlier;
      if (child) this.#taken.add(child.join());
      return child;
    });
    return children?.some(Boolean) ? children : undefined;
  }

  #add(one: Reopened): void {
    const { call, cause } = one;
    const { name, after, signature } = call;
    if (call.method === 'patched') return;
    const { count = 0, failures = 0, firstAfter = after, lastAfter = after } = this.#uses.get(name) ?? {};
    const hasFailed = 'error' in (call.reopened?.ending ?? {});
    if (hasFailed) this.#firstFailure = Math.min(this.#firstFailure, one.place);
    this.#uses.set(name, {
      count: count + 1,
      failures: failures + Number(hasFailed),
      firstAfter: Math.min(firstAfter, after),
      lastAfter: Math.max(lastAfter, after),
    });
    for (const [index, child] of childrenOf(call).entries()) {
      if (call.ending) this.#taken.add(child.join());
      else getOrAdd(this.#children, childKey(call, signature?.inputs?.[index]), () => []).push(child);
    }
    if (call.ending) return;
    const newLine = (): Line => ({ calls: [], next: 0 });
    const { all, byCause, byWork } = getOrAdd(this.#reopened, `${call.method} ${name}`, () => ({
      all: newLine(),
      byCause: new Map(),
      byWork: new Map(),
    }));
    const work = workOf(call);
    all.calls.push(one);
    getOrAdd(byCause, cause.id, newLine).calls.push(one);
    if (work !== undefined) getOrAdd(byWork, work, newLine).calls.push(one);
  }

  /** The first that no call has taken. */
  #head(line: Line | undefined): Reopened | undefined {
    while (line && line.next < line.calls.length && this.#taken.has((line.calls[line.next] as Reopened).id))
      line.next++;
    return line?.calls[line.next];
  }

  #causeOf({ after }: { readonly after: number }): Cause {
    return this.#causes.get(after) ?? NO_CAUSE;
  }

  #isHeard(cause: Cause): boolean {
    return cause === NO_CAUSE || this.#heardAt.has(cause.id);
  }
}

/** Empty for a call that starts none, and for one that an earlier release saved. */
export function childrenOf(call: Pick<Made, 'name' | 'occurrence' | 'signature' | 'lineage'>): ChildRef[] {
  const { signature, lineage } = call;
  return (
    signature?.inputs?.map(
      (_, index) => lineage?.children?.[index] ?? [slotOf(call), lineage?.pass, index],
    ) ?? []
  );
}

function childKey({ name, signature }: Made, input: string | undefined): string {
  return JSON.stringify([name, signature?.child, input]);
}

function getOrAdd<Value>(map: Map<string, Value>, key: string, make: () => Value): Value {
  if (!map.has(key)) map.set(key, make());
  return map.get(key) as Value;
}
