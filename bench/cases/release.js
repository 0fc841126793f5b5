import { FIRST_RELEASE } from '../harness/build.js';
import { atLeast, figure, row } from '../harness/report.js';
import { WORKLOADS } from '../harness/workloads.js';

const besideFirstRelease = (name, full) => (size) => {
  const { title, figure: key, unit, isHigherBetter } = WORKLOADS[name];
  const on = (engine, commit) => [`workloads/${name}`, { engine, count: size(full) }, { commit }];
  return {
    probes: {
      [`${name}-current`]: on('waitstate'),
      [`${name}-first`]: on('waitstate-first', FIRST_RELEASE),
    },
    rows: (current, first) => [
      row(`${name}: ${title}`, current[key], unit),
      row(
        `  speed against the first release's ${figure(first[key], unit)}`,
        isHigherBetter ? current[key] / first[key] : first[key] / current[key],
        'x',
        atLeast(1),
      ),
      ...(current.p99Ms ? [row(`  p99, beside its ${figure(first.p99Ms, 'ms')}`, current.p99Ms, 'ms')] : []),
    ],
  };
};

export const release = {
  rounds: 5,
  cases: {
    'release-A': besideFirstRelease('A', 20_000),
    'release-B': besideFirstRelease('B', 1000),
    'release-C': besideFirstRelease('C', 200),
    'release-D': besideFirstRelease('D', 1000),
  },
};
