import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { isToken, whyForeign } from '../loopback/server.js';
import { parseJson } from '../operator/json.js';
import { isPlainObject } from '../state/state.js';

export class HttpError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

const MAX_BODY_BYTES = 1024 * 1024;

export const SECURITY_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
    ...['base-uri', 'form-action', 'frame-ancestors'].map((directive) => `${directive} 'none'`),
    "require-trusted-types-for 'script'",
  ].join('; '),
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
};

export function checkOrigin(request: IncomingMessage): void {
  const refusal = whyForeign(request);
  if (refusal) throw new HttpError(403, 'forbidden', refusal);
}

export function checkToken({ headers }: IncomingMessage, token: string): void {
  if (isToken(headers.authorization, `Bearer ${token}`)) return;
  throw new HttpError(401, 'unauthorized', 'Open the URL that "waitstate ui" printed. It holds the token.');
}

export async function readJson(request: IncomingMessage): Promise<Record<string, unknown>> {
  // Node reads no more than the declared length.
  const length = request.headers['content-length'];
  if (length === undefined)
    throw new HttpError(411, 'invalid_argument', 'The request needs a Content-Length.');
  if (Number(length) > MAX_BODY_BYTES)
    throw new HttpError(
      413,
      'limit_exceeded',
      'The dashboard sends at most 1 MiB. Use the waitstate command.',
    );
  const body = parseJson(await text(request), 'The request');
  if (isPlainObject(body)) return body;
  throw new HttpError(400, 'invalid_argument', 'The request must be a JSON object.');
}
