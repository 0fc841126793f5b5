import { atMost, figure, row } from '../harness/report.js';

/** Runs a probe of probes/scale.js at two sizes. */
function tenfold(name, title, probe, { extraRows = () => [], ...options } = {}) {
  return (size) => {
    const few = size(10_000);
    const at = (count) => [`scale/${probe}`, { count, warmUp: Math.ceil(few / 5), ...options }];
    return {
      probes: { [`${name}-small`]: at(few), [`${name}-large`]: at(few * 10) },
      rows: (small, large) => [
        row(`${title}, N = ${figure(few)}`, small.ms / 1000, 's'),
        row(`  N = ${figure(few * 10)}`, large.ms / 1000, 's'),
        row('  time ratio', large.ms / small.ms, 'x', atMost(15)),
        ...extraRows(small, large, few),
      ],
    };
  };
}

// The detector's fixed delay flatters the time ratio, but not this one.
const cpuRatio = (small, large) => [row('  CPU time ratio', large.cpuMs / small.cpuMs, 'x', atMost(15))];

const perPass = (small, large, few) => [
  row(`  a pass, of ${figure(few)}`, small.ms / few, 'ms'),
  row(`  a pass, of ${figure(few * 10)}`, large.ms / few / 10, 'ms'),
  row(`  stored after ${figure(few)}`, small.storedBytes, 'B'),
  row(`  stored after ${figure(few * 10)}`, large.storedBytes, 'B'),
];

export const scale = {
  rounds: 1,
  cases: {
    children: tenfold('children', 'A wait on N children', 'children'),
    'for-each': tenfold('for-each', 'A forEach of N items', 'forEach'),
    waiters: tenfold('waiters', 'N waiters on one run', 'waiters'),
    chain: tenfold('chain', 'A chain N deep, completing', 'chain'),
    'chain-failing': tenfold('chain-failing', 'A chain N deep, failing', 'chain', { shouldFail: true }),
    'deadlock-forward': tenfold(
      'deadlock-forward',
      'A chain closed into a ring, dependencies first',
      'ring',
      {
        extraRows: cpuRatio,
      },
    ),
    'deadlock-backward': tenfold('deadlock-backward', 'A chain closed into a ring, waiters first', 'ring', {
      waitersFirst: true,
      extraRows: cpuRatio,
    }),
    loop: tenfold('loop', 'A loop of N passes', 'loop', { extraRows: perPass }),
  },
};
