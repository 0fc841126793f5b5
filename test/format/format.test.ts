import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { COMPENSATION_NEEDS } from '../../machines/compensation.js';
import { STEP_CHARTS } from '../../machines/steps/index.js';
import { isFinished, RUN_STATUSES } from '../../src/contract/statuses.js';
import { allRuns, rowsUnder } from '../../src/store/audit/scan.js';
import { auditStore } from '../../src/store/audit.js';
import { DATA_FILE } from '../../src/store/files.js';
import { openSharedDatabase, verifyDatabase } from '../../src/store/open.js';
import { packRun } from '../../src/store/run-record.js';
import { ManualClock, START } from '../support/manual-clock.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, until } from '../support/until.js';
import { FORMAT_1, openWith } from './engine.js';
import { RUNS, VALUES } from './runs.js';
import { workflowsOf } from './workflows.js';

const HOUR = 3_600_000;
const page = readFileSync(new URL('../../docs/format.md', import.meta.url), 'utf8');

function restoredCopy(): string {
  const path = tempDirectory();
  copyFileSync(join(FORMAT_1, DATA_FILE), join(path, DATA_FILE));
  return path;
}

async function read(path: string) {
  const { rows } = await verifyDatabase(path);
  const database = await openSharedDatabase(path, { readOnly: true });
  try {
    const keys = Array.from(rowsUnder(database, ''), ({ key }) => key);
    expect(keys).toHaveLength(rows);
    expect([...auditStore(database)]).toEqual([]);
    return { keys, runs: [...allRuns(database)] };
  } finally {
    await database.close();
  }
}

test('the store is sound, and has a run in every status, and one stopped and one failed at every kind', async () => {
  const { runs } = await read(restoredCopy());
  const statuses = Object.fromEntries(runs.map(({ id, status }) => [id, status]));
  expect(statuses).toMatchObject(Object.fromEntries(RUNS.map(({ id, status }) => [id, status])));
  expect(new Set(Object.values(statuses))).toEqual(new Set(RUN_STATUSES));

  const kindsOf = (some: typeof runs) => new Set(some.map(({ kind }) => kind));
  const kinds = Object.keys(STEP_CHARTS);
  expect(kindsOf(runs.filter(({ status }) => !isFinished(status)))).toEqual(
    new Set([...kinds, 'failing', 'cancelling']),
  );
  expect(kindsOf(runs.filter(({ status }) => status === 'failed'))).toEqual(new Set(kinds));
});

test('every run in it goes on to its outcome, without repeating saved work', async () => {
  const path = restoredCopy();
  const clock = new ManualClock();
  const { workflows, undone } = workflowsOf('new');
  const engine = await openWith(clock.environment(), path, workflows);
  onTestFinished(() => engine.close({ timeout: 0 }));
  const usedKey = (await engine.status('key/failed')).error.message;
  expect(await engine.status('delay/sleeping')).toMatchObject({ wakeAt: new Date(START + HOUR) });
  const timeline = await engine.timeline('loop/failed');
  expect(timeline.filter(({ type }) => type === 'answered')).toHaveLength(10);
  expect(timeline[0]).toEqual({ type: 'started', at: new Date(START), step: 'first' });

  // Its key has been seen, so this is no second signal.
  await engine.signal('signal/waiting', 'a', 'again', { idempotencyKey: 'a' });
  expect((await engine.timeline('signal/waiting')).filter(({ signal }) => signal === 'a')).toHaveLength(1);

  // Waiters first, so that `dependencies` has to find the failed runs upstream.
  for (const { id, status, finish } of RUNS.toReversed()) {
    if (status === 'failed' && id !== 'step/failed') await engine.retry(id, { dependencies: true });
    if (status === 'paused') await engine.resume(id);
    await finish?.(engine, id);
  }
  await until(engine, 'delay/failed', 'sleeping');
  await engine.result('signal/waiting');
  expect(await engine.status('queue/running')).toMatchObject({ status: 'running' });
  await clock.advance(HOUR);

  for (const { id, outcome } of RUNS) {
    if (typeof outcome === 'string') expect(await codeOf(engine.result(id)), id).toBe(outcome);
    else expect(await engine.result(id), id).toMatchObject(outcome);
  }
  expect(await engine.result('step/completed')).toStrictEqual({ ...VALUES, first: 'old', work: 'old' });
  expect(await engine.result('key/failed')).toMatchObject({ idempotencyKey: usedKey });
  for (const name of ['failing', 'cancelling']) {
    const last = name === 'cancelling' ? ['cancelling onCancel {"at":"c"}'] : [];
    const own = undone.filter((entry) => entry.startsWith(name));
    expect(own).toEqual([`${name} b {"at":"b"}`, `${name} a {"at":"a"}`, ...last]);
    expect(await engine.status(`${name}/undoing`)).toMatchObject({ compensationErrors: [{ step: 'c' }] });
  }

  await engine.close();
  const { runs } = await read(path);
  expect(runs.filter(({ status }) => !isFinished(status))).toEqual([]);
});

test('format.md has the keys of the store, and the store has all but the short-lived ones', async () => {
  const { keys } = await read(restoredCopy());
  const tableOf = (key: string) => /^part\/.*(?:\0|\\0)(\w+)|^(\w+)/.exec(key).slice(1).join('');
  const section = /^## Keys$([\s\S]*?)^## /m.exec(page)[1];
  const documented = Array.from(section.matchAll(/^\| `([^`]+)`/gm), (match) => tableOf(match[1]));
  expect(new Set([...keys.map(tableOf), 'notice', 'reply'])).toEqual(new Set(documented));
});

test('format.md numbers every field of a run record, and names every kind with its phases', async () => {
  const { runs } = await read(restoredCopy());
  const positions = Array.from(page.matchAll(/^\| (\d+(?:, \d+)*) +\|/gm), (match) =>
    match[1].split(', '),
  ).flat();
  expect(positions).toEqual(Object.keys(packRun({ ...runs[0], mayHaveActed: true })));

  const section = /^## Kinds and phases$([\s\S]*?)^## /m.exec(page)[1];
  const namesIn = (cell: string) => cell.match(/\w+/g);
  const documented = Array.from(section.matchAll(/^\| (`[^|]*)\|[^|]*\|([^|]*)\|/gm)).flatMap(
    ([, kinds, phases]) => namesIn(kinds).map((kind) => [kind, namesIn(phases)]),
  );
  expect(Object.fromEntries(documented)).toEqual({
    ...Object.fromEntries(Object.entries(STEP_CHARTS).map(([kind, { needs }]) => [kind, Object.keys(needs)])),
    failing: Object.keys(COMPENSATION_NEEDS).filter((phase) => !phase.startsWith('onCancel')),
    cancelling: Object.keys(COMPENSATION_NEEDS),
  });
});
