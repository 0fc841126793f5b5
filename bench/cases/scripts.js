import { CAPPED } from '../harness/isolate.js';
import { atMost, figure, row } from '../harness/report.js';
import { cappedHeapRow } from './bursts.js';

const calls = (size) => {
  const counts = [2000, 10_000, 20_000].map(size);
  const [few, some, many] = counts.map((count) => figure(count));
  return {
    probes: Object.fromEntries(counts.map((count) => [`calls-${count}`, ['scripts/calls', { count }]])),
    rows: (small, middle, large) => [
      row(`${many} calls of 1 KB in one script`, large.runMs / 1000, 's'),
      row(`  against ${few}, in time`, large.runMs / small.runMs, 'x', atMost(12)),
      row(
        `  in bytes written, ${figure(large.writtenBytes / 1e6, 'MB')}`,
        large.writtenBytes / small.writtenBytes,
        'x',
        atMost(12),
      ),
      row(`Replaying ${some} calls`, middle.replayMs, 'ms'),
      row(
        `  against first running them, ${figure(middle.runMs, 'ms')}`,
        middle.replayMs / middle.runMs,
        'x',
        atMost(0.1),
      ),
    ],
  };
};

const parked = (size) => ({
  probes: { 'parked-scripts': ['scripts/park', { count: size(100_000) }, CAPPED] },
  rows: ({ halfBytes, fullBytes, peakBytes, wokenPerSecond }) => [
    row(`Heap with ${figure(size(100_000))} parked scripts`, fullBytes / 1e6, 'MB'),
    row('  against half as many', fullBytes / halfBytes, 'x', atMost(1.25)),
    row('  approved, replayed and completed', wokenPerSecond, '/s'),
    cappedHeapRow(peakBytes),
  ],
});

export const scripts = { rounds: 1, cases: { 'script-calls': calls, 'parked-scripts': parked } };
