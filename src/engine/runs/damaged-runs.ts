import { isRunDamage } from '../../rules/refusals.js';
import type { Work } from '../../rules/work.js';

const MAX_WARNINGS = 1000;

/** Lets work on many runs pass over one whose rows cannot be read, and tells the operator of each once. */
export class DamagedRuns {
  readonly #reported = new Set<string | undefined>();

  /** False for any other error. */
  report(error: unknown): boolean {
    if (!isRunDamage(error)) return false;
    if (this.#reported.size < MAX_WARNINGS && this.#reported.size < this.#reported.add(error.id).size)
      process.emitWarning(error.message, 'WaitstateWarning', 'WAITSTATE_DAMAGED');
    return true;
  }

  unlessMet<Result>(read: () => Result): Result | undefined {
    try {
      return read();
    } catch (error) {
      if (!this.report(error)) throw error;
      return undefined;
    }
  }

  *unlessMetIn<Result>(work: Work<Result>): Work<Result | undefined> {
    try {
      return yield* work;
    } catch (error) {
      if (!this.report(error)) throw error;
      return undefined;
    }
  }
}
