import { LAST_RELEASE } from '../harness/build.js';
import { atLeast, figure, row } from '../harness/report.js';
import { WORKLOADS } from '../harness/workloads.js';

const besideLastRelease =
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
        [`${label}-last`]: on('waitstate-last', LAST_RELEASE),
      },
      rows: (current, last) => [
        row(`${name}: ${title}${note}`, current[key], unit),
        row(
          `  speed against the last release's ${figure(last[key], unit)}`,
          isHigherBetter ? current[key] / last[key] : last[key] / current[key],
          'x',
          target,
        ),
        ...(current.p99Ms ? [row(`  p99, beside its ${figure(last.p99Ms, 'ms')}`, current.p99Ms, 'ms')] : []),
      ],
    };
  };

function parkAndWake(size) {
  const count = size(50_000);
  const on = (isAlone, commit) => ['bursts/waiters', { count, isAlone }, { commit }];
  const each = ({ park, wake }, key) => ((park[key] + wake[key]) * 1000) / count;
  const most = ({ park, wake }, key) => Math.max(park[key], wake[key]);
  return {
    probes: {
      'G-current': on(true),
      'G-last': on(true, LAST_RELEASE),
      'G-busy-current': on(false),
      'G-busy-last': on(false, LAST_RELEASE),
    },
    rows: (current, last, busy, busyLast) => [
      ...Object.entries({ ms: 'time', cpuMs: 'CPU time' }).flatMap(([key, what]) => [
        row(`G: ${figure(count)} runs park on one and wake, ${what} for each`, each(current, key), 'us'),
        row(
          `  speed against the last release's ${figure(each(last, key), 'us')}`,
          each(last, key) / each(current, key),
          'x',
          atLeast(2),
        ),
      ]),
      row(
        `  slowest unrelated run, beside its ${figure(most(busyLast, 'unrelatedMs'), 'ms')}`,
        most(busy, 'unrelatedMs'),
        'ms',
      ),
      row(
        `  peak heap, beside its ${figure(most(busyLast, 'peakHeapBytes') / 1e6, 'MB')}`,
        most(busy, 'peakHeapBytes') / 1e6,
        'MB',
      ),
    ],
  };
}

const shape = (probe, title, full, unit, least) => (size) => {
  const on = (commit) => [`shapes/${probe}`, { count: size(full) }, { commit }];
  return {
    probes: { [`${probe}-current`]: on(), [`${probe}-last`]: on(LAST_RELEASE) },
    rows: (current, last) => [
      row(title, current.perSecond, unit),
      row(
        `  speed against the last release's ${figure(last.perSecond, unit)}`,
        current.perSecond / last.perSecond,
        'x',
        atLeast(least),
      ),
      row(`  written, beside its ${figure(last.bytes / 1e6, 'MB')}`, current.bytes / 1e6, 'MB'),
    ],
  };
};

/** Work on runs that are only on disk, and that it touches once. */
const cold = (probe, titles) => (size) => {
  const count = size(60_000);
  const on = (commit) => [`bursts/${probe}`, { count }, { commit }];
  return {
    probes: { [`${probe}-current`]: on(), [`${probe}-last`]: on(LAST_RELEASE) },
    rows: (current, last) =>
      Object.entries(titles).flatMap(([phase, title]) => [
        row(`${figure(count)} ${title}`, current[phase].ms / 1000, 's'),
        row(
          `  speed against the last release's ${figure(last[phase].ms / 1000, 's')}`,
          last[phase].ms / current[phase].ms,
          'x',
          atLeast(1),
        ),
        row(`  longest stall, beside its ${figure(last[phase].stallMs, 'ms')}`, current[phase].stallMs, 'ms'),
      ]),
  };
};

export const release = {
  rounds: 3,
  cases: {
    'release-A': besideLastRelease('A', 20_000),
    'release-B': besideLastRelease('B', 1000),
    'release-C': besideLastRelease('C', 200),
    'release-D': besideLastRelease('D', 1000),
    'release-G': parkAndWake,
    'release-options': shape('options', 'A with a deadline, timeouts, tags and 40 keys', 3000, 'runs/s', 3),
    'release-waits': shape('waits', 'A graph whose waits have timeouts', 3000, 'runs/s', 2),
    'release-waits-on-disk': shape('waitsOnDisk', 'The same, 15 times the working set', 3000, 'runs/s', 2),
    'release-crowd': shape('crowd', 'G, in an engine that has been at work', 50_000, 'runs/s', 2),
    'release-pairs': shape(
      'pairs',
      'Runs that each wait for one that waits for a signal',
      30_000,
      'pairs/s',
      2,
    ),
    'release-quorums': shape('quorums', 'Waits for three of five children', 1500, 'runs/s', 2),
    'release-children-in-turn': shape('childrenInTurn', 'Runs of two children in turn', 3000, 'runs/s', 2),
    'release-fan-in': shape('fanIn', 'Waits for 40 runs that were just dispatched', 300, 'waits/s', 2),
    'release-signals': shape('signals', 'Runs that each take two signals', 3000, 'runs/s', 2),
    'release-scripts': shape('scripts', 'Scripts of ten steps and a delay', 600, 'runs/s', 2),
    'release-conversations': shape('conversations', 'Scripts that answer four signals', 2000, 'runs/s', 2),
    'release-queued-scripts': shape('queuedScripts', 'Scripts of 50 queued calls', 150, 'runs/s', 2),
    'release-script-children': shape('scriptChildren', 'Scripts that run nine children', 500, 'runs/s', 2),
    'release-pruning': shape('pruning', 'Pruning 50 long scripts that ran together', 30_000, 'calls/s', 1),
    'release-pruning-many': shape('pruningMany', 'The same, of 1,000 shorter ones', 50_000, 'calls/s', 1),
    'release-items': shape('items', 'The items of one forEach', 20_000, 'items/s', 1.3),
    'release-timers': shape('timers', 'Runs with two delays', 4000, 'runs/s', 1.3),
    'release-streams': shape('streams', 'Chunks of one stream, written and read', 30_000, 'chunks/s', 1.3),
    'release-large-states': shape('largeStates', 'Three steps on 100 KB of state', 400, 'runs/s', 1.3),
    'release-growing-list': shape('growingList', 'Steps that each add 10 KB to a list', 100, 'steps/s', 1.3),
    'release-one-at-a-time': shape('oneAtATime', 'Empty jobs at a concurrency of 1', 1000, 'runs/s', 1),
    'release-backlog': cold('queued', { drain: 'queued runs are reopened and drained' }),
    'release-deploy': cold('blocked', {
      block: 'parked runs are reopened and blocked',
      unblock: 'are unblocked',
    }),
  },
};
