import { atMost, figure, row } from '../harness/report.js';
import { openRows } from './opening.js';

const parkedRuns = (name, kind, what, full) => (size) => ({
  probes: { [name]: ['parked/park', { kind, count: size(full) }] },
  rows: ({ bytesPerRun, idlePercent, ...opens }) => [
    row(`${figure(size(full))} ${what}: heap for each`, bytesPerRun, 'B', atMost(600, 100)),
    row('  idle CPU, of one core', idlePercent, '%', atMost(1, 0)),
    ...openRows('  open to first dispatch', opens, atMost(5, 2)),
  ],
});

const reads = (name, full) => (size) => ({
  probes: { [name]: ['finished/reads', { few: size(1000), many: size(full) }] },
  rows: ({ few, many }) =>
    Object.keys(few).flatMap((call) => [
      row(`${call}, with ${figure(size(full))} finished runs`, many[call], 'ms'),
      row(
        `  against ${figure(few[call], 'ms')} with ${figure(size(1000))}`,
        many[call] / few[call],
        'x',
        atMost(2),
      ),
    ]),
});

const retention = (name, full) => (size) => ({
  probes: { [name]: ['finished/retention', { count: size(full) }] },
  rows: ({ samples }) => [
    ...samples.map((one) => row(`Retention: heap after ${figure(one.runs)} runs`, one.heapBytes / 1e6, 'MB')),
    ...samples.map((one) => row(`Retention: file after ${figure(one.runs)} runs`, one.fileBytes / 1e6, 'MB')),
    ...['heap', 'file'].map((what) => {
      const [middle, last] = [samples[samples.length >> 1], samples.at(-1)];
      const growth = last[`${what}Bytes`] / middle[`${what}Bytes`];
      return row(`Retention: ${what} at the end, against the middle`, growth, 'x', atMost(1.25));
    }),
  ],
});

export const parked = {
  rounds: 1,
  cases: {
    waiting: parkedRuns('waiting', 'waiting', 'parked at a wait', 100_000),
    timers: parkedRuns('timers', 'sleeping', 'pending timers', 100_000),
    reads: reads('reads', 100_000),
    retention: retention('retention', 500_000),
  },
};

export const million = {
  rounds: 1,
  cases: {
    'million-waiting': parkedRuns('million-waiting', 'waiting', 'parked at a wait', 1_000_000),
    'million-reads': reads('million-reads', 1_000_000),
    'million-retention': retention('million-retention', 1_000_000),
  },
};
