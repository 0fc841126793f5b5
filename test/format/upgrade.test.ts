import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { checkDeploy, connect, workflow } from 'waitstate';
import { describeCall } from '../../src/rules/script/calls.js';
import { allRuns, rowsUnder } from '../../src/store/audit/scan.js';
import { auditStore } from '../../src/store/audit.js';
import { decodeRow, encodeRow } from '../../src/store/codec.js';
import { needsUpgrade } from '../../src/store/format.js';
import { sortable } from '../../src/store/keys.js';
import { openOwnedDatabase, openSharedDatabase } from '../../src/store/open.js';
import { Store } from '../../src/store/store.js';
import { upgradeStore } from '../../src/store/upgrade/upgrade.js';
import { waitstate } from '../cli/support.js';
import { testConnection } from '../connect/support.js';
import { bytesOf, rowsOf, spoilRows } from '../faults/stores.js';
import { Disk } from '../simulation/disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { Simulation } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, rejection } from '../support/until.js';
import { copyOf, openWith, upgradedCopyOf } from './engine.js';
import { finishAll } from './finish.js';
import { QUEUES, workflowsOf } from './workflows.js';

beforeEach(() => {
  const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  return () => warnings.mockRestore();
});

async function rowsIn(path: string) {
  const database = await openSharedDatabase(path, { readOnly: true, anyFormat: true });
  const rows = new Map(Array.from(rowsUnder(database, ''), ({ key, value }) => [key, Buffer.from(value)]));
  await database.close();
  return rows;
}

const storedRows = (format: number) => rowsIn(copyOf(format, tempDirectory()));
const formatOf = (rows) => decodeRow('format', rows.get('format')).version;
const tableOf = (key: string) => /^part\/.*\0(\w+)|^(\w+)/su.exec(key).slice(1).join('');

/** The head also counts snapshots. */
const asText = (rows) =>
  Array.from(rows, ([key, row]) => `${key} ${key === 'head' ? '' : Buffer.from(row).toString('hex')}`).sort();

function diskOf(rows): Disk {
  const disk = new Disk();
  disk.apply(rows);
  return disk;
}

async function upgraded(rows, batchRows?: number): Promise<Disk> {
  const disk = diskOf(rows);
  await upgradeStore(disk.open(), () => {}, batchRows);
  return disk;
}

/** Opens a store with those rows, and kills the engine at that commit. False if it never got that far. */
async function killedAt(sim: Simulation, rows, commit: number, workflows) {
  sim.disk.apply(rows);
  sim.clock.batchSize = 1;
  let commits = 0;
  sim.onCommit = () => ++commits === commit && sim.crash();
  void sim.open(...workflows);
  await sim.idle();
  sim.onCommit = () => {};
  const database = sim.disk.open();
  if (!needsUpgrade(database)) expect([...auditStore(database)], `after commit ${commit}`).toEqual([]);
  return commits >= commit;
}

async function finishAt(format: number, path: string): Promise<void> {
  const clock = new ManualClock();
  const { workflows, undone } = workflowsOf('new');
  const engine = await openWith(clock.environment(), await openOwnedDatabase(path, 'reject'), workflows);
  onTestFinished(() => engine.close({ timeout: 0 }));
  await finishAll(format, engine, clock, undone);
}

describe.each([1, 2])('a store of format %i', (format) => {
  // So what the next test shows of an upgrade that nothing interrupts holds for each of these.
  test('comes to the same rows wherever its upgrade is killed', async () => {
    const rows = await storedRows(format);
    const whole = asText((await upgraded(rows)).rows);
    const disk = diskOf(rows);
    const left = [];
    const database = disk.open(async (writes) => {
      disk.apply(writes);
      left.push(new Map(disk.rows));
    });
    await upgradeStore(database, () => {}, 4);
    expect(left.length).toBeGreaterThan(20);
    for (const killed of left) {
      // An earlier release must not open a store that has any row of the new format.
      expect(formatOf(killed)).toBe(3);
      const isOver = !needsUpgrade(killed);
      expect(isOver).toBe(killed === left.at(-1));
      expect(asText(isOver ? killed : (await upgraded(killed)).rows)).toEqual(whole);
    }
  });

  test('is upgraded by the command, and then every run goes on to its outcome', async () => {
    const path = copyOf(format, tempDirectory());
    const cli = (...args: string[]) => waitstate('--store', path, '--json', ...args);
    expect(JSON.parse((await cli('upgrade')).out)).toEqual({ upgraded: true, format: 3 });
    const bytes = bytesOf(path);
    expect(JSON.parse((await cli('upgrade')).out)).toEqual({ upgraded: false, format: 3 });
    expect(bytesOf(path).equals(bytes)).toBe(true);
    expect(JSON.parse((await cli('verify')).out).problems).toEqual([]);
    await finishAt(format, path);
  });

  test('keeps all that ids, keys, cursors, history and the order of queues rest on', async () => {
    const rows = await storedRows(format);
    const disk = await upgraded(rows);
    const converted = /^(format|head|run|census|sweep|timeline|openCall)$/;
    const retired = /^(waiter|dependent|status|start|dependencies|waited|used|openRuns|call|awaited)$/;
    for (const [key, row] of rows) {
      if (retired.test(tableOf(key))) expect(disk.rows.has(key), key).toBe(false);
      else if (!converted.test(tableOf(key))) expect(row.equals(disk.rows.get(key)), key).toBe(true);
    }
    const { runs, timelines, head } = new Store(disk.open());
    expect(decodeRow('head', rows.get('head'))).toMatchObject(head);
    for (const [key, row] of [...rows].filter(([key]) => key.startsWith('run/'))) {
      const stored = decodeRow(key, row);
      const at = stored.slice(0, format === 1 ? undefined : 14);
      for (let index = at.length; index < stored.length; index += 2) at[stored[index]] = stored[index + 1];
      const run = runs.require(key.slice('run/'.length));
      expect(run).toMatchObject({
        sequence: at[2],
        createdAt: at[3],
        updatedAt: at[4],
        nonce: at[14] ?? run.id,
        parentId: at[15],
        context: { pass: at[34] ?? 0 },
        gateCount: at[53] ?? 0,
        visits: at[12][1] ?? [],
        historyPages: at[61] ?? 0,
        arrival: at[46],
      });
      const awaitedKey = `part/${run.id}\0awaited`;
      expect(run.awaited).toEqual(rows.get(awaitedKey) && decodeRow(awaitedKey, rows.get(awaitedKey)));
      expect(runs.statuses.oldestIn(run, run.sequence - 1, 1)).toEqual([
        { id: run.id, sequence: run.sequence },
      ]);
      expect(run.tickets.flatMap(Object.values)).toEqual(at[45] ?? []);
      const pages = Array.from({ length: at[26] ?? 0 }, (_, page) => `part/${run.id}\0timeline/${page}`);
      const entries = [...pages.flatMap((page) => decodeRow(page, rows.get(page))), ...at[11]];
      const shown = ([, time, ...details], since = 0) => JSON.stringify([time + since, ...details]);
      expect(timelines.readAll(run).map((entry) => shown(entry))).toEqual(
        entries.map((entry) => shown(entry, run.createdAt)),
      );
    }
  });

  test('keeps the links to a run that has more of them than one row lists', async () => {
    const rows = await storedRows(format);
    const ids = Array.from({ length: 100 }, (_, index) => `waiter ${index}`);
    const links = ids.map((id, index) => [
      `dependent/crowded\0${sortable(1 + 3 * index)}${id}`,
      index % 2 || null,
    ]);
    const { dependents } = new Store((await upgraded(new Map([...rows, ...rowsOf(links)]), 7)).open()).waits;
    expect(
      Array.from(dependents.of('crowded'), (link) => [link.id, dependents.lastWaitOf('crowded', link)]),
    ).toEqual(ids.map((id, index) => [id, index % 2 || null]));
  });

  test('applies, in order, the commands that an old connection writes during and after its upgrade', async () => {
    const sim = new Simulation({ queues: QUEUES });
    sim.disk.apply(await storedRows(format));
    sim.clock.batchSize = 2;
    const ids = [];
    const send = () => {
      const id = `sent ${ids.length}`;
      const input = { values: { shared: id }, sizeBytes: 100 };
      const command = { type: 'dispatch', workflow: 'step', version: undefined, id, input, priority: 0 };
      const key = `inbox/${sortable(2 ** 42 + ids.push(id))}old-sender`;
      sim.disk.apply(rowsOf([[key, format === 1 ? command : { ...command, at: sim.clock.now }]]));
    };
    sim.onCommit = () => needsUpgrade(sim.disk.open()) && send();
    const { workflows } = workflowsOf('new');
    await sim.open(...workflows);
    expect(ids.length).toBeGreaterThan(5);
    send();
    await sim.open(...workflows);
    const runs = [...allRuns(sim.disk.open())].filter(({ id }) => ids.includes(id));
    expect(runs.sort((a, b) => a.sequence - b.sequence).map(({ id, status }) => [id, status])).toEqual(
      ids.map((id) => [id, 'completed']),
    );
  });

  test('is refused by all that does not own it, and stays as it is', async () => {
    const path = copyOf(format, tempDirectory());
    const bytes = bytesOf(path);
    expect(await rejection(connect({ path }))).toMatchObject({
      code: 'store_too_old',
      message: expect.stringContaining('waitstate upgrade'),
    });
    expect(await codeOf(checkDeploy({ path, workflows: [] }))).toBe('store_too_old');
    for (const command of [['list'], ['prune', '--older-than', '0']])
      expect(await waitstate(...command, '--store', path)).toMatchObject({
        code: 4,
        err: expect.stringContaining('store_too_old'),
      });
    expect(bytesOf(path).equals(bytes)).toBe(true);
  });

  test('is verified and backed up as it is', async () => {
    const path = copyOf(format, tempDirectory());
    const rows = asText(await rowsIn(path));
    expect(await waitstate('verify', '--store', path)).toMatchObject({
      code: 0,
      out: expect.stringContaining(`${rows.length} rows can be read`),
    });
    for (const options of [[], ['--compact']]) {
      const copy = tempDirectory();
      expect(await waitstate('backup', copy, ...options, '--store', path)).toMatchObject({ code: 0 });
      expect(asText(await rowsIn(copy))).toEqual(rows);
    }
    expect(asText(await rowsIn(path))).toEqual(rows);
  });

  test.each([
    ['does not match its checksum', (_, row) => Buffer.from(row).fill(0, 0, 4)],
    ['holds a value of another shape', (key) => encodeRow(key, 7)],
  ])('is upgraded though a row of any table %s, and no other run differs', async (_, spoil) => {
    const rows = await storedRows(format);
    const recordsIn = (disk: Disk) => asText([...disk.rows].filter(([key]) => key.startsWith('run/')));
    const whole = new Set(recordsIn(await upgraded(rows)));
    const keys = new Map(Array.from(rows.keys(), (key) => [tableOf(key), key]));
    for (const key of [...keys.values()].filter((key) => key !== 'format' && key !== 'head')) {
      const disk = await upgraded(new Map(rows).set(key, spoil(key, rows.get(key))));
      expect(needsUpgrade(disk.open()), key).toBe(false);
      const id = /^(?:run|part)\/([^\0]+)/.exec(key)?.[1];
      const others = recordsIn(disk).filter((row) => !whole.has(row) && !row.startsWith(`run/${id} `));
      expect(others, key).toEqual([]);
      if (key.startsWith('run/')) expect(() => new Store(disk.open()).runs.get(id)).toThrow('is damaged');
    }
  });

  test('with bad rows in its indexes opens, and every run goes on to its outcome', async () => {
    const path = copyOf(format, tempDirectory());
    const keys = [...(await rowsIn(path)).keys()];
    await spoilRows(path, ...keys.filter((key) => /^(census|status|timer|waiter|ready|arrival)\//.test(key)));
    await finishAt(format, path);
  });
});

test.each([1, 2048])(
  'a saved call that an upgrade in batches of %i cannot read is not made again',
  async (batchRows) => {
    const rows = await storedRows(2);
    const key = [...rows.keys()].filter((one) => one.startsWith('part/script/waiting\0call/'))[1];
    const disk = await upgraded(new Map(rows).set(key, Buffer.from(rows.get(key)).fill(0, 0, 4)), batchRows);
    const sim = new Simulation({ queues: QUEUES });
    sim.disk.apply(disk.rows);
    const engine = await sim.open(...workflowsOf('new').workflows);
    await engine.signal('script/waiting', 'go', { n: 2 }).catch(() => {});
    await sim.idle();
    expect(await codeOf(engine.result('script/waiting'))).toBe('store_corrupt');
  },
);

test('an upgrade that takes long tells how far it has come', async () => {
  const sim = new Simulation({ queues: QUEUES });
  sim.disk.apply(await storedRows(1));
  const total = sim.keys('run/').length;
  sim.clock.batchSize = 1;
  sim.onCommit = () => needsUpgrade(sim.disk.open()) && sim.clock.jump(5000);
  await sim.open(...workflowsOf('new').workflows);
  const counts = vi
    .mocked(process.emitWarning)
    .mock.calls.filter(([, , code]) => code === 'WAITSTATE_UPGRADE')
    .map(([message]) => /\d+ of \d+/.exec(message)[0]);
  expect(counts).toEqual(expect.arrayContaining([0, 8, 16, total].map((count) => `${count} of ${total}`)));
});

test('an engine that is killed at any commit of its first open loses nothing, and repeats no saved work', async () => {
  const rows = await storedRows(1);
  const { workflows, undone } = workflowsOf('new');
  let commit = 1;
  for (; ; commit++) {
    const sim = new Simulation({ queues: QUEUES });
    if (!(await killedAt(sim, rows, commit, workflows))) break;
    sim.clock.batchSize = 256;
    const engine = await sim.open(...workflows);
    // An undo whose result was lost runs again.
    undone.splice(0, Infinity, ...new Set(undone));
    await finishAll(1, engine, sim.clock, undone);
    undone.length = 0;
  }
  expect(commit).toBeGreaterThan(10);
});

test.each([
  ...[
    '',
    'a "b" \\',
    'x" (number 2 of that name)',
    'a\n\0\x7f\u2028',
    '\ud800',
    '🍵',
    'x'.repeat(300),
  ].flatMap((name) =>
    [1, 12].map((occurrence) => [describeCall({ name, occurrence }), `${occurrence}:${name}`]),
  ),
  [describeCall({ name: `${'x'.repeat(299)}🍵`, occurrence: 1 }), undefined],
  ['call "a" and "b"', undefined],
  ['call "\\x"', undefined],
])(
  'the oldest step of a script of format 2 keeps its name, or has none (%#)',
  async (described, expected) => {
    const key = 'run/calls/running';
    const rows = await storedRows(2);
    const stored = decodeRow(key, rows.get(key));
    stored[stored.findIndex((field, index) => index >= 14 && index % 2 === 0 && field === 54) + 1][13] =
      described;
    const disk = await upgraded(rowsOf([[key, stored]]));
    expect(new Store(disk.open()).runs.require('calls/running').script.current).toBe(expected);
  },
);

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
    const database = (needsUpgrade(sim.disk.open()) ? await upgraded(sim.rows) : sim.disk).open();
    const recoveries = Array.from(allRuns(database), (run) => run.recoveries);
    expect(recoveries).toEqual(priorities.map(() => 0));
    await sim.open(flow);
    expect([...started].join('')).toBe('25701463');
    started.clear();
  }
  expect(commit).toBeGreaterThan(priorities.length);
});

describe('a store of format 1 that only the command has upgraded', () => {
  test('is read and steered by a connection', async () => {
    const path = await upgradedCopyOf(1, tempDirectory());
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

  test('is pruned by the command', async () => {
    const path = await upgradedCopyOf(1, tempDirectory());
    const cli = (...args: string[]) => waitstate('--store', path, '--json', ...args);
    vi.useFakeTimers({ toFake: ['Date'], now: Date.UTC(2031, 0) });
    const { out } = await cli('prune', '--older-than', '0').finally(() => vi.useRealTimers());
    expect(JSON.parse(out).pruned).toBeGreaterThan(5);
    expect(await cli('verify')).toMatchObject({ code: 0 });
  });
});
