import type { Setup } from '../../host.js';
import { Random } from '../../random.js';
import { generateSetup, type Route } from '../operator.js';

export const PERIOD_MS = 1000;
/** The first engine opens here, so there is a past to backfill. */
export const START = 100_500;

export interface ScheduleSpec {
  readonly name: string;
  readonly isCron: boolean;
  readonly overlap: 'skip' | 'queue' | 'allow';
  readonly catchUp: 'none' | 'latest' | 'all';
}

export type Action = { readonly at: number; readonly schedule: string; readonly route: Route } & (
  | { readonly type: 'pause'; readonly duration: number }
  | { readonly type: 'backfill'; readonly from: number; readonly to: number }
  | { readonly type: 'restart' | 'prune' }
);

export interface ScheduleScenario extends Setup {
  readonly schedules: readonly ScheduleSpec[];
  readonly actions: readonly Action[];
  /** From here on runs are quick and engines come back at once, so that every queue empties. */
  readonly calmAt: number;
}

export function generateSchedules(seed: number): ScheduleScenario {
  const random = new Random(`schedules ${seed}`);
  const schedules = random.list(
    1,
    2,
    (index): ScheduleSpec => ({
      name: `s${index}`,
      isCron: random.chance(0.15),
      overlap: random.pick(['skip', 'queue', 'allow']),
      catchUp: random.pick(['none', 'latest', 'all']),
    }),
  );
  const seconds = random.int(3, 7);
  const action = (): Action => {
    // Often around a tick, where the races are.
    const second = Math.ceil(START / PERIOD_MS) + random.int(0, seconds - 1);
    const at = second * PERIOD_MS + random.pick([-3, 0, 2, random.int(0, PERIOD_MS)]);
    const common = { at, schedule: random.pick(schedules).name, route: random.pick(['direct', 'inbox']) };
    const type = random.pick(['pause', 'backfill', 'backfill', 'restart', 'prune']);
    if (type === 'pause') return { ...common, type, duration: random.pick([5, 1000, 2500]) };
    if (type !== 'backfill') return { ...common, type };
    const to = (second + random.int(-6, 1)) * PERIOD_MS;
    // A long one is listed in several pieces.
    return { ...common, type, from: to - (random.chance(0.02) ? 70 : random.int(1, 5)) * PERIOD_MS, to };
  };
  const actions = random.list(1, 5, action);
  return {
    ...generateSetup(seed, random),
    schedules,
    // One pause of each, so that it is clear which call came last.
    actions: actions.filter(
      (one) =>
        one.type !== 'pause' ||
        one === actions.find(({ type, schedule }) => type === 'pause' && schedule === one.schedule),
    ),
    calmAt: START + (seconds + 1) * PERIOD_MS,
  };
}
