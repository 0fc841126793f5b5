import { createServer, type IncomingMessage } from 'node:http';
import { resolve } from 'node:path';
import { WaitstateError } from '../contract/errors.js';
import { readValue, rule } from '../contract/options.js';
import { connect } from '../index.js';
import { listen, newToken, portNumber } from '../loopback/server.js';
import { type Content, loadAssets } from './assets.js';
import { checkOrigin, checkToken, HttpError, readJson, SECURITY_HEADERS } from './guards.js';
import { type Route, routesOf } from './routes.js';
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
  const client = await connect({ path: options.path });
  const site = {
    assets,
    routes: routesOf(client, resolve(options.path)),
    token: newToken(),
  };

  const server = createServer(async (request, response) => {
    const [status, { type, body }] = await answer(site, request).then(
      (content) => [200, content] as const,
      refusalOf,
    );
    response.writeHead(status, { ...SECURITY_HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
  });
  const url = await listen(server, { host, port, token: site.token }, 'The dashboard').catch(
    async (error) => {
      await client.close();
      throw error;
    },
  );
  return {
    url,
    async close() {
      const closed = new Promise((done) => server.close(done));
      server.closeAllConnections();
      await closed;
      await client.close();
    },
  };
}

interface Site {
  readonly assets: Map<string, Content>;
  readonly routes: Map<string, Route>;
  readonly token: string;
}

/** The page itself holds no data, so it needs no token: a run's URL can then do without one. */
async function answer({ assets, routes, token }: Site, request: IncomingMessage): Promise<Content> {
  checkOrigin(request);
  const { method, url = '' } = request;
  const [path = ''] = url.split('?', 1);
  const asset = method === 'GET' ? assets.get(path) : undefined;
  if (asset) return asset;
  const route = routes.get(`${method} ${path}`);
  if (route === undefined) throw new HttpError(404, 'not_found', 'The dashboard has no such page.');
  checkToken(request, token);
  const query = Object.fromEntries(new URLSearchParams(url.slice(path.length)));
  return asJson(await route(method === 'GET' ? query : await readJson(request)));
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
