import type { Place } from './kinds/kind.js';
import type { Random } from './random.js';

/** How a handler behaves. */
export interface Conduct {
  /** Undefined for one that is not async. */
  readonly takesMs: number | undefined;
  readonly failingAttempts: number;
  /** Throws `NonRetryableError` until the world has healed. */
  readonly isBroken: boolean;
  /** Large enough to move the state into a row of its own. */
  readonly isBulky: boolean;
  /** Writes to its run's stream. */
  readonly emits: boolean;
}

/** The options that a step gives its handlers. */
export interface Policy {
  readonly maxAttempts: number;
  readonly backoff: number;
  readonly timeout?: number;
  readonly queue?: string;
  readonly queueKey?: typeof keyOf;
}

export interface Behaviour {
  readonly conduct: Conduct;
  readonly policy: Policy;
  /** The script's call that it belongs to. */
  readonly call?: string;
}

export const generateConduct = (random: Random): Conduct => ({
  takesMs: random.pick([undefined, 0, 2, 10, 30]),
  failingAttempts: random.pick([0, 0, 0, 0, 1, 1, 2]),
  isBroken: random.chance(0.07),
  isBulky: random.chance(0.1),
  emits: random.chance(0.15),
});

/** One of two, for the whole life of a run. */
export const keyOf = ({ path }: Record<string, string>): string => `key ${Number(path.at(-1)) % 2}`;

export function generatePolicy(random: Random, has: Place['has']): Policy {
  const queue = has('queues') && random.chance(0.7) ? 'shared' : undefined;
  return {
    maxAttempts: random.pick([1, 2, 3, 3]),
    backoff: random.pick([0, 5, 25]),
    timeout: has('stepTimeouts') ? random.pick([4, 15, undefined]) : undefined,
    queue,
    queueKey: queue && random.chance(0.5) ? keyOf : undefined,
  };
}

export const generateBehaviour = (random: Random): Behaviour => ({
  conduct: generateConduct(random),
  policy: generatePolicy(random, () => false),
});

/** An undo has its step's policy. */
export function generateUndo(random: Random, has: Place['has'], policy: Policy): Behaviour | undefined {
  return has('compensation') && random.chance(0.7) ? { conduct: generateConduct(random), policy } : undefined;
}
