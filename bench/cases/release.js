import { FIRST_RELEASE } from '../harness/build.js';
import { atLeast, figure, row } from '../harness/report.js';
import { WORKLOADS } from '../harness/workloads.js';

const besideFirstRelease =
  (name, full, { label = name, note = '', target = atLeast(1), ...options } = {}) =>
  (size) => {
    const { title, figure: key, unit, isHigherBetter } = WORKLOADS[name];
    const on = (engine, commit) => [
      `workloads/${name}`,
      { engine, count: size(full), ...options },
      { commit },
    ];
    return {
      probes: {
        [`${label}-current`]: on('waitstate'),
        [`${label}-first`]: on('waitstate-first', FIRST_RELEASE),
      },
      rows: (current, first) => [
        row(`${name}: ${title}${note}`, current[key], unit),
        row(
          `  speed against the first release's ${figure(first[key], unit)}`,
          isHigherBetter ? current[key] / first[key] : first[key] / current[key],
          'x',
          target,
        ),
        ...(current.p99Ms
          ? [row(`  p99, beside its ${figure(first.p99Ms, 'ms')}`, current.p99Ms, 'ms')]
          : []),
      ],
    };
  };

function parkAndWake(size) {
  const count = size(100_000);
  const on = (isAlone, commit) => ['bursts/waiters', { count, isAlone }, { commit }];
  const each = ({ park, wake }, key) => ((park[key] + wake[key]) * 1000) / count;
  const most = ({ park, wake }, key) => Math.max(park[key], wake[key]);
  return {
    probes: {
      'G-current': on(true),
      'G-first': on(true, FIRST_RELEASE),
      'G-busy-current': on(false),
      'G-busy-first': on(false, FIRST_RELEASE),
    },
    rows: (current, first, busy, busyFirst) => [
      ...Object.entries({ ms: 'time', cpuMs: 'CPU time' }).flatMap(([key, what]) => [
        row(`G: ${figure(count)} runs park on one and wake, ${what} for each`, each(current, key), 'us'),
        row(
          `  speed against the first release's ${figure(each(first, key), 'us')}`,
          each(first, key) / each(current, key),
          'x',
          atLeast(1.7, 3),
        ),
      ]),
      row(
        `  slowest unrelated run, beside its ${figure(most(busyFirst, 'unrelatedMs'), 'ms')}`,
        most(busy, 'unrelatedMs'),
        'ms',
      ),
      row(
        `  peak heap, beside its ${figure(most(busyFirst, 'peakHeapBytes') / 1e6, 'MB')}`,
        most(busy, 'peakHeapBytes') / 1e6,
        'MB',
      ),
    ],
  };
}

export const release = {
  rounds: 5,
  cases: {
    'release-A': besideFirstRelease('A', 20_000, { target: atLeast(1.25) }),
    'release-A-large': besideFirstRelease('A', 1000, {
      label: 'A-large',
      note: ', with 100 KB of state',
      stateBytes: 100_000,
      target: atLeast(2, 5),
    }),
    'release-B': besideFirstRelease('B', 1000),
    'release-C': besideFirstRelease('C', 200),
    'release-D': besideFirstRelease('D', 1000),
    'release-E': besideFirstRelease('E', 5000),
    'release-G': parkAndWake,
  },
};
