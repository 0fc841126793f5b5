import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from 'waitstate';
import { COMPENSATION_NEEDS } from '../../machines/compensation.js';
import { STEP_CHARTS } from '../../machines/steps/index.js';
import { isFinished, RUN_STATUSES } from '../../src/contract/statuses.js';
import { CALL_METHODS } from '../../src/rules/script/calls.js';

import { allRuns, rowsUnder } from '../../src/store/audit/scan.js';
import { auditStore } from '../../src/store/audit.js';
import { FORMAT_ROW } from '../../src/store/format.js';
import { openOwnedDatabase, openSharedDatabase, verifyDatabase } from '../../src/store/open.js';
import { snapshotOf } from '../../src/store/overlay.js';
import { FIELDS, FIRST_FIELD, packRun, WORDS } from '../../src/store/run-packing.js';
import { RunRecord } from '../../src/store/run-record.js';
import { END_KEYS } from '../../src/store/wait.js';
import { collect } from '../streams/support.js';
import { ManualClock } from '../support/manual-clock.js';
import { tempDirectory } from '../support/stores.js';
import { readAt } from '../ui/dashboard.js';
import { copyOf, openWith, storedFile, upgradedCopyOf } from './engine.js';
import { finishAll } from './finish.js';
import { runsOf } from './runs.js';
import { workflowsOf } from './workflows.js';

const page = readFileSync(new URL('../../docs/format.md', import.meta.url), 'utf8');

const FORMATS = [1, 2, 3];
const NEWEST = FORMAT_ROW.version;
const restoredCopy = (format: number = NEWEST) => copyOf(format, tempDirectory());

async function read(path: string) {
  const { rows } = await verifyDatabase(path);
  const database = await openSharedDatabase(path, { readOnly: true });
  try {
    const keys = Array.from(rowsUnder(database, ''), ({ key }) => key);
    expect(keys).toHaveLength(rows);
    expect([...auditStore(database)]).toEqual([]);
    const tables = snapshotOf(database);
    for (const { key } of rowsUnder(tables, '')) keys.push(key);
    return { keys, runs: [...allRuns(tables)] };
  } finally {
    await database.close();
  }
}

test.each([
  [1, '9521e754128047ed87d2764021677131f9b323594a7e26fafbf16deef9871b09'],
  [2, '01ad714014255f2d72f61cafd03bec4fc04fc1fa60ef3b23bdc38143a9026005'],
])('the store of format %i is as its release wrote it', (format, digest) => {
  expect(
    createHash('sha256')
      .update(readFileSync(storedFile(format)))
      .digest('hex'),
  ).toBe(digest);
});

test.each(FORMATS)(
  'format %i is sound, has a run in every status, and one stopped and one failed at every kind',
  async (format) => {
    const { runs } = await read(await upgradedCopyOf(format, tempDirectory()));
    const statuses = Object.fromEntries(runs.map(({ id, status }) => [id, status]));
    expect(statuses).toMatchObject(Object.fromEntries(runsOf(format).map(({ id, status }) => [id, status])));
    expect(new Set(Object.values(statuses))).toEqual(new Set(RUN_STATUSES));

    const kindsOf = (some: typeof runs) => new Set(some.map(({ kind }) => kind));
    const kinds = Object.keys(STEP_CHARTS).filter((kind) => format > 1 || kind !== 'script');
    expect(kindsOf(runs.filter(({ status }) => !isFinished(status)))).toEqual(
      new Set([...kinds, 'failing', 'cancelling']),
    );
    expect(kindsOf(runs.filter(({ status }) => status === 'failed'))).toEqual(new Set(kinds));
  },
);

test.each(FORMATS)(
  'every run of format %i goes on to its outcome, without repeating saved work',
  async (format) => {
    const path = restoredCopy(format);
    const clock = new ManualClock();
    const { workflows, undone } = workflowsOf('new');
    const engine = await openWith(clock.environment(), await openOwnedDatabase(path, 'reject'), workflows);
    onTestFinished(() => engine.close({ timeout: 0 }));
    await finishAll(format, engine, clock, undone);
    await engine.close();
    const { runs } = await read(path);
    expect(runs.filter(({ status }) => !isFinished(status))).toEqual([]);
  },
);

test('the stored scripts have every kind of call, and each that can be open is', async () => {
  const path = restoredCopy();
  const { open, ended, tickets } = await readAt(path, ({ store: { runs, calls } }) => {
    const [waiting, running] = [runs.require('script/waiting'), runs.require('calls/running')];
    return {
      open: [...calls.openOf(waiting), ...calls.openOf(running)].map(({ method }) => method),
      ended: Array.from(
        calls.outcomesOf(waiting, waiting.script.from, waiting.script.from + 1),
        ([, { method }]) => method,
      ),
      tickets: running.tickets,
    };
  });
  expect(new Set(open)).toEqual(new Set(CALL_METHODS.filter((method) => !method.startsWith('start'))));
  expect(ended).toEqual(['step', 'step', 'startWorkflow', 'startWorkflows']);
  expect(tickets).toHaveLength(2);
});

test('a stored stream is read, and goes on from a cursor of the process that wrote it', async () => {
  const path = restoredCopy();
  const connection = await connect({ path });
  onTestFinished(() => connection.close());
  const stored = connection.stream('stream/waiting', { descendants: true });
  const [first, second] = [(await stored.next()).value, (await stored.next()).value];
  expect([first.data, second.data]).toEqual(['old', 'old 2']);

  const database = await openOwnedDatabase(path, 'reject');
  const engine = await openWith(new ManualClock().environment(), database, workflowsOf('new').workflows);
  onTestFinished(() => engine.close({ timeout: 0 }));
  expect(
    await collect(engine.stream('stream/waiting', { descendants: true, after: second.cursor })),
  ).toMatchObject([
    { type: 'reset', source: second.source },
    { data: 'new 2', source: second.source },
  ]);
});

test('format.md has the keys of the store, and the store has all but the short-lived ones', async () => {
  const { keys } = await read(restoredCopy());
  const tableOf = (key: string) => /^part\/.*(?:\0|\\0)(\w+)|^(\w+)/.exec(key).slice(1).join('');
  const section = /^## Keys$([\s\S]*?)^## /m.exec(page)[1];
  const documented = Array.from(section.matchAll(/^\| `([^`]+)`/gm), (match) => tableOf(match[1]));
  expect(new Set([...keys.map(tableOf), 'deleted', 'notice', 'reply', 'turn'])).toEqual(new Set(documented));
});

test('format.md numbers every field of a run record, and names every kind with its phases', () => {
  const rowsIn = (heading: string) =>
    Array.from(
      new RegExp(`^#+ ${heading}$([^]*?)^#`, 'm').exec(page)[1].matchAll(/^\| (\d+) +\| `([^`]*)`/gm),
      ([, number, name]) => [Number(number), name] as const,
    );
  // Each member holds a number of its own, which shows where it is packed.
  const members = Object.fromEntries(
    rowsIn('The run record').map(([position, name]) => [name, 100 + position]),
  );
  const record = {
    ...new RunRecord({ id: 'a', nonce: 'a', version: 1 } as never),
    ...members,
    recent: { values: { key: members.recent }, sizeBytes: 0 },
    lastWait: { number: members.lastWait, missing: [] },
  };
  expect(
    packRun(record)
      .slice(0, FIRST_FIELD)
      .map((value) => [value].flat().find(Number.isInteger)),
  ).toEqual(Array.from({ length: FIRST_FIELD }, (_, position) => 100 + position));
  expect(rowsIn('Fields')).toEqual([...FIELDS.entries()]);
  expect(page).toContain(`its index: ${WORDS.map((word) => `\`${word}\``).join(', ')}.`);
  expect(page).toContain(`[${END_KEYS.join(', ')}]`);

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
