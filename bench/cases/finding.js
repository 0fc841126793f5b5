import { CAPPED } from '../harness/isolate.js';
import { atMost, figure, row } from '../harness/report.js';

const FEW = 1000;

const pages = (size) => ({
  probes: { pages: ['finding/pages', { few: FEW, many: Math.max(FEW, size(1_000_000)) }, CAPPED] },
  rows: ({ few, many }) =>
    Object.keys(few).flatMap((name) => [
      row(`A page by ${name}, among ${figure(FEW)} runs`, few[name], 'ms'),
      row(`  among ${figure(Math.max(FEW, size(1_000_000)))}`, many[name], 'ms'),
      row('  time ratio', many[name] / few[name], 'x', atMost(2)),
    ]),
});

function retryMany(size) {
  const few = size(10_000);
  const at = (count) => ['finding/retryMany', { count, warmUp: Math.ceil(few / 5) }, CAPPED];
  return {
    probes: { 'retry-many-small': at(few), 'retry-many-large': at(few * 10) },
    rows: (small, large) => [
      row(`A retryMany under a ${CAPPED.heapMb} MB heap, of ${figure(few)} runs`, small.ms / 1000, 's'),
      row(`  of ${figure(few * 10)}`, large.ms / 1000, 's'),
      row('  time ratio', large.ms / small.ms, 'x', atMost(15)),
    ],
  };
}

export const finding = { rounds: 1, cases: { pages, 'retry-many': retryMany } };
