import type { Tally } from '../../../machines/tally.js';
import { isFinished } from '../../contract/statuses.js';
import {
  type Deadlocks,
  findDeadlocks,
  isParked,
  type ParkedRun,
  type WaitGraph,
} from '../../rules/deadlocks.js';
import { type Dependencies, linkedDependencies } from '../../rules/dependencies.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Wait } from '../../store/wait.js';
import type { WorkingSet } from '../runs/working-set.js';

/** Searches from the suspects. Adds to `settled` each run that it takes to be no way out. */
export function* searchWaits(
  runs: WorkingSet,
  suspects: Iterable<string>,
  settled?: Set<string>,
): Work<Deadlocks> {
  // A script goes on when any of its waits does, so each is a node of its own. No run's id holds a zero byte.
  const calls = new Map<string, ParkedRun>();
  const { store } = runs;

  const parkedScript = (record: RunRecord): ParkedRun => {
    const nodes = store.calls.waitsOf(record).map((call) => {
      const { number, runs: wait } = call;
      const listed = store.waits.ofCall(record, call) as Wait;
      const node = `${record.id}\0${number}`;
      // Its run, not the call, is to be the start of a cycle.
      calls.set(node, {
        ...parkedOn(listed, wait?.tally as Tally, Math.max(record.seenOrder, wait?.seenOrder ?? 0)),
        order: -1,
      });
      return { node, order: listed.order };
    });
    return { short: 1, order: nodes.at(-1)?.order ?? 0, dependencies: nodes.map(({ node }) => node) };
  };

  const graph: WaitGraph = {
    standingOf(id, seenOrder = Infinity) {
      if (calls.has(id)) return 'parked';
      const record = runs.peekSound(id);
      const isOver = record !== undefined && isFinished(record.status) && record.finishOrder <= seenOrder;
      if (!isOver && !(record && isParked(record))) return 'able';
      settled?.add(id);
      return isOver ? 'finished' : 'parked';
    },
    parkedRun(id) {
      const record = calls.has(id) ? undefined : runs.peekSound(id);
      if (record === undefined || !isParked(record)) return calls.get(id);
      return runs.damaged.unlessMet(() =>
        record.kind === 'script'
          ? parkedScript(record)
          : parkedOn(store.waits.declaredOf(record) as Wait, record.context.tally as Tally, record.seenOrder),
      );
    },
  };

  const { cycles, stuck, cost } = yield* findDeadlocks(graph, suspects);
  const onlyRuns = (ids: string[]): string[] => ids.filter((id) => !calls.has(id));
  return { cycles: cycles.map(onlyRuns), stuck: onlyRuns(stuck), cost };
}

function parkedOn(
  listed: Dependencies,
  { needed, succeeded, failed, settles }: Tally,
  seenOrder: number,
): ParkedRun {
  const short = needed - succeeded - (settles ? failed : 0);
  return { short, order: listed.order, dependencies: linkedDependencies(listed), seenOrder };
}
