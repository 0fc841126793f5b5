// What format 2 keeps about several runs at once: reruns, schedules, and wide calls that a crash has cut short.
import type { Engine } from 'waitstate';
import { START } from '../support/manual-clock.js';
import { reach } from './runs.js';

const DAY = 86_400_000;
const idsOf = (label: string, count: number) => Array.from({ length: count }, (_, n) => `${label}-${n}`);
export const TAGGED = idsOf('gate/tagged', 60);
export const BATCH = idsOf('step/batch', 100);
export const PAST_DAYS = { from: new Date(START - 3 * DAY), to: new Date(START - DAY) };

export const schedulesOf = (workflow) => ({
  daily: { workflow, every: '1d', input: () => ({ how: 'hang' }) },
});

export async function writeGraphs(engine: Engine): Promise<void> {
  await engine.dispatch('long', {}, { id: 'long/completed' });
  await engine.signal('long/completed', 'go', 'old data');
  await engine.result('long/completed');
  await engine.fork('long/completed', { from: 'write 30', id: 'long/forked' });
  await engine.result('long/forked');

  await engine.dispatch('step', {}, { id: 'step/rerun' });
  await engine.dispatch('race', { ids: ['step/rerun', 'step/running'] }, { id: 'race/dependent' });
  await reach(engine, 'race/dependent', 'completed');
  await engine.rerun('step/rerun', { from: 'work', patch: { how: 'hang' }, dependents: true });

  for (const id of TAGGED) await engine.dispatch('gate', {}, { id, tags: { customer: 'c-17' } });
  await engine.backfill('daily', PAST_DAYS);
}

export function beginWideCalls(engine: Engine): void {
  void engine.cancelMany({ tags: { customer: 'c-17' } });
  void engine.dispatchMany(BATCH.map((id) => ({ workflow: 'step', id })));
}
