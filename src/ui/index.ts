import { createServer, type IncomingMessage } from 'node:http';
import { resolve } from 'node:path';
import { WaitstateError } from '../contract/errors.js';
import { readValue, rule } from '../contract/options.js';
import { listen, newToken, portNumber } from '../loopback/server.js';
import { type Content, loadAssets } from './assets.js';
import { checkOrigin, checkToken, HttpError, readJson, SECURITY_HEADERS } from './guards.js';
import { ROUTES } from './routes.js';
import { WatchedStore } from './watched-store.js';
import type { Refusal } from './wire.js';

interface DashboardOptions {
  /** The store's directory. */
  path: string;
  /** By default any free one. */
  port?: number | undefined;
  /** A loopback address. Default `127.0.0.1`. */
  host?: string | undefined;
  /** Where the built page is, if not in dist/page. */
  pageDirectory?: string;
}

interface Dashboard {
  /** Holds the token. */
  url: string;
  close(): Promise<void>;
}

const LOOPBACK: readonly unknown[] = ['127.0.0.1', 'localhost', '::1'];
const hostRule = rule<string>(`one of ${LOOPBACK.join(', ')}`, (value) => LOOPBACK.includes(value));

export async function serveDashboard(options: DashboardOptions): Promise<Dashboard> {
  const host = readValue(options.host ?? '127.0.0.1', hostRule, "The dashboard's host");
  const port = readValue(options.port ?? 0, portNumber, "The dashboard's port");
  const assets = await loadAssets(options.pageDirectory);
  const store = new WatchedStore(resolve(options.path));
  await store.open();
  const site = { assets, store, token: newToken() };

  const server = createServer(async (request, response) => {
    const left = new AbortController();
    response.once('close', () => left.abort());
    const cpuBefore = process.cpuUsage();
    const [status, { type, body }] = await answer(site, request, left.signal).then(
      (content) => [200, content] as const,
      refusalOf,
    );
    // The page rests by this, which unlike the time that has passed leaves out a server that was suspended.
    const timing = `cpu;dur=${process.cpuUsage(cpuBefore).user / 1000}`;
    const headers = {
      ...SECURITY_HEADERS,
      'content-type': `${type}; charset=utf-8`,
      'server-timing': timing,
    };
    response.writeHead(status, headers).end(body);
  });
  const url = await listen(server, { host, port, token: site.token }, 'The dashboard').catch(
    async (error) => {
      await store.close();
      throw error;
    },
  );
  return {
    url,
    async close() {
      const closed = new Promise((done) => server.close(done));
      server.closeAllConnections();
      await closed;
      await store.close();
    },
  };
}

interface Site {
  readonly assets: Map<string, Content>;
  readonly store: WatchedStore;
  readonly token: string;
}

/** The page itself holds no data, so it needs no token: a run's URL can then do without one. */
async function answer(
  { assets, store, token }: Site,
  request: IncomingMessage,
  signal: AbortSignal,
): Promise<Content> {
  checkOrigin(request);
  const { method, url = '' } = request;
  const [path = ''] = url.split('?', 1);
  const asset = method === 'GET' ? assets.get(path) : undefined;
  if (asset) return asset;
  const route = ROUTES.get(`${method} ${path}`);
  if (route === undefined) throw new HttpError(404, 'not_found', 'The dashboard has no such page.');
  checkToken(request, token);
  const query = Object.fromEntries(new URLSearchParams(url.slice(path.length)));
  const input = method === 'GET' ? query : await readJson(request);
  return asJson(await route(await store.open(), input, signal));
}

function refusalOf(error: Error): readonly [status: number, Content] {
  const isKnown = error instanceof HttpError || error instanceof WaitstateError;
  const refusal: Refusal = { code: isKnown ? error.code : 'internal', message: error.message };
  return [error instanceof HttpError ? error.status : statusOf(refusal.code), asJson(refusal)];
}

function statusOf(code: string): number {
  if (code === 'unknown_run') return 404;
  if (code.startsWith('invalid_')) return 400;
  return code === 'internal' || code.startsWith('store_') ? 500 : 409;
}

function asJson(value: object): Content {
  return { type: 'application/json', body: JSON.stringify(value) };
}
