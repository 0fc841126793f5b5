import type { ErrorCode } from './errors.js';
import { countOrInfinity, isCount, readOptions, rule } from './options.js';

/** Past a limit, the call or the run concerned fails with `limit_exceeded`. */
export interface Limits {
  /** The size of a run's state. Default 64 MiB. */
  maxStateBytes?: number;
  /** How deeply a value may nest. Default 100. */
  maxDepth?: number;
  /** Items in one fan-out, or dependencies in one wait. Default 1,000,000. */
  maxItems?: number;
  /** Signals that one run holds and has not consumed. Default 10,000. */
  maxBufferedSignals?: number;
  /** Steps that one run may pass through. No limit by default. */
  maxTransitions?: number;
  /** Children that one run may start. No limit by default. */
  maxStartedWorkflows?: number;
  /** Calls in one visit to a script. Default 100,000. */
  maxCalls?: number;
  /** The size of the chunks in a run's stream, void ones apart. Default 256 MiB. */
  maxStreamBytes?: number;
}

export const DEFAULT_LIMITS: Required<Limits> = {
  maxStateBytes: 64 * 1024 * 1024,
  maxDepth: 100,
  maxItems: 1_000_000,
  maxBufferedSignals: 10_000,
  maxTransitions: Infinity,
  maxStartedWorkflows: Infinity,
  maxCalls: 100_000,
  maxStreamBytes: 256 * 1024 * 1024,
};

// Past these, encoding a value would overflow a buffer or the stack and take the engine with it.
export const CEILINGS = { maxStateBytes: 1024 * 1024 * 1024, maxDepth: 500 };

const upTo = (ceiling: number) =>
  rule<number>(`a whole number from 1 to ${ceiling}`, (value) => isCount(value) && value <= ceiling);

const LIMIT_RULES = {
  maxStateBytes: upTo(CEILINGS.maxStateBytes),
  maxDepth: upTo(CEILINGS.maxDepth),
  maxItems: countOrInfinity,
  maxBufferedSignals: countOrInfinity,
  maxTransitions: countOrInfinity,
  maxStartedWorkflows: countOrInfinity,
  maxCalls: countOrInfinity,
  maxStreamBytes: countOrInfinity,
};

export function readLimits(limits: unknown, where: string, code: ErrorCode): Limits {
  return readOptions(limits, LIMIT_RULES, `${where}, limits`, code);
}
