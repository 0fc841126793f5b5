import { needAt } from '../../machines/position.js';
import type { Work } from '../rules/work.js';
import { Attempt } from './attempt.js';
import { cancelRun } from './commands/cancel.js';
import { createBrood } from './create.js';
import type { Host } from './host.js';
import type { Reach } from './reach.js';
import type { Run } from './run.js';

const NONE: readonly never[] = [];

/** Handlers run in this process, and every run is in this store. */
export function localReach(host: Host): Reach {
  return {
    beginAttempt(run, call) {
      const tapped = host.taps.reduce((inner, tap) => tap.wrap?.(run, inner) ?? inner, call);
      return new Attempt(host, run, tapped).begin();
    },
    underWay: () => NONE,
    startRuns: (brood) => createBrood(host, brood),
    fetch: (_waiter, read) => read(),
    *cancelRuns(ids, { unlessAwaited }) {
      const queue: string[] = [];
      for (const id of ids) if (!unlessAwaited || !(yield* isAwaited(host, id))) queue.push(id);
      for (const id of queue) queue.push(...(yield* cancelRun(host, host.runs.load(id) as Run)));
    },
  };
}

function* isAwaited({ store, runs }: Host, id: string): Work<boolean> {
  for (const waiter of store.waiters.holdersOf(id)) {
    if (needAt(runs.require(waiter)) === 'awaitDependencies') return true;
    yield;
  }
  return false;
}
