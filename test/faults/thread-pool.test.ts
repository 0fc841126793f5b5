import { closeSync, openSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { workflow } from 'waitstate';
import { verifyDatabase } from '../../src/store/open.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { namedPipe } from './tools.js';

const double = ({ value }) => ({ value: 2 * value });
const quick = workflow('quick').step('first', double).step('second', double);

test.for([8, 300])('%i handlers that fill the thread pool hold up no other run', async (count, context) => {
  const [path, pipe] = [tempDirectory(), namedPipe(context)];
  const seen = { started: 0, ended: 0 };
  // Opening a named pipe holds a thread until its other end is opened.
  const blocker = workflow('blocker').step('read', async () => {
    seen.started++;
    await (await open(pipe)).close();
    seen.ended++;
  });
  const engine = await testEngine({ path, workflows: [blocker, quick], snapshotInterval: 1 });
  let end: number | undefined;
  const release = () => (end ??= openSync(pipe, 'r+'));
  onTestFinished(() => closeSync(release()));

  const ids = await Promise.all(Array.from({ length: count }, () => engine.dispatch(blocker)));
  for (let value = 0; value < 20; value++)
    expect(await engine.result(await engine.dispatch(quick, { value }))).toEqual({ value: 4 * value });
  expect(seen).toEqual({ started: count, ended: 0 });

  release();
  await Promise.all(ids.map((id) => engine.result(id)));
  await engine.close();
  await verifyDatabase(path);
  expect((await (await testEngine({ path })).stats()).runs.completed).toBe(count + 20);
});
