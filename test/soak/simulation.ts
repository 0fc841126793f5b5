// Usage: tsx test/soak/simulation.ts [crash points] [first seed]. SEED=n plays that seed alone,
// FAMILY=name one kind of scenario, and SAMPLE=n only about so many crashed trials of each seed.
import { GRAPHS } from '../simulation/operations/graphs/trial.js';
import { SCHEDULES } from '../simulation/operations/schedules/trial.js';
import { SAGAS, seedsOr, simulate, WORKFLOWS } from '../simulation/simulate.js';

const PROGRESS_EVERY = 5000;
const [target = 100_000, firstSeed = 1] = process.argv.slice(2).map(Number);
if (!Number.isSafeInteger(target) || !Number.isSafeInteger(firstSeed) || target < 1 || firstSeed < 0) {
  console.error('Usage: tsx test/soak/simulation.ts [crash points] [first seed], both whole numbers.');
  process.exit(2);
}

const { FAMILY, SEED, SAMPLE } = process.env;
const families = [WORKFLOWS, SAGAS, GRAPHS, SCHEDULES].filter(({ name }) => name === (FAMILY ?? name));
const sample = Number(SAMPLE ?? Infinity);
if (families.length === 0 || !(sample > 0)) {
  console.error('FAMILY must be workflows, sagas, graphs or schedules, and SAMPLE a number above 0.');
  process.exit(2);
}

const counts: Record<string, number> = { 'crash points': 0 };
const failures: string[] = [];
const startedAt = performance.now();
let seeds = 0;
let reported = 0;

const progress = (): string =>
  `${counts['crash points']} crash points, ${seeds} seeds, ${failures.length} failed, ` +
  `${Math.round((performance.now() - startedAt) / 1000)} s`;

function* untilTarget(): Generator<number> {
  // An engine that fails before its first crash would never reach the target.
  for (let seed = firstSeed; counts['crash points'] < target && failures.length < 20; seed++) yield seed;
}

for (const seed of seedsOr(untilTarget())) {
  seeds++;
  for (const family of families) {
    if (SEED) console.log(JSON.stringify(family.generate(seed)));
    await simulate(seed, { family, counts, sample }).catch((error) => {
      failures.push(`${seed} (${family.name})`);
      console.error(`\nSeed ${seed} of ${family.name} failed: ${error.message}`);
    });
  }
  if (counts['crash points'] - reported < PROGRESS_EVERY) continue;
  reported = counts['crash points'];
  console.log(progress());
}

console.table(Object.fromEntries(Object.entries(counts).sort()));
console.log(progress());
if (failures.length > 0) {
  console.log(`Failed seeds: ${failures.join(', ')}`);
  process.exitCode = 1;
}
