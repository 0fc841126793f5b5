import { CAPPED } from '../harness/isolate.js';
import { atMost, figure, row } from '../harness/report.js';

export const cappedHeapRow = (bytes) =>
  row(`  peak heap, with ${CAPPED.heapMb} MB of old space`, bytes / 1e6, 'MB');

const phaseRows = (title, { ms, unrelatedMs, stallMs, peakHeapBytes }) => [
  row(title, ms / 1000, 's'),
  row(`  slowest unrelated run, ${figure(unrelatedMs, 'ms')}`, (unrelatedMs / ms) * 100, '%', atMost(1)),
  row('  longest stall of the event loop', stallMs, 'ms'),
  cappedHeapRow(peakHeapBytes),
];

/** `titles` names the phases of a probe of probes/bursts.js. */
const burst = (name, probe, full, titles, options) => (size) => ({
  probes: { [name]: [`bursts/${probe}`, { count: size(full), ...options }, CAPPED] },
  rows: (phases) =>
    Object.entries(titles).flatMap(([phase, title]) =>
      phaseRows(`${figure(size(full))} ${title}`, phases[phase]),
    ),
});

export const bursts = {
  rounds: 1,
  cases: {
    'burst-waiters': burst('burst-waiters', 'waiters', 1_000_000, {
      park: 'runs are dispatched and park on one',
      wake: 'waiters on one run wake',
    }),
    'burst-queued': burst('burst-queued', 'queued', 1_000_000, {
      drain: 'queued runs are reopened and drained',
    }),
    'burst-blocked': burst('burst-blocked', 'blocked', 1_000_000, {
      block: 'parked runs are reopened and blocked',
      unblock: 'blocked runs are unblocked',
    }),
    'burst-children': burst('burst-children', 'children', 200_000, {
      fanOut: 'children are started and waited for',
    }),
    'burst-gathered': burst(
      'burst-gathered',
      'children',
      200_000,
      { fanOut: 'children, with their results gathered in one object' },
      { gathers: true },
    ),
    'burst-large-result': burst(
      'burst-large-result',
      'waiters',
      2000,
      { wake: 'waiters on a 300 KB result wake' },
      { resultBytes: 300_000 },
    ),
  },
};
