import { EventEmitter, once } from 'node:events';
import { rm } from 'node:fs/promises';
import { clearTimeout, setTimeout } from 'node:timers';
import { setImmediate } from 'node:timers/promises';
import type { Engine, ResultOptions } from '../contract/api.js';
import { WaitstateError } from '../contract/errors.js';
import type { IdLike } from '../contract/ids.js';
import { readValue } from '../contract/options.js';
import type { StreamEvent, StreamOptions } from '../contract/stream.js';
import { internals } from '../engine/internals.js';
import {
  checkTimings,
  readSchedules,
  registerScheduled,
  schedulesByName,
} from '../engine/schedules/options.js';
import { readSettings, registryOf, type Settings } from '../engine/settings.js';
import type { Registry } from '../rules/registry.js';
import { Life, type RunningHandler } from './life.js';
import { notIdle, stalled } from './stalls.js';

// What setTimeout can hold.
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

interface Subscription {
  readonly add: (engine: Engine) => () => void;
  remove: () => void;
}

/** What outlasts a crash: the store, the clock and the test's listeners. */
export class Rig {
  /** What the test holds. */
  readonly facade: object = {};
  readonly #activity = new EventEmitter().setMaxListeners(0);
  readonly #subscriptions = new Set<Subscription>();
  readonly #pending = new Set<(error: WaitstateError) => void>();
  readonly #idleTimeoutMs: number;
  #life!: Life;
  #restarting: Promise<void> | undefined;
  #advancing: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;

  constructor(
    private settings: Settings,
    public now: number,
    idleTimeoutMs: number,
  ) {
    this.#idleTimeoutMs = Math.min(idleTimeoutMs, LONGEST_TIMEOUT_MS);
  }

  open(): Promise<void> {
    return this.#open(registryOf(this.settings));
  }

  /** Makes an engine call, which a crash rejects. */
  call<Result>(make: (engine: Engine) => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#restarting) throw crashed();
      this.#pending.add(reject);
      make(this.#life.engine)
        .then(resolve, reject)
        .finally(() => this.#pending.delete(reject));
    });
  }

  result(id: IdLike, options: ResultOptions | undefined): Promise<unknown> {
    return this.#unlessStalled('result', id, (engine) => engine.result(id, options));
  }

  /** A crash ends it, as it would with the process. */
  stream(id: IdLike, options: StreamOptions | undefined): AsyncIterableIterator<StreamEvent> {
    let reader: { readonly engine: Engine; readonly events: AsyncIterator<StreamEvent> } | undefined;
    const open = (engine: Engine): NonNullable<typeof reader> => {
      reader ??= { engine, events: engine.stream(id, options) };
      return reader;
    };
    return {
      next: () =>
        this.#unlessStalled('stream', id, async (engine) => {
          if (open(engine).engine !== engine) throw crashed();
          return open(engine).events.next();
        }),
      return: async () => {
        // Not awaited: an engine that has crashed answers nothing.
        void open(this.#life.engine).events.return?.();
        return { done: true, value: undefined };
      },
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }

  /** A run that waits for the clock would otherwise hang its test. */
  #unlessStalled<Result>(
    call: string,
    id: IdLike,
    make: (engine: Engine) => Promise<Result>,
  ): Promise<Result> {
    let timer: NodeJS.Timeout | undefined;
    const refresh = (): void => void timer?.refresh();
    this.#activity.on('activity', refresh);
    const result = this.call((engine) => {
      const stall = new Promise<unknown>((resolve) => {
        timer = setTimeout(resolve, this.#idleTimeoutMs);
      }).then(async () => Promise.reject(stalled(call, this.#idleTimeoutMs, await engine.explain(id))));
      return Promise.race([make(engine), stall]);
    });
    return result.finally(() => {
      clearTimeout(timer);
      this.#activity.off('activity', refresh);
    });
  }

  subscribe(add: Subscription['add']): () => void {
    const subscription = { add, remove: add(this.#life.engine) };
    this.#subscriptions.add(subscription);
    return () => {
      subscription.remove();
      this.#subscriptions.delete(subscription);
    };
  }

  async runUntilIdle(call: string, held: readonly string[]): Promise<void> {
    const awaited = (): RunningHandler[] =>
      [...this.#life.handlers].filter(
        ({ step, call = step }) => !held.includes(step) && !held.includes(call),
      );
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), this.#idleTimeoutMs);
    try {
      for (;;) {
        // A handler that the test has just let go needs a turn to say so.
        await setImmediate();
        while (this.#restarting) await this.#restarting;
        const { isOver, isBusy, engine } = this.#life;
        const { scheduler, commits } = this.#life.internals;
        // Rejects with what stopped the engine.
        if (isOver) await engine.snapshot();
        if (!isBusy && commits.isSettled && awaited().length === 0) return;
        if (patience.signal.aborted) throw notIdle(call, this.#idleTimeoutMs, awaited());
        // `snapshotInterval` is on the clock, which stands still.
        if (!isBusy && awaited().length === 0) scheduler.result(() => commits.hurry());
        await once(this.#activity, 'activity', { signal: patience.signal }).catch(() => {});
      }
    } finally {
      clearTimeout(timer);
    }
  }

  /** One at a time, so that two at once add up. */
  advance(durationMs: number, held: readonly string[]): Promise<void> {
    const advanced = this.#advancing.then(async () => {
      const end = this.now + durationMs;
      await this.runUntilIdle('advance', held);
      while (this.now < end) {
        this.now = Math.min(Math.max(this.now, Math.ceil(this.#life.nextTimerAt)), end);
        this.#life.fireDueTimers();
        await this.runUntilIdle('advance', held);
      }
    });
    this.#advancing = advanced.catch(() => {});
    return advanced;
  }

  async crash(changes: { workflows?: unknown; schedules?: unknown }): Promise<void> {
    const { workflows } = changes;
    const given =
      changes.schedules && readValue(changes.schedules, schedulesByName, 'crash: option "schedules"');
    const schedules = given ? readSchedules(given) : undefined;
    if (schedules) await checkTimings(schedules, this.now);
    while (this.#restarting) await this.#restarting;
    if (this.#closing) throw new WaitstateError('engine_closed', 'crash: the test engine is closed.');
    const settings = { ...this.settings, schedules: schedules ?? this.settings.schedules };
    const registry = workflows
      ? registryOf({ ...settings, workflows: readSettings({ path: settings.path, workflows }).workflows })
      : this.#life.internals.registry;
    registerScheduled(registry, settings.schedules);
    this.settings = settings;
    this.#restarting = this.#life
      .kill()
      // Only now, so that an answer which was already on its way arrives.
      .finally(() => {
        for (const reject of this.#pending) reject(crashed());
        this.#pending.clear();
      })
      .then(() => this.#open(registry))
      .finally(() => {
        this.#restarting = undefined;
      });
    return this.#restarting;
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      try {
        await this.#restarting;
        await this.#life?.engine.close({ timeout: 0 });
      } finally {
        await rm(this.settings.path, { recursive: true, force: true });
      }
    })();
    return this.#closing;
  }

  async #open(registry: Registry): Promise<void> {
    const life = new Life(
      () => this.now,
      () => this.#activity.emit('activity'),
    );
    this.#life = await life.open(this.settings, registry);
    internals.set(this.facade, life.internals);
    for (const subscription of this.#subscriptions) subscription.remove = subscription.add(life.engine);
  }
}

function crashed(): WaitstateError {
  return new WaitstateError(
    'engine_closed',
    'The engine crashed before it answered. Call again once crash() resolves.',
  );
}
