import { atLeast } from './report.js';

/** `figure` is the one that engines are compared by, and `target` is against the fastest peer. With a `count`, all do as much. */
export const WORKLOADS = {
  A: {
    title: 'Many three-step workflows',
    figure: 'perSecond',
    unit: 'runs/s',
    isHigherBetter: true,
    target: atLeast(3.5, 6),
  },
  B: {
    title: 'A parent waits for its children',
    figure: 'seconds',
    unit: 's',
    target: atLeast(5, 8),
    count: 1000,
  },
  C: { title: 'From a dependency to its waiter, p50', figure: 'p50Ms', unit: 'ms', target: atLeast(1.2, 2) },
  D: { title: 'One three-step workflow, p50', figure: 'p50Ms', unit: 'ms', target: atLeast(1, 2) },
  E: {
    title: 'A graph of runs that wait for each other',
    figure: 'perSecond',
    unit: 'runs/s',
    isHigherBetter: true,
    target: atLeast(2.5, 5),
    count: 5000,
  },
  F: {
    title: 'Agents that make durable calls',
    figure: 'perSecond',
    unit: 'calls/s',
    isHigherBetter: true,
    target: atLeast(2.5, 5),
    count: 200,
  },
};
