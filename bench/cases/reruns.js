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

export const reruns = { rounds: 1, cases: { dependents } };
