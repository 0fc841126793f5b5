import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, listening } from '../support/until.js';
import { testConnection } from './support.js';

test('a connection whose store was deleted and made again refuses, and does not wait or show the old runs', async () => {
  const path = tempDirectory();
  const engine = await testEngine({ path });
  const { id } = await listening(engine, await engine.dispatch(workflow('asking').waitForApproval()));
  await engine.close();
  const connection = await testConnection(path);
  const result = codeOf(connection.result(id));
  rmSync(path, { recursive: true });
  await testEngine({ path });
  const calls = [result, codeOf(connection.status(id)), codeOf(connection.approve(id))];
  expect(await Promise.all(calls)).toEqual(Array(3).fill('store_missing'));
});
