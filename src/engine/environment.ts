import { randomUUID } from 'node:crypto';
import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import { isolated } from '../rules/isolation.js';

/** All that the engine takes from outside besides its store, so that a simulation can supply it. */
export interface Environment {
  /** Epoch milliseconds, a whole number. */
  now(): number;
  /** In [0, 1). */
  random(): number;
  /** Never repeats, and sorts after those before it. */
  newId(): string;
  /** Calls back in a later turn of the event loop. */
  defer(callback: () => void): void;
  /** Calls back once `now()` has reached the time. Gives a function that cancels. */
  at(time: number, callback: () => void): () => void;
  /** Milliseconds on a clock that never jumps, from any origin. */
  elapsed(): number;
  /** Like `at`, but by `elapsed()`. */
  after(delayMs: number, callback: () => void): () => void;
  /** Like `after`, for a wait on user code, whose timers and I/O do not follow a test's clock. Default: `after`. */
  afterRealTime?(delayMs: number, callback: () => void): () => void;
  /** How many steps of work make one turn. The budgets for unsaved work are multiples of it. */
  readonly batchSize: number;
  /** Gives a test for whether the work that starts now has held the event loop long enough. */
  startSlice(): () => boolean;
}

const SLICE_MS = 8;
const BATCH_SIZE = 256;
// Timers stand still while a machine sleeps and overflow after 24 days, so a long one is a chain of short ones.
const LONGEST_TIMER_MS = 60_000;

export function systemEnvironment(): Environment {
  return {
    now: () => Date.now(),
    random: () => Math.random(),
    newId: timeOrderedIds(),
    // Or user code would inherit the AsyncLocalStorage of whichever call happened to wake the engine.
    defer: (callback) => isolated(() => setImmediate(callback)),
    at: (time, callback) => whenReached(() => Date.now(), time, callback),
    elapsed,
    after: (delayMs, callback) => whenReached(elapsed, elapsed() + delayMs, callback),
    batchSize: BATCH_SIZE,
    startSlice() {
      const end = performance.now() + SLICE_MS;
      return () => performance.now() >= end;
    },
  };
}

const elapsed = (): number => performance.now();

function whenReached(clock: () => number, time: number, callback: () => void): () => void {
  const wait = (): NodeJS.Timeout =>
    setTimeout(check, Math.max(0, Math.min(time - clock(), LONGEST_TIMER_MS)));
  const check = (): void => {
    if (clock() >= time) callback();
    else timer = wait();
  };
  let timer = wait();
  return () => clearTimeout(timer);
}

/** UUIDs of version 7, with a counter for those made in one millisecond. */
export function timeOrderedIds(): () => string {
  let time = 0;
  let counter = 0;
  let prefix = '';
  return () => {
    const now = Date.now();
    if (now > time || ++counter > 0xfff) {
      time = Math.max(now, time + 1);
      counter = 0;
      const hex = time.toString(16).padStart(12, '0');
      prefix = `${hex.slice(0, 8)}-${hex.slice(8)}-`;
    }
    return prefix + (0x7000 + counter).toString(16) + randomUUID().slice(18);
  };
}
