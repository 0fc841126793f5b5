import { enterSandbox } from '../test/restate/harness/index.js';
import { readArguments } from './harness/arguments.js';
import { build } from './harness/build.js';
import { isolate } from './harness/isolate.js';
import { medians } from './harness/measure.js';
import { atLeast, describeRun, figure, finish, printRows, printTable, row } from './harness/report.js';
import { interleave } from './harness/rounds.js';
import { versionAt } from './harness/versions.js';

const LIMITED = { count: 100, warmUp: 0.1, concurrency: 2, callers: 40, isBalanced: true };

/** Each case compares its first entrant with its second. `flow` names a workflow of restate/worker.js. */
const CASES = {
  awaiting: {
    title: 'Three steps that await a 1 ms timer',
    against: 'a plain Restate workflow',
    target: atLeast(0.35, 0.8),
    entrants: {
      Waitstate: { flow: 'awaiting', count: 1000, warmUp: 1 },
      'Plain Restate': { flow: 'awaiting', count: 1000, warmUp: 1, isPlain: true },
    },
  },
  script: {
    title: 'The same as three calls of a script',
    against: 'a plain Restate workflow',
    entrants: {
      Waitstate: { flow: 'awaiting', count: 1000, warmUp: 1, isScript: true },
      'Plain Restate': { flow: 'awaiting', count: 1000, warmUp: 1, isPlain: true },
    },
  },
  // Too slow to run inline. There are enough callers to keep the machine busy.
  slow: {
    title: 'Three steps that await 200 ms, 400 callers',
    against: 'a plain Restate workflow',
    entrants: {
      Waitstate: { flow: 'slow', count: 800, warmUp: 0.5, callers: 400 },
      'Plain Restate': { flow: 'slow', count: 2000, warmUp: 0.5, callers: 400, isPlain: true },
    },
  },
  A: {
    title: 'Three steps that return at once',
    against: 'a plain Restate workflow',
    target: atLeast(0.5),
    entrants: {
      Waitstate: { flow: 'instant', count: 1000, warmUp: 1 },
      'Plain Restate': { flow: 'instant', count: 1000, warmUp: 1, isPlain: true },
      'Embedded engine': { count: 10_000, isEmbedded: true },
    },
  },
  workers: {
    title: 'One step of 200 ms, concurrency 2, 40 callers',
    against: 'one worker',
    target: atLeast(1.7),
    entrants: {
      'Two workers': { flow: 'sleeping', ...LIMITED, workers: 2 },
      'One worker': { flow: 'sleeping', ...LIMITED },
    },
  },
};

const options = readArguments(
  `npm run bench:restate -- [case ...] [options]\n\n  cases: ${Object.keys(CASES).join(' ')}`,
  Object.keys(CASES),
);
enterSandbox();
if (options.shouldBuild) build();
// It imports the build.
const { CALLERS, measure } = await import('./restate/measure.js');

function task(label, { isEmbedded, ...entrant }) {
  const count = options.size(entrant.count);
  const isolation = options.isolation(label.replaceAll(' ', '-'));
  return isEmbedded
    ? isolate('workloads/A', { engine: 'waitstate', count }, isolation)
    : measure({ ...entrant, count }, isolation);
}

function printCase(name, { title, entrants }) {
  const cpu = (ms) => (ms === undefined ? '' : figure(ms, 'ms'));
  const cells = (one) => [
    one.title,
    figure(one.perSecond, 'runs/s'),
    `${figure(Math.min(...one.rounds))} to ${figure(Math.max(...one.rounds))}`,
    figure(one.count),
    ...[one.cpuMsPerRun, one.serverMsPerRun, one.workerMsPerRun, one.clientMsPerRun].map(cpu),
  ];
  const heading = [
    `${name}: ${title}`,
    'median',
    'range',
    'count',
    'CPU a run',
    'server',
    'workers',
    'client',
  ];
  printTable([heading, ...entrants.map(cells)]);
}

const machine = await describeRun(options.scale);
const versions = {
  server: versionAt('test/restate/node_modules/@restatedev/restate-server'),
  sdk: versionAt('node_modules/@restatedev/restate-sdk'),
};
console.log(`One node of Restate ${versions.server}, SDK ${versions.sdk}, ${CALLERS} callers with fetch`);
const failures = [];
const cases = {};
const targets = [];
for (const [name, { title, against, target, entrants }] of Object.entries(CASES)) {
  if (options.names.length > 0 && !options.names.includes(name)) continue;
  const field = Object.entries(entrants).map(([title, entrant]) => [`${name} ${title}`, title, entrant]);
  const tasks = new Map(field.map(([label, , entrant]) => [label, () => task(label, entrant)]));
  const samples = await interleave(tasks, options.rounds ?? 3, failures);
  const measured = field.map(([label, title]) => {
    const rounds = samples.get(label);
    return rounds && { title, rounds: rounds.map((one) => one.perSecond), ...medians(rounds) };
  });
  cases[name] = { title, entrants: measured.filter(Boolean) };
  printCase(name, cases[name]);
  const [first, second] = measured;
  if (first && second)
    targets.push(row(`${name}, against ${against}`, first.perSecond / second.perSecond, 'x', target));
}
printRows('Waitstate on Restate', targets);
finish({ machine, versions, scale: options.scale, cases, targets, failures }, options.json);
