import { Handlers } from './handlers.js';
import { History } from './history.js';
import { Queues } from './queues.js';
import { Repeats } from './repeats.js';
import type { Scenario } from './scenario.js';
import { Surroundings } from './surroundings.js';

/** All that one trial has outside the engine, and so all that survives its crashes. */
export class World extends Surroundings {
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
  /** Changes with whatever may rightly repeat an unsaved step: a restart, a deploy or a retry. */
  epoch = 0;
  /** Counts the engines that have been opened. */
  life = 0;
  /** Once true, no handler fails. */
  hasHealed = false;
  /** Ids that a cancel was asked for. */
  readonly cancelled = new Set<string>();
  /** The latest finish that any prune has asked for. */
  prunableUntil = -1;
  readonly #happened = new Set<string>();

  constructor(
    readonly scenario: Scenario,
    counts: Record<string, number>,
    heeds?: RegExp,
  ) {
    super(scenario.seed, counts, heeds);
    this.history = new History(this);
  }

  isCalling(what: RegExp): boolean {
    return [...this.calls].some((call) => what.test(call.what));
  }

  /** For what may happen only once. */
  isFirst(what: string): boolean {
    return !this.#happened.has(what) && Boolean(this.#happened.add(what));
  }
}
