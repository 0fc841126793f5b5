import { expect } from 'vitest';
import { type Client, type ListOptions, NonRetryableError, workflow } from 'waitstate';
import { auditStore } from '../../src/store/audit.js';
import type { Simulation } from '../support/simulation.js';

export const done = workflow('done').step('work', () => {});
export const held = workflow('held').waitForSignal('go');
export const follower = workflow('follower').waitForWorkflows('on', { ifMissing: 'wait' });
export const planner = workflow('planner').startWorkflows('items', held, { resultKey: 'ids' });

/** Fails until `world.isMended`, and notes each attempt. */
export function flaky(options = {}) {
  const world = { isMended: false, attempts: [] };
  const work = (_, { id }) => {
    world.attempts.push(id);
    if (!world.isMended) throw new NonRetryableError('Not yet');
  };
  const mend = () => Object.assign(world, { isMended: true, attempts: [] });
  return { world, mend, flow: workflow('flaky').step('work', work, options) };
}

/** Of every page. */
export async function idsOf(client: Client, options: ListOptions = {}): Promise<string[]> {
  const ids = [];
  let cursor: string;
  do {
    const page = await client.list({ ...options, cursor });
    ids.push(...page.runs.map(({ id }) => id));
    cursor = page.cursor;
  } while (cursor);
  return ids;
}

export function expectSound(sim: Simulation): void {
  expect([...auditStore(sim.disk.open())]).toEqual([]);
}

/** Kills the engine at that commit from now, if `act` leads to so many. */
export async function crashAt(sim: Simulation, commit: number, act: () => unknown): Promise<boolean> {
  let commits = 0;
  sim.onCommit = () => ++commits === commit && sim.crash();
  void act();
  await sim.idle();
  sim.onCommit = () => {};
  expectSound(sim);
  return commits >= commit;
}

/** The whole result of a bulk call. */
export function tally(matched: number, changed: number, rest = {}) {
  return { matched, changed, alsoChanged: 0, skipped: matched - changed, refusals: [], ...rest };
}
