import { existsSync, readdirSync } from 'node:fs';
import { basename } from 'node:path';
import { readArguments, refuse } from './harness/arguments.js';
import { build } from './harness/build.js';
import { isolate, withDirectory } from './harness/isolate.js';
import { medians } from './harness/measure.js';
import { atLeast, describeRun, figure, finish, printRows, printTable, row } from './harness/report.js';
import { interleave } from './harness/rounds.js';
import { WORKLOADS } from './harness/workloads.js';

/**
 * Each file in engines/ is one engine. It exports
 * - `about`: a `title`, one of the `role`s below, the `counts` of runs or samples for A, C and D, `only`
 *   if it takes part in some workloads alone, and `commit` if it is an earlier Waitstate;
 * - `open({ directory, address, workload, tuning })`, called in a fresh process, which gives `versions`,
 *   `settings`, `close`, and for A to F `runMany`, `fanOut`, `handOff`, `runOne`, `runGraph` and `runAgents`
 *   (see probes/workloads.js);
 * - for a peer, `alternatives`: by workload, the `tuning`s that --sweep tries;
 * - if it needs them, `check()`, which throws when a program is missing, and `startServer(directory)`, which
 *   gives `{ address, stop }`.
 */
const ROLES = ['product', 'variant', 'peer', 'ceiling'];

const files = readdirSync(new URL('engines', import.meta.url)).map((file) => basename(file, '.js'));
const options = readArguments(
  `npm run bench:peers -- [workload or engine ...] [options]

  workloads: ${Object.keys(WORKLOADS).join(' ')}
  engines: ${files.join(' ')}

Servers are looked for on PATH, or in the directories REDIS_BIN and POSTGRES_BIN.

  --sweep            also try each peer's alternative settings, as rows of their own`,
  [...Object.keys(WORKLOADS), ...files],
  { sweep: { type: 'boolean' } },
);

const listed = (values) =>
  Object.entries(values)
    .map((entry) => entry.join('='))
    .join(' ');

function chosen(names) {
  const named = names.filter((name) => options.names.includes(name));
  return named.length > 0 ? named : names;
}

async function load(name) {
  const engine = await import(`./engines/${name}.js`);
  try {
    engine.check?.();
  } catch (error) {
    refuse(`${engine.about.title}: ${error.message}\nTo leave it out, name the other engines.`);
  }
  return { name, ...engine.about, startServer: engine.startServer, alternatives: engine.alternatives };
}

function entrants(workload, engine) {
  if (engine.only && !engine.only.includes(workload)) return [];
  const label = `${workload}-${engine.name}`;
  const tunings = (options.values.sweep && engine.alternatives?.[workload]) || [];
  const tuned = (tuning, index) => ({
    ...engine,
    label: `${label}-${index + 1}`,
    title: `  with ${listed(tuning)}`,
    role: 'alternative',
    tuning,
  });
  return [{ ...engine, label }, ...tunings.map(tuned)];
}

/** With a server of its own, so that no engine's background work disturbs another. */
function measure(workload, { name, label, counts, startServer, tuning, commit }) {
  return withDirectory(async (directory) => {
    const server = await startServer?.(directory);
    const count = options.size(WORKLOADS[workload].count ?? counts[workload]);
    const parameters = { engine: name, count, address: server?.address, tuning };
    try {
      return await isolate(`workloads/${workload}`, parameters, { ...options.isolation(label), commit });
    } finally {
      await server?.stop();
    }
  });
}

function summarise(workload, engines, samples) {
  const { figure: key, isHigherBetter } = WORKLOADS[workload];
  const measured = engines.flatMap(({ name, label, title, role }) => {
    const rounds = samples.get(label);
    if (rounds === undefined) return [];
    const merged = medians(rounds);
    return [{ name, title, role, value: merged[key], rounds: rounds.map((one) => one[key]), ...merged }];
  });
  const speed = ({ value }) => (isHigherBetter ? value : 1 / value);
  const [fastest] = measured.filter(({ role }) => role === 'peer').sort((a, b) => speed(b) - speed(a));
  return {
    ...WORKLOADS[workload],
    fastestPeer: fastest?.title,
    engines: measured.map((one) => ({ ...one, ratio: fastest && speed(one) / speed(fastest) })),
  };
}

function printWorkload(name, { title, unit, engines }) {
  const optional = (value, itsUnit) => (value === undefined ? '' : figure(value, itsUnit));
  const cells = (one) => [
    one.title,
    figure(one.value, unit),
    `${figure(Math.min(...one.rounds))} to ${figure(Math.max(...one.rounds))}`,
    optional(one.ratio, 'x'),
    figure(one.count),
    optional(one.p99Ms, 'ms'),
  ];
  const p99 = unit === 'ms' ? 'p99' : '';
  printTable([
    [`${name}: ${title}`, 'median', 'range', 'vs fastest peer', 'count', p99],
    ...engines.map(cells),
  ]);
  console.log();
  for (const one of engines.filter(({ role }) => role !== 'alternative')) {
    console.log(`  ${one.title}: ${listed({ ...one.versions, ...one.settings })}`);
  }
}

function targetRows(name, { engines, fastestPeer, target }) {
  const product = engines.find(({ role }) => role === 'product');
  if (product === undefined) return [];
  const ceilings = engines.filter(({ role }) => role === 'ceiling');
  return [
    ...(fastestPeer ? [row(`${name}, against ${fastestPeer}`, product.ratio, 'x', target)] : []),
    ...ceilings.map(({ title, value }) =>
      row(`${name}, against ${title}`, (product.value / value) * 100, '%', atLeast(45, 60)),
    ),
  ];
}

if (!existsSync(new URL('node_modules', import.meta.url))) {
  refuse('The peers are not installed. Run: npm ci --prefix bench');
}
if (options.shouldBuild) build();
const engines = await Promise.all(chosen(files).map(load));
engines.sort((a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role));
const machine = await describeRun(options.scale);
const failures = [];
const workloads = {};
for (const workload of chosen(Object.keys(WORKLOADS))) {
  const field = engines.flatMap((engine) => entrants(workload, engine));
  const tasks = field.map((entrant) => [entrant.label, () => measure(workload, entrant)]);
  const samples = await interleave(new Map(tasks), options.rounds ?? 3, failures);
  workloads[workload] = summarise(workload, field, samples);
  printWorkload(workload, workloads[workload]);
}
const targets = Object.entries(workloads).flatMap((entry) => targetRows(...entry));
if (targets.length > 0) printRows('Waitstate', targets);
finish({ machine, scale: options.scale, workloads, targets, failures }, options.json);
