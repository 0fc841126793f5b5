// Usage: tsx test/soak/kills.ts [kills]
// Sends SIGKILL to a busy engine at random moments, and reads what each kill left on disk.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openSharedDatabase, verifyDatabase } from '../../src/store/open.js';
import { Store } from '../../src/store/store.js';
import { CHILDREN, keepBusy } from '../crash/busy.js';

const KILLS_PER_STORE = 25;
const STEPS = ['plan', 'draft', 'check', 'report'];

/** What is known to be on disk, because the engine said so or a look after a kill showed it. */
class Ledger {
  /** For each run, the token of each saved step. */
  readonly saved = new Map<string, object>();
  readonly keys = new Map<string, string>();
  readonly seen = new Set<string>();

  constructor(private readonly totals) {}

  hear({ id, ran, idempotencyKey, acknowledged }) {
    this.seen.add(id);
    if (acknowledged) {
      this.totals.acknowledgements++;
      return this.learn(id, { ...this.saved.get(id), ...acknowledged });
    }
    assert.equal(this.saved.get(id)?.[ran], undefined, `the saved step ${ran} of ${id} ran again`);
    const earlierKey = this.keys.get(`${id} ${ran}`);
    if (earlierKey) assert.equal(idempotencyKey, earlierKey, `the key of step ${ran} of ${id} changed`);
    this.totals[earlierKey ? 'unsavedStepsRepeated' : 'steps']++;
    this.keys.set(`${id} ${ran}`, idempotencyKey);
  }

  learn(id: string, state: object) {
    for (const [step, token] of Object.entries(this.saved.get(id) ?? {}))
      assert.equal(state[step], token, `the saved step ${step} of ${id} was lost or changed`);
    const steps = STEPS.filter((step) => state[step] !== undefined);
    this.saved.set(id, Object.fromEntries(steps.map((step) => [step, state[step]])));
  }

  /** Reads the store without opening an engine, which would move the runs on. */
  async compare(path: string) {
    // The kill may have come before the store was there.
    if (this.seen.size === 0 && !existsSync(join(path, 'data.mdb'))) return [];
    await verifyDatabase(path);
    const database = await openSharedDatabase(path, { readOnly: true });
    const store = new Store(database);
    for (const id of this.seen) {
      const run = store.runs.get(id);
      assert(run, `run ${id} was acknowledged or had a handler started, and is lost`);
      this.learn(id, store.states.of(run).values);
    }
    const groups = store.census.groups();
    await database.close();
    return groups;
  }
}

async function live(options, ledger: Ledger) {
  writeFileSync(options.log, '');
  const child = fork(fileURLToPath(import.meta.url), ['--worker', JSON.stringify(options)]);
  // The cue comes after a random amount of work, so a slow machine is killed in as many places as a fast one.
  child.on('message', () => setTimeout(() => child.kill('SIGKILL'), randomInt(30)));
  const ending = await once(child, 'exit');
  assert.deepEqual(ending, options.cueAfter === undefined ? [0, null] : [null, 'SIGKILL']);
  for (const line of readFileSync(options.log, 'utf8').split('\n').slice(0, -1))
    ledger.hear(JSON.parse(line));
  return ledger.compare(options.path);
}

async function soakOneStore(kills: number, durability: string, totals) {
  const directory = mkdtempSync(join(tmpdir(), 'waitstate-kills-'));
  const site = { path: join(directory, 'store'), log: join(directory, 'log'), durability };
  const ledger = new Ledger(totals);
  try {
    for (let life = 0; life < kills; life++) {
      // Every fifth is killed while it creates the store or recovers.
      await live({ ...site, life, cueAfter: life % 5 === 0 ? 0 : randomInt(1, 300) }, ledger);
      totals.kills++;
    }
    const groups = await live(site, ledger);
    const count = (name) => groups.find(({ workflow }) => workflow === name)?.count ?? 0;
    assert.deepEqual(
      groups.filter(({ status }) => status !== 'completed'),
      [],
      'some runs did not complete',
    );
    assert.equal(count('member'), count('team') * CHILDREN, 'a child was lost or started twice');
    totals.runs += count('member') + count('team');
  } catch (error) {
    console.error(`The store and the last log are kept in ${directory}`);
    throw error;
  }
  rmSync(directory, { recursive: true });
}

if (process.argv[2] === '--worker') {
  process.on('disconnect', () => process.exit(1));
  process.channel.unref();
  await keepBusy(JSON.parse(process.argv[3]));
} else {
  const kills = Number(process.argv[2] ?? 1000);
  assert(Number.isInteger(kills) && kills > 0, 'The number of kills must be a positive whole number.');
  const totals = { kills: 0, runs: 0, acknowledgements: 0, steps: 0, unsavedStepsRepeated: 0 };
  const share = Math.min(KILLS_PER_STORE, Math.ceil(kills / 2));
  for (let round = 0; totals.kills < kills; round++) {
    await soakOneStore(Math.min(share, kills - totals.kills), round % 2 ? 'periodic' : 'step', totals);
    console.log(JSON.stringify(totals));
  }
}
