import { isFinished } from '../contract/statuses.js';
import type { Store } from '../store/store.js';
import { feedTopic, runTopic } from '../store/topics.js';
import { statusRanges } from '../views/list.js';
import { ANY_COMMIT, type StreamPage, type StreamView } from '../views/stream.js';
import { ANY_CHANGE } from './changes.js';
import type { Watch, Watches } from './watches.js';

/** Calls back with the view's next page. Gives a function that cancels. */
export function watchStream(
  watches: Watches,
  view: StreamView,
  resolve: (page: StreamPage) => void,
  reject: Watch['reject'],
): () => void {
  const { id } = view.query;
  const watch: Watch = {
    look({ store, decoder }, revivals) {
      const run = store.runs.get(id);
      // A queued command may be about to start the run, or to retry it.
      if (revivals.isQueued(id, run)) return [ANY_CHANGE];
      const page = view.next(store, decoder);
      if (page.awaits === undefined) return void resolve(page);
      if (page.awaits.includes(ANY_COMMIT)) return [ANY_CHANGE];
      const others = page.awaits.filter((sequence) => sequence !== run?.sequence);
      const ids = [id, ...others.flatMap((sequence) => unfinishedAt(store, sequence))];
      return [...ids.map(runTopic), ...(view.query.descendants ? page.awaits.map(feedTopic) : [])];
    },
    reject,
  };
  watches.add(watch);
  return () => watches.delete(watch);
}

/** The id of the run with this sequence number, unless it has finished. */
function unfinishedAt(store: Store, sequence: number): string[] {
  return statusRanges(store, ({ status }) => !isFinished(status))
    .flatMap((range) => store.runs.statuses.oldestIn(range, sequence - 1, 1))
    .flatMap((run) => (run.sequence === sequence ? run.id : []));
}
