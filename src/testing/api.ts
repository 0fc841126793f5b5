import type { Engine, EngineOptions } from '../contract/api.js';
import type { Duration } from '../contract/duration.js';

export interface TestEngineOptions extends Omit<EngineOptions, 'path' | 'whenLocked' | 'shared'> {
  /** Where the clock starts. Default: the real time. */
  now?: Date;
  /** How long, in real time, to wait for the engine before rejecting with `timeout`. Default 4 s. */
  idleTimeout?: Duration;
}

export interface IdleOptions {
  /** The names of steps, or of scripts' calls, whose handlers the test is holding. They are left running; all others are waited for. */
  held?: readonly string[];
}

/** The real engine, on a temporary store, with a clock that moves only when told to. */
export interface TestEngine extends Engine {
  now(): Date;
  /** Resolves once nothing more can happen at this time, and all that did is on disk. */
  runUntilIdle(options?: IdleOptions): Promise<void>;
  /** Moves the clock from timer to timer, running until idle at each. */
  advance(duration: Duration, options?: IdleOptions): Promise<void>;
  /** Loses all that is not on disk, abandons running handlers, and opens the store again. Listeners stay. */
  crash(options?: Pick<EngineOptions, 'workflows' | 'schedules'>): Promise<void>;
  /** Aborts running handlers at once, and removes the store. */
  close(): Promise<void>;
}
