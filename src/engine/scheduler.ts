import Denque from 'denque';
import { ROOM, TURN, type Work } from '../rules/work.js';
import { Alarms } from './alarms.js';
import { hasRoom, type Unsaved } from './budget.js';
import type { Environment } from './environment.js';

/** All that the scheduler asks of a `Work`. */
export type Steps = Pick<Work, 'next'>;

// biome-ignore lint/suspicious/noConfusingVoidType: a short job returns nothing
export type Job = () => void | Steps;

/** Work that lies in the store, and is fetched a job at a time. */
export interface Source {
  next(): Job | undefined;
}

/** What the scheduler asks of whoever takes commits. */
export interface Saving {
  readonly unsaved: Unsaved;
  /** A commit would begin if `consider` were called now. */
  readonly isReady: boolean;
  /** As much waits for the next commit as has yet to take its step, given so many results that have come in. */
  isHalfway(results: number): boolean;
  /** Whether it gains by waiting one more round, given whether jobs are waiting for a turn, and results have come in. */
  givesWay(hasTurns: boolean, hasResults: boolean): boolean;
  /** Of the callbacks whose commit has ended. */
  readonly savedCount: number;
  nextSaved(): Job | undefined;

  betweenJobs(): void;
  hurry(): void;
  /** Called when no job is in the middle of a step, and none has a follow-up. */
  consider(): void;
}

export interface Sources {
  /** `hasBacklog` until the commands from before the engine opened have been applied. */
  readonly inbox: Source & { readonly hasBacklog: boolean };
  readonly timers: Source;
  readonly claims: Source & {
    /** A new task could only wait, though the handlers ahead of it have yet to have their chance to end. */
    readonly isSaturated: boolean;
    /** Those that are queued or claimed. */
    readonly taskCount: number;
  };
}

/**
 * `opening` lets only the restore go on. `closing` begins nothing new. `draining` leaves even sweeps where they
 * are, for the last commit.
 */
export type Phase = 'opening' | 'open' | 'closing' | 'draining' | 'stopped';

type LaneName = 'calls' | 'inbox' | 'timers' | 'sweeps' | 'claims';

interface Lane {
  readonly name: LaneName;
  readonly next: () => Entry | undefined;
  /** How many tasks its jobs have made since the last commit began, and between the two before. */
  tasks: number;
  earlierTasks: number;
}

const OPEN_LANES: Readonly<Record<Phase, readonly LaneName[]>> = {
  opening: ['sweeps'],
  open: ['calls', 'inbox', 'timers', 'sweeps', 'claims'],
  closing: ['calls', 'sweeps'],
  draining: [],
  stopped: [],
};

// Callers hold their arguments in memory anyway, and gain from sharing a commit.
const CALLS_BUDGET_FACTOR = 16;
const FOLLOW_UP_BUDGET_FACTOR = 4;
// The tasks that a lane may make within two commits, however saturated the engine is.
const SURE_SHARE_OF_BATCH = 1 / 8;
const HANDFUL_OF_BATCH = 1 / 32;
const SMALLEST_HANDFUL = 4;
const [BETWEEN_STEPS, UNREAD] = [-Infinity, Infinity];
// While one job follows from another, the clock is read once in so many.
const STEPS_PER_LOOK = 4;
const WIDE_BREAKS = 16;
const CROWDED_BATCHES = 16;

/** A job that has begun and not ended. */
class Ongoing {
  /** How often it has been interrupted. One that has outlasted a batch counts as wide at once. */
  breaks = 0;

  constructor(readonly work: Steps) {}

  get isWide(): boolean {
    return this.breaks >= WIDE_BREAKS;
  }
}

type Entry = Job | Ongoing;

/** A callback that is no job may give anything. */
const ongoing = (work: ReturnType<Job>): Ongoing | undefined =>
  typeof work === 'object' && 'next' in work ? new Ongoing(work) : undefined;

/** Undefined stands for the results or callbacks that it has just made due. */
type Round = Generator<Entry | typeof TURN | undefined, void>;

interface Arrival {
  readonly at: number;
  readonly job: Entry;
}

/**
 * Decides what the engine does next. Work goes in rounds: first the results that have come in, then a turn of
 * one batch for each lane. What follows from a job runs right after it. A job that outlasts its batch goes on
 * as a sweep, so nothing wide holds up anything else.
 */
export class Scheduler {
  readonly alarms: Alarms<ReturnType<Job>>;
  #phase: Phase = 'opening';
  readonly #followUps = new Denque<Entry>();
  readonly #results = new Denque<Arrival>();
  readonly #calls = new Denque<Arrival>();
  /** Sweeps that go on in this turn, if it has room. Most are narrow, and end within it. */
  readonly #newSweeps = new Denque<Entry>();
  readonly #sweeps = new Denque<Entry>();
  readonly #lanes: Lane[];
  #saving!: Saving;
  #sources: Sources | undefined;
  /** The jobs that go on after the next turn of the event loop. */
  #turning: Ongoing[] = [];
  #round: Round | undefined;
  /** How many results, and how many callbacks of a commit, come before the round goes on. */
  #resultsDue = 0;
  #savedDue = 0;
  /** How many more of those make a handful, whether the last job was one of them, and whether it had a follow-up. */
  #handfulLeft = 0;
  #hasHanded = false;
  #wasFollowedUp = false;
  /** Tells whether the slice has held the event loop long enough. One that breaks for a turn goes on after it. */
  #isSliceOver: (() => boolean) | undefined;
  #current: Ongoing | undefined;
  #firstLane = 0;
  #jobSteps = 0;
  #turnSteps = 0;
  #wasRoundEmpty = true;
  /** A slice has ended since a commit was last considered. */
  #isOverdue = false;
  #isAwake = false;
  #now = BETWEEN_STEPS;

  constructor(
    private readonly environment: Environment,
    private readonly workingSetBytes: number,
    private readonly fail: (error: unknown) => void,
  ) {
    this.alarms = new Alarms(environment, (job) => this.result(job));
    const next: Record<LaneName, Lane['next']> = {
      calls: () => this.#nextCall(),
      inbox: () => this.#sources?.inbox.next(),
      timers: () => this.#sources?.timers.next(),
      sweeps: () => this.#sweeps.shift(),
      claims: () => (this.mayClaim ? this.#sources?.claims.next() : undefined),
    };
    this.#lanes = OPEN_LANES.open.map((name) => ({ name, next: next[name], tasks: 0, earlierTasks: 0 }));
  }

  /** These parts need the scheduler, so they come after it. */
  connect(saving: Saving, sources?: Sources): void {
    this.#saving = saving;
    this.#sources = sources;
  }

  get phase(): Phase {
    return this.#phase;
  }

  enter(phase: Phase): void {
    if (this.#phase === 'stopped') return;
    this.#phase = phase;
    if (phase === 'stopped') this.alarms.stop();
    this.wake();
  }

  /** The time of this step of the present job. Asking the clock again and again would be a fair part of a short one. */
  get now(): number {
    if (this.#now === BETWEEN_STEPS) return this.environment.now();
    if (this.#now === UNREAD) this.#now = this.environment.now();
    return this.#now;
  }

  /** When the oldest result or call came in that has yet to be looked at. */
  get oldestArrival(): number {
    return Math.min(this.#results.peekFront()?.at ?? Infinity, this.#calls.peekFront()?.at ?? Infinity);
  }

  /** So many sweeps are under way that a run which would add one should wait on disk. */
  get isCrowded(): boolean {
    return this.#sweeps.length >= CROWDED_BATCHES * this.environment.batchSize;
  }

  /** Whether what follows from a result may go on at once, though it adds to what is unsaved. */
  get mayFollowUp(): boolean {
    return this.#hasRoom(FOLLOW_UP_BUDGET_FACTOR);
  }

  /** Runs after the current job, ahead of everything else. */
  followUp(job: Entry): void {
    this.#followUps.push(job);
    this.#wasFollowedUp = true;
    this.wake();
  }

  /** For what has ended outside: a handler, a commit or an alarm. No budget holds it back. */
  result(job: Job, at: number = this.environment.now()): void {
    this.#results.push({ at, job });
    this.wake();
  }

  call(job: Job, at: number = this.environment.now()): void {
    this.#calls.push({ at, job });
    this.wake();
  }

  sweep(job: Job): void {
    this.#newSweeps.push(job);
    this.wake();
  }

  /** Call when a source may have work. */
  wake(): void {
    if (this.#isAwake || this.#phase === 'stopped') return;
    this.#isAwake = true;
    this.environment.defer(this.#runSlice);
  }

  readonly #runSlice = (): void => {
    const isOver = this.#isSliceOver ?? this.environment.startSlice();
    this.#isSliceOver = undefined;
    let unchecked = 0;
    try {
      while (this.#phase !== 'stopped') {
        this.#now = UNREAD;
        const stepped = this.#step();
        this.#now = BETWEEN_STEPS;
        if (!stepped && !this.#endRound()) {
          this.#isAwake = false;
          return;
        }
        if (stepped === TURN) this.#isSliceOver = isOver;
        else if ((this.#followUps.isEmpty() || ++unchecked % STEPS_PER_LOOK === 0) && isOver()) {
          this.#isOverdue = true;
          this.#setAside();
        } else continue;
        this.environment.defer(this.#runSlice);
        return;
      }
    } catch (error) {
      this.fail(error);
    }
  };

  /** False at the end of a round. */
  #step(): boolean | typeof TURN {
    if (this.#current === undefined) {
      const job = this.#followUps.shift() ?? this.#nextJob();
      if (!job || job === TURN) return job ?? false;
      this.#wasRoundEmpty = false;
      this.#jobSteps = 0;
      this.#current = typeof job === 'function' ? ongoing(job()) : job;
    }
    this.#turnSteps++;
    if (this.#current) this.#resume(this.#current);
    return true;
  }

  #nextJob(): Entry | typeof TURN | undefined {
    this.#saving.betweenJobs();
    // With a commit begun halfway, the disk works on one half of the runs while the other half takes its step.
    // It waits for the end of a handful, since amid running handlers it would first have to look for a free thread.
    const isAmidHandful = this.#hasHanded && !this.#wasFollowedUp;
    if (!isAmidHandful && this.#saving.isHalfway(this.#results.length)) this.#considerCommit();
    this.#round ??= this.#jobsOfRound();
    for (;;) {
      if (this.#resultsDue-- > 0 && !this.#results.isEmpty()) return (this.#results.shift() as Arrival).job;
      this.#resultsDue = 0;
      const saved = this.#savedDue > 0 ? this.#nextSaved() : undefined;
      if (saved) return saved;
      const { done, value } = this.#round.next();
      if (done || value) return value ?? undefined;
    }
  }

  *#jobsOfRound(): Round {
    const lanes = this.#lanes;
    yield this.#resultsSoFar();
    if (this.#saving.savedCount > 0) {
      yield* this.#handOut(this.#saving.savedCount);
      // Such as wake-ups, whose notices a commit would have to save.
      yield this.#resultsSoFar();
    }
    for (let index = this.#firstLane, end = index + lanes.length; index < end; index++) {
      yield* this.#turnOf(lanes[index % lanes.length] as Lane);
      // Whoever uses up the budget is last when there is room again.
      if (this.#turnSteps > 0) this.#firstLane = (index + 1) % lanes.length;
    }
  }

  #resultsSoFar(): undefined {
    this.#resultsDue = this.#results.length;
  }

  /**
   * What a commit has released goes to user code a handful at a time, and what comes back at once is taken before the next.
   * So a run goes through all of its step while it is in the processor's cache, which is twice as quick.
   */
  *#handOut(count: number): Round {
    const handful = Math.max(SMALLEST_HANDFUL, this.environment.batchSize * HANDFUL_OF_BATCH);
    for (this.#savedDue = count; ; ) {
      this.#handfulLeft = handful;
      yield;
      this.#hasHanded = false;
      if (this.#savedDue === 0) return;
      yield TURN;
      yield this.#resultsSoFar();
      if (!this.#calls.isEmpty()) yield* this.#turnOf(this.#lanes[0] as Lane);
    }
  }

  /** One that has been followed up at once does not count towards the handful. */
  #nextSaved(): Job | undefined {
    if (this.#hasHanded && this.#wasFollowedUp) this.#handfulLeft++;
    this.#wasFollowedUp = false;
    this.#hasHanded = this.#handfulLeft > 0;
    if (!this.#hasHanded) return undefined;
    this.#handfulLeft--;
    this.#savedDue--;
    return this.#saving.nextSaved();
  }

  *#turnOf(lane: Lane): Generator<Entry, void> {
    this.#turnSteps = 0;
    for (let job = this.#nextIn(lane); job; job = this.#nextIn(lane)) {
      const before = this.#taskCount;
      yield job;
      lane.tasks += Math.max(0, this.#taskCount - before);
    }
    for (let job = this.#newSweeps.shift(); job; job = this.#newSweeps.shift()) this.#sweeps.push(job);
  }

  #resume(job: Ongoing): void {
    const { done, value } = job.work.next();
    if (!done && value === undefined && ++this.#jobSteps < this.environment.batchSize) return;
    this.#current = undefined;
    if (done) return;
    job.breaks += value === undefined ? WIDE_BREAKS : 1;
    const goesOn = value === ROOM && !(this.#isOverdue && job.isWide);
    if (typeof value === 'function') value(() => this.followUp(job));
    else if (value !== TURN) (goesOn ? this.#newSweeps : this.#sweeps).push(job);
    else if (this.#turning.push(job) === 1) this.environment.defer(this.#endTurn);
  }

  /** One turn serves all the jobs that wait for one. They are results, so that a commit may begin among them. */
  readonly #endTurn = (): void => {
    const at = this.environment.now();
    for (const job of this.#turning) this.#results.push({ at, job });
    this.#turning = [];
    this.wake();
  };

  /** A wide job gives way at the end of a slice too, since each of its steps may be a long one. */
  #setAside(): void {
    const job = this.#current;
    if (!job?.isWide) return;
    this.#current = undefined;
    this.#sweeps.push(job);
  }

  /** False if there is nothing to do. A commit waits for that, or for the end of a slice, so that many share it. */
  #endRound(): boolean {
    const wasEmpty = this.#wasRoundEmpty;
    this.#round = undefined;
    this.#wasRoundEmpty = true;
    if (!wasEmpty && !this.#isOverdue) return true;
    if (!this.#hasRoom(1)) this.#saving.hurry();
    const { isReady } = this.#saving;
    if (this.#saving.givesWay(!this.#isOverdue && this.#turning.length > 0, !this.#results.isEmpty()))
      return !this.#followUps.isEmpty() || !this.#results.isEmpty();
    this.#isOverdue = false;
    this.#considerCommit();
    return isReady || !wasEmpty || !this.#followUps.isEmpty() || !this.#results.isEmpty();
  }

  #considerCommit(): void {
    if (this.#saving.isReady)
      for (const lane of this.#lanes) Object.assign(lane, { tasks: 0, earlierTasks: lane.tasks });
    this.#saving.consider();
  }

  get #taskCount(): number {
    return this.#sources?.claims.taskCount ?? 0;
  }

  get mayClaim(): boolean {
    // A command from the time without an engine may cancel a task, or pause its queue.
    return this.#phase === 'open' && this.#sources?.inbox.hasBacklog === false;
  }

  #nextIn({ name, next, tasks, earlierTasks }: Lane): Entry | undefined {
    const { batchSize } = this.environment;
    if (this.#turnSteps >= batchSize || !OPEN_LANES[this.#phase].includes(name)) return undefined;
    // The slots may all be free again after the next commit, and a task that waits on disk costs far more.
    const hasHadShare = name !== 'claims' && tasks + earlierTasks >= batchSize * SURE_SHARE_OF_BATCH;
    if (hasHadShare && this.mayClaim && this.#sources?.claims.isSaturated) return undefined;
    if (!this.#newSweeps.isEmpty() && this.#hasRoom(1)) return this.#newSweeps.shift();
    // A commit waits for the end of the round, so after a slice each lane gets one job only.
    if (this.#isOverdue && this.#turnSteps > 0) return undefined;
    return this.#hasRoom(name === 'calls' ? CALLS_BUDGET_FACTOR : 1) ? next() : undefined;
  }

  /** A call does not overtake a result that came in before it. */
  #nextCall(): Entry | undefined {
    const call = this.#calls.peekFront();
    if (call === undefined) return undefined;
    return ((this.#results.peekFront()?.at ?? Infinity) < call.at ? this.#results : this.#calls).shift()?.job;
  }

  #hasRoom(factor: number): boolean {
    return hasRoom(this.#saving.unsaved, this.environment.batchSize, this.workingSetBytes, factor);
  }
}
