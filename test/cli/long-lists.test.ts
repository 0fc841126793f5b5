import { expect, onTestFinished, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { table, time } from '../../src/cli/layout.js';
import { toJson } from '../../src/operator/json.js';
import { RunTable } from '../../src/store/run-table.js';
import { testConnection } from '../connect/support.js';
import { begin, cliSite } from './support.js';

const empty = workflow('empty');
const COUNT = 1200;

/** The oldest run has the longest id. */
async function filled() {
  const site = await cliSite(empty);
  const ids = Array.from({ length: COUNT }, (_, index) => (index === 0 ? '長い "id", ]' : `r${index}`));
  await site.engine.dispatchMany(ids.map((id) => ({ workflow: empty, id })));
  await site.engine.close();
  return site;
}

test('a page that is read in parts is printed as the whole would be', async () => {
  const { path, cli } = await filled();
  const connection = await testConnection(path);
  const pages = [{ limit: 1 }, { limit: 500 }, { limit: 501, cursor: '900' }, { limit: 1_000_000 }];
  for (const options of [...pages, { workflow: 'none' }]) {
    const flags = Object.entries(options).flatMap(([name, value]) => [`--${name}`, String(value)]);
    const { runs, cursor } = await connection.list(options);
    expect((await cli('list', '--json', ...flags)).out).toBe(`${toJson({ runs, cursor })}\n`);
    const rows = runs.map((run) => [run.id, run.workflow, run.status, run.step ?? '', time(run.updatedAt)]);
    const lines = table([['ID', 'WORKFLOW', 'STATUS', 'STEP', 'UPDATED'], ...rows]);
    const { out, err } = await cli('list', ...flags);
    expect(out).toBe(runs.length > 0 ? `${lines.join('\n')}\n` : 'No runs.\n');
    expect(/--cursor[ =](\d+)/.exec(err)?.[1]).toBe(cursor);
  }
});

test('it reads no further than its output has been taken, and stops when the reader leaves', async () => {
  const { path } = await filled();
  const spies = [vi.spyOn(RunTable.prototype, 'get'), vi.spyOn(RunTable.prototype, 'require')];
  onTestFinished(() => void vi.restoreAllMocks());
  const { terminal, ended } = begin(['list', '--store', path, '--json', '--limit', '1000000']);
  terminal.stdout.write = ((_: string, done?: (error: Error) => void) => {
    setTimeout(() => done?.(new Error('EPIPE')), 20);
    return false;
  }) as never;
  expect((await ended).code).toBe(0);
  expect(spies.flatMap(({ mock }) => mock.calls)).toHaveLength(501);
});

test('a write to a file is over before the next begins', async () => {
  const { path } = await filled();
  const { terminal, ended } = begin(['list', '--store', path, '--json', '--limit', '1000000']);
  const underWay: number[] = [];
  let count = 0;
  terminal.stdout.write = (() => {
    underWay.push(++count);
    process.nextTick(() => count--);
    return true;
  }) as never;
  await ended;
  expect(underWay.length).toBeGreaterThan(3);
  expect(Math.max(...underWay)).toBe(1);
});
