import { recogniseCopies } from './copies.js';

/** What a handler returns to go on at another step. `Patch` is merged into the state first. */
export class Jump<Target extends string = string, Patch = unknown> {
  // Makes the type nominal.
  declare private readonly isJump: true;

  constructor(
    readonly target: Target,
    readonly patch: Patch,
  ) {}
}

recogniseCopies(Jump, 'Jump');

/** Return this from a step that lists `target` in its `branches`. */
export function jumpTo<const Target extends string, Patch extends object = Record<never, never>>(
  target: Target,
  patch?: Patch,
): Jump<Target, Patch> {
  return new Jump(target, patch as Patch);
}
