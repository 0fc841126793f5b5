import { expect, test } from 'vitest';
import { tempDirectory } from '../support/stores.js';
import { addressOf, launch } from './launch.js';

async function serve(store: string) {
  const program = launch('http-service.ts', store);
  const address = await addressOf(program);
  const call = async (method: string, path: string, body?: unknown) => {
    const response = await fetch(address + path, { method, body: JSON.stringify(body) });
    return { status: response.status, body: await response.json() };
  };
  return { program, address, call };
}

test('on SIGTERM the service aborts a slow step and exits, and its next start has every run', async () => {
  const store = tempDirectory();
  const first = await serve(store);
  expect(first.address).toMatch(/^http:\/\/127\.0\.0\.1:/);
  await first.call('PUT', '/orders/quick', { items: ['tea', 'cups'] });
  await first.call('PUT', '/orders/slow', { items: ['oak'], packingMs: 3_600_000 });
  await first.call('PUT', '/shipments/both', { orderIds: ['quick', 'slow'] });
  await first.call('GET', '/runs/quick/result');

  first.program.child.kill('SIGTERM');
  expect(await first.program.ended).toEqual({ code: 0, output: `Listening on ${first.address}\nStopped\n` });

  const { call } = await serve(store);
  expect((await call('GET', '/runs/slow')).body).toMatchObject({ status: 'running', step: 'pack' });
  expect((await call('GET', '/runs/both')).body).toMatchObject({
    status: 'waiting_for_workflows',
    waitDetails: { matched: ['quick'], remaining: ['slow'] },
  });
  expect((await call('PUT', '/orders/quick', { items: ['other'] })).status).toBe(409);
  expect(await call('PUT', '/orders/quick', { items: ['tea', 'cups'] })).toEqual({
    status: 202,
    body: { id: 'quick' },
  });
  await call('PUT', '/shipments/one', { orderIds: ['quick'] });
  expect((await call('GET', '/runs/one/result')).body.parcels).toEqual(['tea + cups']);
});

test('the service answers bad requests, and goes on', async () => {
  const { call, address } = await serve(tempDirectory());
  const statusOf = async (...request: Parameters<typeof call>) => (await call(...request)).status;
  expect((await fetch(`${address}/orders/a`, { method: 'PUT', body: '{' })).status).toBe(400);
  expect(await statusOf('PUT', '/orders/a', null)).toBe(400);
  expect(await statusOf('PUT', '/orders/a', { items: [1] })).toBe(400);
  expect(await statusOf('PUT', '/orders/%00', { items: [] })).toBe(400);
  expect(await statusOf('GET', '/runs/%')).toBe(400);
  expect(await statusOf('GET', '/runs/a')).toBe(404);
  expect(await statusOf('GET', '/')).toBe(404);
  expect(await statusOf('PUT', '/shipments/a', { orderIds: ['nobody'] })).toBe(202);
  expect(await statusOf('PUT', '/orders/a', { items: [] })).toBe(409);
  expect((await call('GET', '/runs/a/result')).body.code).toBe('wait_unsatisfiable');
});
