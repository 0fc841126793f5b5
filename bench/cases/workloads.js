import { atLeast, atMost, row } from '../harness/report.js';

const a = (engine, count, options) => ['workloads/A', { engine, count, ...options }];

function againstXState(name, title, { count = 20_000, target, ...options }) {
  return (size) => ({
    probes: {
      [name]: a('waitstate', size(count), options),
      xstate: a('xstate', size(20_000)),
      'xstate-flat': a('xstate-flat', size(20_000)),
    },
    rows: ({ perSecond, peakHeapBytes, peakResidentBytes }, same, flat) => [
      row(title, perSecond, 'runs/s'),
      row('  against XState, same machine', (perSecond / same.perSecond) * 100, '%', target),
      row('  against XState, flat machine', (perSecond / flat.perSecond) * 100, '%', target),
      row('  peak heap', peakHeapBytes / 1e6, 'MB'),
      row('  peak resident, with the mapped store', peakResidentBytes / 1e6, 'MB'),
    ],
  });
}

const bare = (engine, title) => (size) => ({
  probes: { [engine]: a(engine, size(20_000)) },
  rows: ({ perSecond }) => [row(title, perSecond, 'runs/s')],
});

export const throughput = {
  rounds: 3,
  cases: {
    xstate: bare('xstate', "Bare XState, the workflow's own machine"),
    'xstate-flat': bare('xstate-flat', 'Bare XState, a flat machine of four states'),
    A: againstXState('A', 'A: three-step runs, as shipped', { target: atLeast(45, 60) }),
    'A-periodic': againstXState('A-periodic', "A with durability: 'periodic'", { durability: 'periodic' }),
    'A-deadline': againstXState('A-deadline', 'A with a deadline', { deadline: '1h' }),
    'A-slow-disk': againstXState('A-slow-disk', 'A with 5 ms added to each commit', { commitDelayMs: 5 }),
    'A-large-state': againstXState('A-large-state', 'A with 100 KB of input in its state', {
      count: 2000,
      stateBytes: 100_000,
    }),
    'back-pressure': (size) => ({
      probes: {
        'A-slow-disk': a('waitstate', size(20_000), { commitDelayMs: 5 }),
        'A-slow-disk-long': a('waitstate', size(60_000), { commitDelayMs: 5 }),
      },
      rows: (short, long) => [
        row(
          'Peak heap on the slow disk, 3 times the runs',
          long.peakHeapBytes / short.peakHeapBytes,
          'x',
          atMost(1.5),
        ),
      ],
    }),
  },
};
