import assert from 'node:assert/strict';
import type { Random } from '../random.js';
import type { SavedRun, Stay } from '../saved-run.js';
import type { World } from '../world.js';
import type { Place, Visit } from './kind.js';

export interface Timed {
  readonly timing: { readonly timeout?: number; readonly onTimeout?: 'fail' | 'continue' };
}

export function generateTiming(random: Random, { has }: Place): Timed['timing'] {
  if (!has('waitOptions') || random.chance(0.4)) return {};
  return { timeout: random.pick([3, 15, 50]), onTimeout: random.pick(['fail', 'continue']) };
}

/** What came before this surely beat the timeout. */
export function earliestTimeout({ step, enteredAt }: Visit<Timed>): number {
  return enteredAt + (step.timing.timeout ?? Infinity);
}

/** What came after this surely lost to it. */
export function latestTimeout({ step, parkedAt = Infinity }: Visit<Timed>): number {
  return parkedAt + (step.timing.timeout ?? Infinity);
}

function waitOf({ path }: SavedRun, { step, parkedAt }: Pick<Stay, 'step' | 'parkedAt'>): string {
  return `${path} ${step.name} ${parkedAt}`;
}

/** Call as a new signal or answer is sent. If the run is parked at the step and has time left, it has to count. */
export function noteCall({ timelyCalls, clock }: World, run: SavedRun, step: string, name: string): void {
  const { record, current } = run;
  if (current?.step.name !== step || record.phase !== 'waiting' || clock.now >= (run.wakeAt ?? 0)) return;
  const wait = waitOf(run, current);
  timelyCalls.set(wait, (timelyCalls.get(wait) ?? new Set()).add(name));
}

/** A blocked run refuses answers. */
export function timelyCallsTo(visit: Visit<Timed>): ReadonlySet<string> {
  const { world, run } = visit;
  return (run.count('blocked') === 0 && world.timelyCalls.get(waitOf(run, visit))) || new Set();
}

/** For a wait that ended without what it waited for. */
export function checkTimedOut(visit: Visit<Timed>, onTimeout: 'fail' | 'continue'): void {
  assert.equal(visit.step.timing.onTimeout, onTimeout, 'it ended before its wait was met');
  assert.ok(visit.leftAt >= earliestTimeout(visit), 'it timed out early');
  visit.world.count(`${visit.step.kind} timed out, to ${onTimeout}`);
}
