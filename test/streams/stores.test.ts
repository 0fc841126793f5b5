import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { connect, workflow } from 'waitstate';
import { main } from '../../src/cli/main.js';
import { rowsUnder } from '../../src/store/audit/scan.js';
import { openLmdb } from '../../src/store/lmdb.js';
import { begin, cliSite, waitstate } from '../cli/support.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { eventually, listening } from '../support/until.js';
import { collect, follow, read } from './support.js';

const child = workflow('child').step('speak', (_, { emit }) => void ['a', 'b'].forEach(emit));
const parent = workflow('parent')
  .step('open', (_, { emit }) => emit({ text: 'one\ntwo' }))
  .runWorkflow(child);
const ALL = [{ text: 'one\ntwo' }, 'a', 'b'];

async function connected(path: string) {
  const connection = await connect({ path });
  onTestFinished(() => connection.close());
  return connection;
}

const readAll = async (path: string) => read((await connected(path)).stream('run', { descendants: true }));

async function finished() {
  const site = await cliSite(parent);
  await site.engine.result(await site.engine.dispatch(parent, {}, { id: 'run' }));
  return site;
}

test('a connection follows a run through a kill and into the next engine', async () => {
  const path = tempDirectory();
  const script = fileURLToPath(new URL('speaker.ts', import.meta.url));
  const owner = spawn(process.execPath, ['--import', 'tsx', script, path], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void owner.kill('SIGKILL'));
  await once(owner.stdout, 'data');
  const reader = follow((await connected(path)).stream('run'));
  await eventually(() => expect(reader.events.length).toBeGreaterThan(5));
  owner.kill('SIGKILL');
  await once(owner, 'exit');
  await testEngine({ path, workflows: [workflow('flow').step('speak', (_, { emit }) => emit('again'))] });
  await eventually(() => expect(reader.end).toBe('done'));
  expect(reader.seen()).toEqual([...Array(reader.events.length - 2).keys(), 'RESET', 'again']);
});

test('a connection waits for a dispatch that is only queued, and its close ends its readers', async () => {
  const gate = workflow('gated').waitForApproval();
  const { path, engine, reopen } = await cliSite(parent, gate);
  const gated = await engine.dispatch(gate);
  await listening(engine, gated);
  await engine.close();
  const connection = await connected(path);
  await connection.dispatch(parent, {}, { id: 'run' });
  const readers = ['run', gated, 'nobody'].map((id) => follow(connection.stream(id, { descendants: true })));
  await eventually(() => expect(readers[2].end).toBe('unknown_run'));
  await reopen();
  await eventually(() => expect([readers[0].seen(), readers[0].end]).toEqual([ALL, 'done']));
  await connection.close();
  await eventually(() => expect(readers[1].end).toBe('engine_closed'));
});

test('the command prints a line for each event, as text or JSON', async () => {
  const { engine, cli } = await finished();
  const events = await collect(engine.stream('run', { descendants: true }));
  const out = `${events[0].cursor}  open  {"text":"one\\ntwo"}\n`;
  expect(await cli('stream', 'run')).toEqual({ code: 0, out, err: '' });
  const rest = await cli('stream', 'run', '--descendants', '--json', '--after', events[0].cursor);
  expect(
    rest.out
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toEqual(events.slice(1));
  expect(await cli('stream', 'nobody')).toMatchObject({ code: 3 });
});

test('the command stops following when its output is closed', async () => {
  const flow = workflow('flow')
    .step('speak', (_, { emit }) => emit(1))
    .waitForApproval();
  const { path, engine } = await cliSite(flow);
  const id = await engine.dispatch(flow);
  const write = (_: string, done?: (error: Error) => void) =>
    Boolean(void setImmediate(() => done?.(new Error('EPIPE'))));
  const terminal = Object.assign(begin(['--version']).terminal, { stdout: { write } });
  expect(await main(['stream', id, '--store', path], terminal)).toBe(0);
});

test.each([['backup'], ['backup', '--compact'], ['salvage']])(
  '%s %s keeps streams',
  async (verb, ...flags) => {
    const { engine, cli } = await finished();
    await engine.close();
    const copy = tempDirectory();
    expect(await cli(verb, copy, ...flags)).toMatchObject({ code: 0 });
    expect(await waitstate('verify', '--store', copy)).toMatchObject({ code: 0 });
    expect(await readAll(copy)).toEqual(ALL);
  },
);

test.each([
  [
    'a chunk',
    /^part\/(?!run\0).*\0emitted/,
    'counts 1 entries in its stream, but the store holds 0',
    ALL.slice(0, 1),
  ],
  ['a head', /^part\/run\0stream/, 'lacks the head', ALL.slice(1)],
  ['a source', /^part\/run\0source/, 'lacks the record', ALL.slice(1)],
  ['a row of a feed', /^feed\//, 'does not list', ALL],
])('verify finds that %s is missing, and salvage keeps the runs', async (_, pattern, problem, kept) => {
  const { path, engine, cli } = await finished();
  await engine.close();
  const lmdb = openLmdb(path);
  const { key } = [...rowsUnder(lmdb, '')].find((row) => pattern.test(row.key));
  await lmdb.commit(new Map([[key, undefined]]));
  await lmdb.close();
  const { code, out, err } = await cli('verify');
  expect([code, out + err]).toEqual([4, expect.stringContaining(problem)]);
  const copy = tempDirectory();
  expect((await cli('salvage', copy)).out.includes('has lost its stream')).toBe(kept !== ALL);
  expect(await waitstate('verify', '--store', copy)).toMatchObject({ code: 0 });
  expect(await readAll(copy)).toEqual(kept);
});
