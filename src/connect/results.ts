import { WaitstateError } from '../contract/errors.js';
import { isFinished } from '../contract/statuses.js';
import { aborted, timedOut, unknownRun } from '../rules/refusals.js';
import type { State } from '../state/state.js';
import { runTopic } from '../store/topics.js';
import { resultOf } from '../views/result.js';
import type { RunSource } from '../views/source.js';
import { ANY_CHANGE } from './changes.js';
import { mayBeExpected, type Revivals } from './queued.js';
import type { Watch, Watches } from './watches.js';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function watchResult(
  watches: Watches,
  id: string,
  { timeout, signal }: { timeout?: number; signal?: AbortSignal },
): Promise<State> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw aborted(id, signal.reason);
    const calledAt = performance.now();
    let timer: NodeJS.Timeout | undefined;
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      watches.delete(watch);
    };
    const abort = (): void => watch.reject(aborted(id, signal?.reason));
    const watch: Watch = {
      look(source, revivals) {
        const outcome = outcomeOf(id, source, revivals);
        if (typeof outcome !== 'number') {
          end();
          return void resolve(outcome);
        }
        if (timeout === undefined) return [outcome];
        const leftMs = calledAt + timeout - performance.now();
        if (leftMs <= 0) throw timedOut(id, timeout);
        clearTimeout(timer);
        timer = setTimeout(() => watches.lookAgain(watch), Math.min(leftMs, LONGEST_TIMER_MS));
        return [outcome];
      },
      reject(error) {
        end();
        reject(error);
      },
    };
    signal?.addEventListener('abort', abort);
    watches.add(watch);
  });
}

/** The run's result, or the topic to wait on. Throws its error. */
function outcomeOf(id: string, source: RunSource, revivals: Revivals): State | number {
  const run = source.store.runs.get(id);
  if (run && !isFinished(run.status)) return runTopic(id);
  if (revivals.isUnderWay(id) || revivals.isQueued(id, run)) return ANY_CHANGE;
  if (run === undefined && mayBeExpected(source.store, id)) return ANY_CHANGE;
  const result = run ? resultOf(source, run) : unknownRun(id);
  if (result instanceof WaitstateError) throw result;
  return result;
}
