import { atMost, figure, row } from '../harness/report.js';

const latency = (size) => {
  const at = (options) => ['connect/latency', { count: size(200), ...options }];
  return {
    probes: {
      'connect-quick': at({}),
      'connect-slow': at({ stepMs: 50 }),
      'connect-periodic': at({ durability: 'periodic' }),
    },
    rows: (quick, slow, periodic) =>
      [
        ['dispatch and result from another process', quick],
        ['  beyond a step of 50 ms', slow],
        ["  with durability: 'periodic'", periodic],
      ].flatMap(([label, { medianMs, p99Ms }]) => [
        row(label, medianMs, 'ms', atMost(10)),
        row('    99th percentile', p99Ms, 'ms'),
      ]),
  };
};

const pending = (size) => {
  const count = size(10_000);
  const at = (options) => ['connect/pending', { count, runs: size(500), ...options }];
  return {
    probes: {
      'pending-one': at({ count: 1 }),
      'pending-many': at({}),
      'pending-snapshots': at({ snapshotInterval: 0 }),
    },
    rows: (one, many, snapshots) => [
      row(`CPU for each unrelated run, with ${figure(count)} results and streams pending`, many.cpuMs, 'ms'),
      row(`  against ${figure(one.cpuMs, 'ms')} with one of each`, many.cpuMs / one.cpuMs, 'x', atMost(3)),
      row('  with a snapshot at every commit', snapshots.cpuMs, 'ms'),
    ],
  };
};

const following = (size) => ({
  probes: { following: ['connect/pending', { count: 1, runs: size(20_000), callers: 1000 }] },
  rows: ({ cpuMs, ownerCpuMs }) => [
    row("A waiting connection's CPU, against that of a busy owner", (cpuMs / ownerCpuMs) * 100, '%'),
  ],
});

export const connect = {
  rounds: 3,
  cases: { 'connect-latency': latency, 'connect-pending': pending, 'connect-following': following },
};
