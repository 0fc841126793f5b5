import { CAPPED } from '../harness/isolate.js';
import { atMost, figure, row } from '../harness/report.js';
import { cappedHeapRow } from './bursts.js';

const dependents = (size) => {
  const [few, many] = [size(10_000), size(100_000)];
  return {
    probes: Object.fromEntries(
      [few, many].map((count) => [`dependents-${count}`, ['reruns/withDependents', { count }, CAPPED]]),
    ),
    rows: (small, large) => [
      row(`A rerun with ${figure(many)} dependents, until all have completed`, large.ms / 1000, 's'),
      row(`  against ${figure(few)}`, large.ms / small.ms, 'x', atMost(12)),
      cappedHeapRow(large.peakHeapBytes),
    ],
  };
};

/** The last commit that kept no history, no remembered waits and no indexes for finding. */
const BEFORE_HISTORY = 'eb16754';

const history = (size) => {
  const at = (commit) => ['workloads/A', { engine: 'waitstate', count: size(20_000) }, { commit }];
  return {
    probes: { 'A-with-history': at(), 'A-before-history': at(BEFORE_HISTORY) },
    rows: (now, before) => [
      row(
        'What history, remembered waits and indexes cost A',
        (before.perSecond / now.perSecond - 1) * 100,
        '%',
        atMost(10),
      ),
      row('  in CPU time', (now.cpuMsPerRun / before.cpuMsPerRun - 1) * 100, '%'),
    ],
  };
};

export const reruns = { rounds: 1, cases: { dependents } };
export const bookkeeping = { rounds: 5, cases: { history } };
