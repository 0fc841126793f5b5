// Plays generated scenarios on an earlier release and on the working tree, and compares them after every call.
// Usage: tsx test/soak/differential.ts [scenarios] [first seed]. SEED=n plays that seed alone, and prints it.
// One difference is no fault: when runs fail at one instant, the error of a script's wait may name more of them or fewer.
import { join } from 'node:path';
import { buildCommit, buildPath } from '../../bench/harness/build.js';
import { workflow } from '../../src/index.js';
import { createTestEngine } from '../../src/testing/index.js';
import { Player } from './differential/player.js';
import { generate } from './differential/scenario.js';

const RELEASE = '073c7d6';
const SHOWN_DIFFERENCES = 3;

const { SEED } = process.env;
const [count = 200, firstSeed = 1] = SEED ? [1, Number(SEED)] : process.argv.slice(2).map(Number);
if (!Number.isSafeInteger(count) || !Number.isSafeInteger(firstSeed) || count < 1 || firstSeed < 0) {
  console.error('Usage: tsx test/soak/differential.ts [scenarios] [first seed], both whole numbers.');
  process.exit(2);
}

buildCommit(RELEASE);
const load = (file: string) => import(join(buildPath(RELEASE), 'src', file));
const release = { ...(await load('index.js')), ...(await load('testing/index.js')) };
// Refusals and blocked runs are part of the scenarios.
process.removeAllListeners('warning');

function* differences(then: unknown, now: unknown, path: string): Generator<string> {
  const show = (value: unknown) => JSON.stringify(value)?.slice(0, 400);
  if (then && now && typeof then === 'object' && typeof now === 'object')
    for (const key of new Set([...Object.keys(then), ...Object.keys(now)]))
      yield* differences(then[key], now[key], `${path}.${key}`);
  else if (then !== now) yield `  ${path}\n    ${RELEASE}: ${show(then)}\n    now:     ${show(now)}`;
}

const totals = { calls: 0, refused: 0, runs: 0 };

/** Stops at the first call after which the two differ, since all that follows would differ too. */
async function compare(seed: number): Promise<string | undefined> {
  const scenario = generate(seed);
  if (SEED) console.log(JSON.stringify({ ...scenario, actions: undefined }));
  const players = [new Player(scenario), new Player(scenario)];
  let runs = 0;
  try {
    await Promise.all([players[0].open(release), players[1].open({ workflow, createTestEngine })]);
    for (const [index, action] of scenario.actions.entries()) {
      const [then, now] = await Promise.all(players.map((player) => player.play(action)));
      const call = JSON.stringify(then.call);
      if (SEED) console.log(call, then.outcome.error?.code ?? '');
      totals.calls++;
      if (then.outcome.error) totals.refused++;
      runs = then.order.length;
      const found = [...differences(then, now, '')];
      if (found.length === 0) continue;
      const shown = SEED ? found : found.slice(0, SHOWN_DIFFERENCES);
      return [`${found.length} differences after call ${index}, ${call}`, ...shown].join('\n');
    }
  } catch (error) {
    return (error as Error).stack;
  } finally {
    totals.runs += runs;
    await Promise.all(players.map((player) => player.close()));
  }
}

let differing = 0;
for (let seed = firstSeed; seed < firstSeed + count; seed++) {
  const report = await compare(seed);
  if (report === undefined) continue;
  differing++;
  console.log(`SEED=${seed}: ${report}`);
}
const { calls, refused, runs } = totals;
console.log(`${count} scenarios, ${runs} runs, ${calls} calls (${refused} refused): ${differing} differ`);
process.exitCode = differing > 0 ? 1 : 0;
