import { bursts } from './cases/bursts.js';
import { connect } from './cases/connect.js';
import { finding } from './cases/finding.js';
import { opening } from './cases/opening.js';
import { million, parked } from './cases/parked.js';
import { release } from './cases/release.js';
import { bookkeeping, reruns } from './cases/reruns.js';
import { scale } from './cases/scale.js';
import { scripts } from './cases/scripts.js';
import { streams } from './cases/streams.js';
import { throughput } from './cases/workloads.js';
import { readArguments } from './harness/arguments.js';
import { build } from './harness/build.js';
import { isolate } from './harness/isolate.js';
import { medians } from './harness/measure.js';
import { describeRun, finish, printRows } from './harness/report.js';
import { interleave } from './harness/rounds.js';

/**
 * A group has `rounds` and `cases`. A case takes the function that scales sizes, and gives its `probes`
 * (a label for each probe, its parameters and any options of `isolate`) and `rows`, which takes their
 * medians in the same order.
 */
const GROUPS = {
  throughput,
  release,
  scale,
  bursts,
  opening,
  parked,
  reruns,
  bookkeeping,
  scripts,
  streams,
  connect,
  finding,
  million,
};

const listing = Object.entries(GROUPS).map(([name, { cases }]) => [name, ...Object.keys(cases)]);
const options = readArguments(
  `npm run bench -- [group or case ...] [options]\n\nWith no name, every group but "million" runs.\n\n${listing
    .map(([group, ...cases]) => `  ${group}: ${cases.join(' ')}`)
    .join('\n')}`,
  listing.flat(),
);
const failures = [];

function chosenCases(group) {
  const { names, size } = options;
  const isWhole = names.length === 0 ? group !== 'million' : names.includes(group);
  return Object.entries(GROUPS[group].cases)
    .filter(([name]) => isWhole || names.includes(name))
    .map(([name, define]) => ({ name, ...define(size) }));
}

if (options.shouldBuild) build();
const machine = await describeRun(options.scale);
const groups = {};
for (const group of Object.keys(GROUPS)) {
  const cases = chosenCases(group);
  if (cases.length === 0) continue;
  const probes = Object.assign({}, ...cases.map((one) => one.probes));
  const task = ([label, [probe, parameters, isolation]]) => [
    label,
    () => isolate(probe, parameters, { ...options.isolation(label), ...isolation }),
  ];
  const tasks = new Map(Object.entries(probes).map(task));
  const samples = await interleave(tasks, options.rounds ?? GROUPS[group].rounds, failures);
  const rows = cases.flatMap((one) => {
    const rounds = Object.keys(one.probes).map((label) => samples.get(label));
    if (rounds.includes(undefined)) return [];
    return one.rows(...rounds.map(medians)).map((row) => ({ case: one.name, ...row }));
  });
  printRows(group, rows);
  groups[group] = { rows, samples: Object.fromEntries(samples) };
}
finish({ machine, scale: options.scale, groups, failures }, options.json);
