import { beforeEach, describe, expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { rowsUnder } from '../../src/store/audit/scan.js';
import { auditStore } from '../../src/store/audit.js';
import { decodeRow, encodeRow } from '../../src/store/codec.js';
import { sortable } from '../../src/store/keys.js';
import { openSharedDatabase } from '../../src/store/open.js';
import { waitstate } from '../cli/support.js';
import { testConnection } from '../connect/support.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { copyOf } from './engine.js';
import { finishAll } from './finish.js';
import { QUEUES, workflowsOf } from './workflows.js';

beforeEach(() => {
  const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  return () => warnings.mockRestore();
});

async function rowsIn(path: string) {
  const database = await openSharedDatabase(path, { readOnly: true });
  const rows = new Map(Array.from(rowsUnder(database, ''), ({ key, value }) => [key, Buffer.from(value)]));
  await database.close();
  return rows;
}

const formatOf = (rows) => decodeRow('format', rows.get('format')).version;

/** Opens a store with those rows, and kills the engine at that commit. False if it never got that far. */
async function killedAt(sim: Simulation, rows, commit: number, workflows) {
  sim.disk.apply(rows);
  sim.clock.batchSize = 1;
  let commits = 0;
  sim.onCommit = () => ++commits === commit && sim.crash();
  void sim.open(...workflows);
  await sim.idle();
  sim.onCommit = () => {};
  expect([...auditStore(sim.disk.open())], `after commit ${commit}`).toEqual([]);
  return commits >= commit;
}

test('an upgrade that is killed at any commit loses nothing, and repeats no saved work', async () => {
  const rows = await rowsIn(copyOf(1, tempDirectory()));
  const { workflows, undone } = workflowsOf('new');
  let commit = 1;
  for (; ; commit++) {
    const sim = new Simulation({ queues: QUEUES });
    if (!(await killedAt(sim, rows, commit, workflows))) break;
    // An earlier release must not open a store that has any row of the new format.
    expect(formatOf(sim.rows)).toBe(3);
    sim.clock.batchSize = 256;
    const engine = await sim.open(...workflows);
    // An undo whose result was lost runs again.
    undone.splice(0, Infinity, ...new Set(undone));
    await finishAll(1, engine, sim.clock, undone);
    undone.length = 0;
  }
  expect(commit).toBeGreaterThan(10);
});

test('queued runs keep their order, and none counts as interrupted, wherever an upgrade is killed', async () => {
  const stored = await rowsIn(copyOf(1, tempDirectory()));
  const read = (key: string) => decodeRow(key, stored.get(key));
  const priorities = [0, 0, 9, -1, 0, 9, 0, 2];
  const census = read('census/queue').filter(({ status }) => status === 'running');
  const values = new Map<string, unknown>([
    ['format', read('format')],
    ['head', { sequence: 100, order: 0, closed: true }],
    ['census/queue', [{ ...census[0], count: priorities.length }]],
  ]);
  for (const [index, priority] of priorities.entries()) {
    values.set(`run/${index}`, Object.assign([...read('run/queue/running')], { 2: index + 1, 28: priority }));
    values.set(`status/running/queue\0${sortable(index + 1)}`, `${index}`);
  }
  const plans = [...stored].filter(([key]) => key.startsWith('plan/'));
  const rows = new Map([...plans, ...Array.from(values, ([key, value]) => [key, encodeRow(key, value)])]);

  const started = new Set<string>();
  const flow = workflow('queue')
    .step('first', () => {})
    .step('work', (_, { id }) => void started.add(id), { queue: 'metered' });
  let commit = 1;
  for (; ; commit++) {
    const sim = new Simulation({ queues: { metered: { concurrency: 1 } }, maxRecoveries: 2 });
    if (!(await killedAt(sim, rows, commit, [flow]))) break;
    const recoveries = sim.keys('run/').map((key) => decodeRow(key, sim.rows.get(key))[41] ?? 0);
    expect(recoveries).toEqual(priorities.map(() => 0));
    await sim.open(flow);
    expect([...started].join('')).toBe('25701463');
    started.clear();
  }
  expect(commit).toBeGreaterThan(priorities.length);
});

describe('a store of format 1 stays so', () => {
  test('while a connection reads it and sends commands', async () => {
    const path = copyOf(1, tempDirectory());
    const before = await rowsIn(path);
    const connection = await testConnection(path);
    expect(await connection.status('heirs/waiting')).toMatchObject({ state: { shared: 'x'.repeat(1100) } });
    expect((await connection.list({ workflow: 'queue', status: 'running' })).runs).toMatchObject([
      { id: 'queue/running' },
    ]);
    expect((await connection.explain('wait/failed')).reason).toBe('failed');
    expect(await connection.stats()).toMatchObject({ runs: { blocked: 1 }, queues: {} });
    await connection.signal('signal/waiting', 'b', 1);
    await connection.cancel('delay/sleeping');

    const after = await rowsIn(path);
    const changed = [...after].filter(([key, value]) => !before.get(key)?.equals(value));
    expect(changed.map(([key]) => key.split('/')[0])).toEqual(['inbox', 'inbox']);
    expect(after.size).toBe(before.size + 2);
  });

  test('while the command checks it and prunes it', async () => {
    const path = copyOf(1, tempDirectory());
    const cli = (...args: string[]) => waitstate('--store', path, '--json', ...args);
    expect(JSON.parse((await cli('prune', '--older-than', '0')).out)).toEqual({ pruned: 0 });
    vi.useFakeTimers({ toFake: ['Date'], now: Date.UTC(2031, 0) });
    const { out } = await cli('prune', '--older-than', '0').finally(() => vi.useRealTimers());
    expect(JSON.parse(out).pruned).toBeGreaterThan(5);
    expect(await cli('verify')).toMatchObject({ code: 0 });
    const rows = await rowsIn(path);
    expect(formatOf(rows)).toBe(1);
    expect([...rows.keys()].filter((key) => /^(sweep|ready|queue|rate)\//.test(key))).toEqual([]);
  });
});
