import { once } from 'node:events';
import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { sharedDirectory, start, writeFiles } from '../package/programs.js';
import { tempDirectory } from '../support/stores.js';
import { addFromManual, addTools, node, project } from './support.js';

const scratch = sharedDirectory();
const next = join(scratch, 'node_modules/next/dist/bin/next');
const ON_LOOPBACK = ['--hostname', '127.0.0.1', '--port', '0'];

const soon = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { interval: 100, timeout: 120_000 });

beforeAll(() => {
  addTools(scratch);
  // Turbopack reads nothing above the outermost lock file.
  writeFiles(scratch, { 'package.json': '{}', 'package-lock.json': '{}' });
});

function nextApp(name: string) {
  const directory = project(join(scratch, name), 'projects/fixtures/next');
  addFromManual(
    directory,
    'next.config.mjs',
    'lib/engine.js',
    'instrumentation.js',
    'app/api/orders/route.js',
  );
  const store = join(tempDirectory(), 'store');
  const env = {
    WAITSTATE_PATH: store,
    NEXT_TELEMETRY_DISABLED: '1',
    NODE_OPTIONS: `--require ${JSON.stringify(join(directory, 'offline.cjs'))}`,
    NODE_ENV: undefined,
    HOSTNAME: '127.0.0.1',
  };

  return {
    directory,
    store,
    edit(path: string, from: string, to: string): void {
      const text = readFileSync(join(directory, path), 'utf8');
      expect(text).toContain(from);
      writeFiles(directory, { [path]: text.replace(from, to) });
    },
    async build(): Promise<void> {
      const { code, output } = await start(node, [next, 'build'], { cwd: directory, env }).ended;
      expect(code, output).toBe(0);
      expect(output).not.toMatch(/warning/i);
      expect(existsSync(store), 'the build opened the store').toBe(false);
    },
    async serve(args: string[], { cwd = directory, ...more } = {}) {
      // In a group of its own, because `next dev` serves from a child.
      const server = start(node, args, { cwd, env: { ...env, ...more }, detached: true });
      const kill = async () => {
        if (server.child.exitCode === null && server.child.signalCode === null)
          process.kill(-server.child.pid, 'SIGKILL');
        await server.ended;
      };
      onTestFinished(kill);
      const url = await soon(() => {
        expect(server.output).toMatch(/Ready/);
        return /http:\/\/127\.0\.0\.1:\d+/.exec(server.output)[0];
      });
      return { ...visitor(url, () => server.output), kill };
    },
  };
}

function visitor(url: string, log: () => string) {
  async function request(path: string, body?: object): Promise<string> {
    const response = await fetch(url + path, body && { method: 'POST', body: JSON.stringify(body) });
    expect(response.status, log()).toBe(200);
    return response.text();
  }
  return {
    log,
    orderByPage: async () => /<output>(.*?)<\/output>/.exec(await request('/order'))[1],
    orderByRoute: async () => JSON.parse(await request('/api/orders', { item: 'pot' })).id,
    pay: async (id: string) => JSON.parse(await request('/api/pay', { id })).receipt,
  };
}

async function expectPageAndRouteToDispatch(site: ReturnType<typeof visitor>): Promise<void> {
  for (let round = 0; round < 2; round++) {
    expect(await site.pay(await site.orderByPage())).toBe('cup at the old price, by post');
    expect(await site.pay(await site.orderByRoute())).toBe('pot at the old price, by post');
  }
  expect(site.log()).not.toMatch(/WAITSTATE_|error/i);
}

test('in development, an edit reaches new runs and one that was waiting', async () => {
  const app = nextApp('development');
  const site = await app.serve([next, 'dev', ...ON_LOOPBACK]);
  await expectPageAndRouteToDispatch(site);
  const waiting = await site.orderByPage();

  app.edit('lib/workflows.js', 'by post', 'by air');
  app.edit('lib/workflows.js', 'old price` }))', "new price` }))\n  .step('added', () => {})");
  await soon(async () =>
    expect(await site.pay(await site.orderByRoute())).toBe('pot at the new price, by air'),
  );
  expect(await site.pay(await site.orderByPage())).toBe('cup at the new price, by air');
  expect(await site.pay(waiting)).toBe('cup at the old price, by air');
  expect(site.log()).not.toMatch(/WAITSTATE_|error/i);
});

test('in production, a page and a route share an engine, which resumes after a kill with no request', async () => {
  const app = nextApp('production');
  // The harder case: with no setting, each bundle has a copy of the package.
  rmSync(join(app.directory, 'next.config.mjs'));
  await app.build();
  const site = await app.serve([next, 'start', ...ON_LOOPBACK]);
  await expectPageAndRouteToDispatch(site);
  const id = await site.orderByPage();
  await site.kill();

  const command = ['node_modules/.bin/waitstate', 'signal', id, 'paid', '--store', app.store];
  const { code, output } = await start(node, command, { cwd: app.directory }).ended;
  expect(code, output).toBe(0);
  await app.serve([next, 'start', ...ON_LOOPBACK]);
  await soon(() => expect(readFileSync(`${app.store}-${id}`, 'utf8')).toBe('cup at the old price, by post'));
});

test('a standalone build runs from elsewhere, and without its native modules names the setting', async () => {
  const app = nextApp('standalone');
  addFromManual(app.directory, 'next.config.mjs, standalone');
  await app.build();
  const moved = tempDirectory();
  cpSync(join(app.directory, '.next/standalone'), moved, { recursive: true, verbatimSymlinks: true });
  const cwd = join(moved, 'standalone');
  const site = await app.serve(['server.js'], { cwd, PORT: await freePort() });
  await expectPageAndRouteToDispatch(site);
  await site.kill();

  rmSync(join(cwd, 'node_modules/lmdb'), { recursive: true });
  const broken = await app.serve(['server.js'], { cwd, PORT: await freePort() });
  await soon(() =>
    expect(broken.log()).toMatch(/native module lmdb.*serverExternalPackages.*outputFileTracingIncludes/),
  );
});

/** A standalone server takes port 0 to mean 3000. */
async function freePort(): Promise<string> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return String(port);
}
