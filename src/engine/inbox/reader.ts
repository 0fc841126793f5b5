import { addressOf, readRequest } from '../../client/requests.js';
import type { WaitstateError } from '../../contract/errors.js';
import type { BulkCommand, Command } from '../../rules/commands.js';
import { isRefusal } from '../../rules/refusals.js';
import type { Pause, Work } from '../../rules/work.js';
import type { Database } from '../../store/database.js';
import type { Request } from '../../store/inbox.js';
import { bulkOwner } from '../bulk/calls.js';
import { Postponed, SCHEMA_PATIENCE_MS } from '../commands/checked.js';
import { withCheckedInput } from '../commands/dispatch.js';
import type { Parts as DispatchParts } from '../commands/dispatch-many.js';
import type { CommandWork } from '../commands/index.js';
import { withCheckedData } from '../commands/signal.js';
import type { Commits } from '../runs/commits.js';
import type { Results } from '../runs/results.js';
import type { Job, Source } from '../scheduler.js';
import type { Retention } from '../sweeps/retention.js';
import { type Letter, Letters } from './letters.js';
import { leaveFailedRuns } from './refused-dispatches.js';
import { Replies } from './replies.js';

// So many of a sender's requests wait for their schemas at once, and then share a commit.
const CHECKS_AHEAD = 64;
const SMALL_BACKLOG_BATCHES = 2;
// A wide command from the time without an engine holds back handlers and calls for this long at most.
const BACKLOG_PATIENCE_MS = 1000;
// Timers wait this long for a request that may be wide.
const WIDE_PATIENCE_MS = 100;

interface Parts extends DispatchParts {
  readonly database: Database;
  readonly commits: Commits;
  readonly results: Results;
  readonly retention: Retention;
  apply(command: Command, at: number, letter?: string): CommandWork;
  nextTimerAt(): number;
}

/** Applies what other processes ask for, in order. A request leaves the inbox in the commit that holds its effects. */
export class InboxReader implements Source {
  readonly #letters: Letters;
  readonly #replies: Replies;
  /** The runs that letters are being applied to. Their timers do not wait for the inbox, which waits for them. */
  readonly #addressed = new Map<Letter, string | undefined>();
  #waiting: { readonly isOver: () => boolean; readonly resume: () => void }[] = [];
  #hasBacklog = true;
  #takenCount = 0;
  #hasAskedSchema = false;

  constructor(private readonly parts: Parts) {
    this.#letters = new Letters(parts.store.inbox, parts.database, parts.environment);
    this.#replies = new Replies(parts);
  }

  ring(): void {
    const { database, results, commits } = this.parts;
    const { hasVisitor = false } = database;
    // The run that a new visitor waits for may have finished already.
    if (hasVisitor && !results.hasRemoteWatchers && commits.runs > 0) commits.hurry();
    results.hasRemoteWatchers = hasVisitor;
    this.#letters.ring();
    this.#replies.sweepIfDue();
    this.parts.scheduler.wake();
  }

  next(): Job | undefined {
    const letter = this.#letters.firstFree();
    // What happened while there was no engine is caught up with in order of time.
    if (letter === undefined || (letter.isBacklog && this.parts.nextTimerAt() <= letter.at)) return undefined;
    letter.isBusy = true;
    this.#takenCount++;
    return () => this.#take(letter);
  }

  /** When the oldest request was sent. It knows of all that were on disk by the given time. */
  earliestAt(time: number): number {
    return this.#letters.firstAwaited(time)?.at ?? Infinity;
  }

  /** What a timer of the run must wait for, if anything: the requests that were sent before it. */
  before(id: string, timerAt: number): Pause | undefined {
    if ([...this.#addressed.values()].includes(id)) return undefined;
    return this.#until(() => this.earliestAt(timerAt) >= timerAt);
  }

  get hasBacklog(): boolean {
    return !this.#isBacklogOver();
  }

  backlog(): Pause | undefined {
    return this.#hasBacklog ? this.#until(this.#isBacklogOver) : undefined;
  }

  /** Lasts until a small backlog has been applied, or as much of it as needs no waiting for a schema. */
  smallBacklog(): Pause | undefined {
    const most = this.#takenCount + SMALL_BACKLOG_BATCHES * this.parts.environment.batchSize;
    return this.#until(() => this.#isBacklogOver() || this.#takenCount >= most || this.#hasAskedSchema);
  }

  /** Call when it may have less to wait for. During a close, that is nothing. */
  release(): void {
    if (this.#waiting.length === 0) return;
    const answers = new Map<() => boolean, boolean>();
    const waiting = this.#waiting;
    this.#waiting = [];
    for (const entry of waiting) {
      if (!answers.has(entry.isOver)) answers.set(entry.isOver, this.#isClosing || entry.isOver());
      if (answers.get(entry.isOver)) entry.resume();
      else this.#waiting.push(entry);
    }
  }

  get #isClosing(): boolean {
    const { phase } = this.parts.scheduler;
    return phase !== 'open' && phase !== 'opening';
  }

  readonly #isBacklogOver = (): boolean => {
    this.#hasBacklog &&= this.#letters.firstAwaited()?.isBacklog === true;
    return !this.#hasBacklog;
  };

  #until(isOver: () => boolean): Pause | undefined {
    return this.#isClosing || isOver() ? undefined : (resume) => void this.#waiting.push({ isOver, resume });
  }

  *#take(letter: Letter): Work {
    const { retention, apply } = this.parts;
    let request: Request | undefined;
    let cancelStall: (() => void) | undefined;
    try {
      // A bulk call that outlived a crash has answered it.
      if (!this.parts.store.inbox.has(letter.key)) return this.#forget(letter);
      request = this.#read(letter);
      if ('filter' in request) return yield* this.#aside(letter, this.#applyBulk(letter, request));
      if (request.type === 'prune') {
        // It may take long, and a signal behind it may be racing a timeout.
        letter.sender = letter.key;
        this.#stall(letter);
        return this.#settle(letter, { pruned: yield* retention.prune(request.finishedBy) });
      }
      if (request.type === 'dispatchMany' || request.type === 'backfill')
        cancelStall = this.parts.scheduler.alarms.after(WIDE_PATIENCE_MS, () => this.#stall(letter));
      this.#addressed.set(letter, request.id);
      if (letter.refusal) throw letter.refusal;
      const outcome = yield* apply(request, letter.at);
      if (request.type === 'cancelTree') {
        // The one command whose request outlasts its first commit. To apply it twice does no harm.
        this.#addressed.delete(letter);
        yield* this.#aside(letter, this.#afterSweeps(request.id, 'cancelTree'));
      }
      if (!(outcome instanceof Postponed))
        return this.#settle(letter, typeof outcome === 'object' ? { result: outcome } : undefined);
      this.#await(letter, outcome, (refusal) => Object.assign(letter, { refusal }));
      for (const later of this.#letters.after(letter, CHECKS_AHEAD)) this.#checkAhead(later);
    } catch (error) {
      // A row that cannot be read is refused too, since nothing else depends on it.
      if (!isRefusal(error) && (request || !isDamage(error))) throw error;
      if ((error as WaitstateError).code !== 'engine_closed')
        yield* this.#refuse(letter, error as WaitstateError);
    } finally {
      cancelStall?.();
      this.#addressed.delete(letter);
    }
  }

  /** Its sweep sends the reply, in its last commit. */
  *#applyBulk(letter: Letter, command: BulkCommand): Work {
    const { store, sweeps, apply } = this.parts;
    const owner = bulkOwner(letter.key);
    if (sweeps.hasAny(owner)) this.#stall(letter);
    yield* this.#afterSweeps(owner, 'bulk');
    if (store.inbox.has(letter.key) && !sweeps.hasAny(owner)) yield* apply(command, letter.at, letter.key);
    if (!store.inbox.has(letter.key)) this.#forget(letter);
  }

  *#afterSweeps(id: string, kind: 'bulk' | 'cancelTree'): Work {
    const { sweeps } = this.parts;
    if (!this.#isClosing && sweeps.hasAny(id, kind)) yield (resume) => sweeps.afterAll(id, resume, kind);
  }

  /** For work that may take long. Commands that were queued behind it with no engine running keep their order. */
  *#aside(letter: Letter, work: Work): Work {
    if (!letter.isBacklog) {
      letter.sender = letter.key;
      this.#stall(letter);
    }
    const cancel = this.parts.scheduler.alarms.after(BACKLOG_PATIENCE_MS, () => this.#stall(letter));
    try {
      yield* work;
    } finally {
      cancel();
    }
  }

  #read({ key, checked }: Letter): Request {
    return checked ?? readRequest(this.parts.store.inbox.get(key), this.parts.registry);
  }

  /** Whatever is wrong with it is found again when its turn comes. */
  #checkAhead(letter: Letter): void {
    if (letter.isBusy || letter.checked) return;
    try {
      const outcome = this.#check(this.#read(letter));
      if (outcome instanceof Postponed) this.#await(letter, outcome, () => {});
      else letter.checked = outcome;
    } catch (error) {
      if (!isRefusal(error) && !isDamage(error)) throw error;
    }
  }

  #check(request: Request): Request | Postponed | undefined {
    const { registry, runs } = this.parts;
    if (request.type !== 'dispatch' && request.type !== 'signal') return undefined;
    const record = runs.peek(request.id as string);
    if (request.type === 'signal') return record && withCheckedData(this.parts, record, request);
    return record ? undefined : withCheckedInput(registry, request);
  }

  #await(letter: Letter, { command }: Postponed, refuse: (error: WaitstateError) => void): void {
    const { scheduler } = this.parts;
    const cancel = scheduler.alarms.after(SCHEMA_PATIENCE_MS, () => this.#stall(letter));
    const goOn = (job: () => void): void =>
      scheduler.result(() => {
        cancel();
        Object.assign(letter, { isBusy: false, isStalled: false });
        if (!this.#isClosing) job();
      });
    letter.isBusy = true;
    this.#hasAskedSchema = true;
    this.release();
    command.then(
      (checked) => goOn(() => Object.assign(letter, { checked })),
      (error) => goOn(() => refuse(error)),
    );
  }

  #stall(letter: Letter): void {
    letter.isStalled = true;
    this.#letters.ring();
    this.release();
  }

  *#refuse(letter: Letter, error: WaitstateError): Work {
    const { key, isBacklog } = letter;
    const row = this.parts.store.inbox.getIfSound(key);
    const { type, id } = addressOf(row);
    const failed = isBacklog ? yield* leaveFailedRuns(this.parts, row, error) : [];
    // A run that has just failed with the error needs no other trace of it.
    const traced = failed.some((one) => one.id === id) ? undefined : id;
    this.#settle(letter, this.#replies.refusal({ type, id: traced }, error, isBacklog));
  }

  #settle(letter: Letter, reply: Parameters<Replies['send']>[1]): void {
    this.#replies.send(letter.key, reply);
    this.#forget(letter);
  }

  #forget(letter: Letter): void {
    this.#letters.remove(letter);
    this.release();
  }
}

function isDamage(error: unknown): boolean {
  return (error as WaitstateError | undefined)?.code === 'store_corrupt';
}
