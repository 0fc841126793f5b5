import { createServer, type ServerResponse } from 'node:http';
import { isToken, listen, newToken, whyForeign } from '../loopback/server.js';
import { bridgePage } from './page.js';

// The inspector's page must not learn the token from a Referer.
const HEADERS = {
  'cache-control': 'no-store',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

/** Serves the bridge page, and hands each request for events to `serve`. */
export async function startRelay(
  port: number,
  inspector: URL,
  serve: (page: ServerResponse) => void,
): Promise<{ url: string; close(): void }> {
  const token = newToken();
  const { html, policy } = bridgePage(inspector);
  const server = createServer((request, response) => {
    const answer = (status: number, type: string): ServerResponse =>
      response.writeHead(status, {
        ...HEADERS,
        'content-security-policy': policy,
        'content-type': `${type}; charset=utf-8`,
      });
    const [path, query] = (request.url ?? '').split('?');
    const hasToken = isToken(new URLSearchParams(query).get('token'), token);
    const refusal = whyForeign(request) ?? (hasToken ? undefined : 'Open the whole URL, with its token.');
    if (refusal) answer(403, 'text/plain').end(refusal);
    else if (request.method !== 'GET' || (path !== '/' && path !== '/events'))
      answer(404, 'text/plain').end('Not found.');
    else if (path === '/') answer(200, 'text/html').end(html);
    else {
      // Catching up reads the store, which may be damaged.
      try {
        serve(answer(200, 'text/event-stream'));
      } catch {
        response.destroy();
      }
    }
  });
  return {
    url: await listen(server, { port, token }, 'serveInspector'),
    close() {
      server.close();
      // A turn later, when what was written last has left.
      setImmediate(() => server.closeAllConnections());
    },
  };
}
