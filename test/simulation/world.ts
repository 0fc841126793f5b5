import { auditStore } from '../../src/store/audit.js';
import { Clock } from './clock.js';
import { Disk } from './disk.js';
import { Handlers } from './handlers.js';
import { History } from './history.js';
import { Queues } from './queues.js';
import { Random } from './random.js';
import { Repeats } from './repeats.js';
import type { Scenario } from './scenario.js';

/** All that one trial has outside the engine, and so all that survives its crashes. */
export class World {
  readonly random: Random;
  readonly clock: Clock;
  readonly disk = new Disk();
  readonly history: History;
  readonly handlers = new Handlers(this);
  readonly queues = new Queues(this);
  readonly repeats = new Repeats(this);
  /** What this engine was sent for a wait whose time was not yet up: by `waitOf`, the names of the signals or the answer. */
  readonly timelyCalls = new Map<string, Set<string>>();
  /** By run, name and number: when a signal was first sent. */
  readonly sentAt = new Map<string, number>();
  /** The client's calls that have not settled. */
  readonly calls = new Set<{ what: string }>();
  /** By the path of a run, the idempotency keys of the answers that it has acknowledged. */
  readonly answerKeys = new Map<string, Set<string>>();
  /** When anything was last noted. */
  activeAt = 0;
  readonly trace: string[] = [];
  /** The first invariant that did not hold. */
  violation: string | undefined;
  /** Changes with whatever may rightly repeat an unsaved step: a restart, a deploy or a retry. */
  epoch = 0;
  /** Once true, no handler fails. */
  hasHealed = false;
  /** Ids that a cancel was asked for. */
  readonly cancelled = new Set<string>();
  /** The latest finish that any prune has asked for. */
  prunableUntil = -1;
  readonly #happened = new Set<string>();

  constructor(
    readonly scenario: Scenario,
    private readonly counts: Record<string, number>,
    private readonly heeds = /./,
  ) {
    // The same in every trial of a scenario, so that each follows the first until its crash.
    this.random = new Random(`world ${scenario.seed}`);
    this.clock = new Clock(this.random);
    this.history = new History(this);
  }

  note(what: string, detail = ''): void {
    this.activeAt = this.clock.now;
    this.trace.push(`${this.clock.now} ms: ${what} ${detail}`);
  }

  isCalling(what: RegExp): boolean {
    return [...this.calls].some((call) => what.test(call.what));
  }

  /** For what may happen only once. */
  isFirst(what: string): boolean {
    return !this.#happened.has(what) && Boolean(this.#happened.add(what));
  }

  /** Keeps score of what happened, to show that the simulation reaches it. */
  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** Never throws: the engine would take that for a failing handler or listener. */
  check(subject: string, assertions: () => void): void {
    try {
      assertions();
    } catch (error) {
      this.violate(`${subject}: ${(error as Error).message}`);
    }
  }

  violate(message: string): void {
    if (this.violation !== undefined || !this.heeds.test(message)) return;
    this.violation = message;
    this.note('VIOLATION', message);
  }

  audit(): void {
    for (const problem of auditStore(this.disk.open())) this.violate(`audit: ${problem}`);
  }
}
