import { expect, test, vi } from 'vitest';
import { serveRestate } from 'waitstate/restate';
import { rejection } from '../support/until.js';

vi.mock('@restatedev/restate-sdk', () => {
  throw new Error('Cannot find package');
});

test('a worker without the SDK says what to install', async () => {
  expect(await rejection(serveRestate({ port: 0 }))).toMatchObject({
    code: 'unsupported',
    message: expect.stringContaining('npm install @restatedev/restate-sdk'),
  });
});
