import { CAPPED } from '../harness/isolate.js';
import { atMost, figure, row } from '../harness/report.js';
import { cappedHeapRow } from './bursts.js';

const RUNS = 1_000_000;

export const openRows = (title, { openMs, emptyOpenMs }, target) => [
  row(title, openMs, 'ms'),
  row(`  against an empty store's ${figure(emptyOpenMs, 'ms')}`, openMs / emptyOpenMs, 'x', target),
];

export const opening = {
  rounds: 1,
  cases: {
    'open-backlog': (size) => ({
      probes: { 'open-backlog': ['opening/backlog', { count: size(RUNS) }] },
      rows: (opens) =>
        openRows(`Open to first dispatch, with ${figure(size(RUNS))} queued`, opens, atMost(2)),
    }),
    upgrade: (size) => ({
      probes: { upgrade: ['opening/upgrade', { count: size(RUNS) }, CAPPED] },
      rows: ({ ms, peakHeapBytes }) => [
        row(`Open the last release's store of ${figure(size(RUNS))} runs`, ms / 1000, 's'),
        cappedHeapRow(peakHeapBytes),
      ],
    }),
  },
};
