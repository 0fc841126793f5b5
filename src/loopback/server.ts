import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { WaitstateError } from '../contract/errors.js';
import { rule } from '../contract/options.js';

// Any port, because an SSH tunnel may use another.
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

export const portNumber = rule<number>(
  'a whole number from 0 to 65535',
  (value) => typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= 65_535,
);

export function newToken(): string {
  return randomBytes(24).toString('hex');
}

/** Hashed, so that the time a comparison takes says nothing about the token. */
export function isToken(given: string | null | undefined, token: string): boolean {
  return hash('sha256', given ?? '') === hash('sha256', token);
}

/** Why a request counts as another site's, also one whose name has been pointed at this machine. */
export function whyForeign({ headers: { host = '', origin } }: IncomingMessage): string | undefined {
  if (!LOOPBACK_HOST.test(host)) return 'The Host must be localhost, 127.0.0.1 or [::1].';
  if (origin !== undefined && origin !== `http://${host}`) return 'Requests from other sites are refused.';
  return undefined;
}

/** Resolves with the URL to open. `who` begins the message if the port cannot be had. */
export async function listen(
  server: Server,
  { host = '127.0.0.1', port, token }: { host?: string; port: number; token: string },
  who: string,
): Promise<string> {
  await once(server.listen(port, host), 'listening').catch((cause: Error) => {
    const message = `${who} cannot listen on port ${port}. Choose another, or none. (${cause.message})`;
    throw new WaitstateError('invalid_argument', message, { cause });
  });
  // Such as running out of file descriptors, which must not take the process down.
  server.on('error', () => {});
  return `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/?token=${token}`;
}
