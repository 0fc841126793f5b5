import { escapeControls } from '../contract/text.js';
import { isolated } from '../rules/isolation.js';
import { describeThrown } from '../rules/thrown.js';
import type { Environment } from './environment.js';

const MOST_PER_MINUTE = 20;

/** Gives process warnings for something that may go wrong without end, but only so many in a minute. */
export class Warnings {
  #count = 0;
  #since = -Infinity;

  constructor(
    private readonly code: `WAITSTATE_${string}`,
    private readonly environment: Environment,
  ) {}

  emit(problem: string, detail?: string): void {
    const now = this.environment.elapsed();
    if (now - this.#since >= 60_000) [this.#count, this.#since] = [0, now];
    if (++this.#count > MOST_PER_MINUTE) return;
    const more = this.#count === MOST_PER_MINUTE ? ' More in this minute give no warning.' : '';
    process.emitWarning(problem + more, {
      type: 'WaitstateWarning',
      code: this.code,
      ...(detail && { detail }),
    });
  }
}

/** Wraps a user's listener, so that all it can cause by throwing or rejecting is a warning. */
export function harmless<Event>(
  listener: (event: Event) => unknown,
  name: string,
  environment: Environment,
): (event: Event) => void {
  const warnings = new Warnings('WAITSTATE_LISTENER', environment);
  const warn = (thrown: unknown): void => {
    const { message, stack } = describeThrown(thrown);
    warnings.emit(`${name} failed: ${escapeControls(message)}`, stack);
  };
  return (event) => {
    try {
      const returned = isolated(() => listener(event));
      if (returned !== undefined) Promise.resolve(returned).catch(warn);
    } catch (thrown) {
      warn(thrown);
    }
  };
}
