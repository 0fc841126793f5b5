import type { SavedRun, Stay } from '../saved-run.js';
import type { ShownEvent } from '../shown-run.js';
import type { World } from '../world.js';

/** What one commit did to one run. */
export interface Change {
  readonly world: World;
  /** Undefined for a new run. */
  readonly before: SavedRun | undefined;
  readonly run: SavedRun;
  /** Those that are new. */
  readonly events: readonly ShownEvent[];
  readonly completed: readonly Stay[];
  /** The ids of all runs that the commit wrote. */
  readonly changed: ReadonlySet<string>;
  /** All runs, as they were before the commit. */
  readonly earlier: ReadonlyMap<string, SavedRun>;
}

/** Checks with `node:assert`. */
export type Law = (change: Change) => void;

export function saw({ events }: Change, ...types: string[]): boolean {
  return events.some(([type]) => types.includes(type));
}

/** The newly completed steps whose results no later lap has overwritten. */
export function stillShown({ completed }: Change): Stay[] {
  return completed.filter(({ lap }) => lap === completed.at(-1)?.lap);
}
