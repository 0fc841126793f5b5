import { expect, test } from 'vitest';
import { type FullClient, workflow } from 'waitstate';
import { connectRestate, serveRestate } from 'waitstate/restate';
import { systemEnvironment } from '../../src/engine/environment.js';
import { readSettings, registryOf } from '../../src/engine/settings.js';
import type { Task } from '../../src/restate/protocol.js';
import { Execution } from '../../src/restate/runner.js';
import { EMPTY_LAYER } from '../../src/state/layers.js';
import { codeOf } from '../support/until.js';
import { collect } from './support.js';

// None of these needs a server.
test('on Restate, stream and its limit are refused', async () => {
  const client = connectRestate({ url: 'http://unused.invalid' }) as FullClient;
  expect(await codeOf(collect(client.stream('run')))).toBe('unsupported');
  expect(await codeOf(serveRestate({ limits: { maxStreamBytes: 1 }, port: 0 }))).toBe('unsupported');
});

test('on Restate, an emit that nobody awaits fails its handler for good', async () => {
  const flow = workflow('flow').step('speak', (_, { emit }) => void emit('hello'));
  const registry = registryOf(readSettings({ path: 'unused', workflows: [flow] }));
  const task = { id: 'run', workflow: 'flow', version: 1, step: 'speak', state: EMPTY_LAYER } as Task;
  const execution = new Execution(task, {
    name: 'test',
    concurrency: 1,
    registry,
    environment: systemEnvironment(),
  });
  execution.start();
  const failure = { code: 'unsupported', message: expect.stringContaining('ctx.emit()') };
  expect(await execution.ending).toMatchObject({ setback: { failure, isRetryable: false } });
});
