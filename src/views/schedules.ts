import type { ScheduleSummary } from '../contract/schedules.js';
import type { Store } from '../store/store.js';

export function schedulesOf(store: Store): ScheduleSummary[] {
  return [...store.schedules.all()]
    .filter(([, { isDeclared }]) => isDeclared)
    .map(([name, { workflow, nextAt, last, skipped, isPaused }]) => ({
      name,
      workflow,
      nextAt: isPaused || nextAt === Infinity ? undefined : new Date(nextAt),
      lastAt: last && new Date(last.at),
      lastId: last?.id,
      skipped,
      isPaused,
    }));
}
