import { expect, test } from 'vitest';
import { tempDirectory } from '../support/stores.js';
import { root, start, writeFiles } from './programs.js';

test.each([
  [{ numPassedTests: 7 }, [], '7 passed, 0 failed', 0],
  [{ numPassedTests: 7, numPendingTests: 1 }, [], '7 passed, 0 failed, 1 skipped', 0],
  [{ numPassedTests: 5, numFailedTests: 2 }, ['test'], '5 passed, 2 failed', 1],
  [{ numPassedTests: 7 }, ['lint', 'typecheck'], '7 passed, 2 failed', 1],
  [{ numPassedTests: 7 }, ['test'], '7 passed, 1 failed', 1],
  [undefined, ['install'], '0 passed, 1 failed', 1],
  [undefined, [], '0 passed, 0 failed', 1],
])('CI closes a report of %j and failed checks %j with "%s"', async (report, checks, line, exitCode) => {
  const cwd = tempDirectory();
  if (report) writeFiles(cwd, { 'tests.json': JSON.stringify(report) });
  const args = [`${root}.ci/count.mjs`, 'tests.json', ...checks];
  const { code, output } = await start(process.execPath, args, { cwd }).ended;
  expect([output.trimEnd().split('\n').at(-1), code]).toEqual([line, exitCode]);
});

test.each(['restate', 'projects'])('CI counts the %s report, and its failures once', async (check) => {
  const cwd = tempDirectory();
  writeFiles(cwd, {
    'tests.json': '{ "numPassedTests": 7 }',
    'more.json': '{ "numPassedTests": 3, "numFailedTests": 2 }',
  });
  const args = [`${root}.ci/count.mjs`, 'tests.json', `--${check}=more.json`, check];
  const { code, output } = await start(process.execPath, args, { cwd }).ended;
  expect([output.trimEnd().split('\n').at(-1), code]).toEqual(['10 passed, 2 failed', 1]);
});
