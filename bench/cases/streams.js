import { atMost, figure, row } from '../harness/report.js';

const CHUNKS = 1000;

const streaming = (size) => ({
  probes: { streaming: ['streams/follow', { runs: size(1000), chunks: CHUNKS }] },
  rows: ({ heaps, chunksPerSecond }) => [
    row(
      `${figure(size(1000))} runs streaming to ${figure(size(1000))} readers hold a flat heap: last against first`,
      heaps.at(-1).bytes / heaps[0].bytes,
      'x',
      atMost(1.25),
    ),
    ...heaps.map(({ read, bytes }) => row(`  heap after ${figure(read)} chunks`, bytes / 1e6, 'MB')),
    row('  chunks saved and read', chunksPerSecond, '/s'),
  ],
});

export const streams = { rounds: 1, cases: { streaming } };
