import { WaitstateError } from '../contract/errors.js';
import { escapeControls } from '../contract/text.js';
import { clip, describeThrown } from '../rules/thrown.js';

export interface Post {
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Uint8Array | string;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal | undefined;
  /** The run concerned, and how to try again safely. */
  readonly id?: string;
  readonly advice: string;
}

const MAX_BODY_LENGTH = 300;

/** The response's body. Any way of not getting one is `unreachable`. */
export async function post({
  url,
  headers,
  body,
  timeoutMs,
  signal: given,
  id,
  advice,
}: Post): Promise<Buffer> {
  const unreachable = (problem: string, cause?: unknown): WaitstateError =>
    new WaitstateError('unreachable', `Restate at ${url.origin} ${problem}. ${advice}`, { id, cause });
  // Not AbortSignal.timeout(): one that only any() refers to can be collected, and then it never fires.
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), Math.min(timeoutMs, 2 ** 31 - 1));
  const signal = given ? AbortSignal.any([given, late.signal]) : late.signal;
  let response: Response;
  let bytes: Buffer;
  try {
    response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'error' });
    bytes = Buffer.from(await response.arrayBuffer());
  } catch (cause) {
    const thrown = describeThrown(cause);
    const problem = late.signal.aborted
      ? 'did not answer in time, perhaps for want of a worker'
      : `could not be reached: ${thrown.cause?.message || thrown.message}`;
    throw unreachable(problem, cause);
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return bytes;
  const hint =
    response.status === 404 ? ' (is a worker registered as a deployment, under the same name?)' : '';
  throw unreachable(
    `answered ${response.status}${hint}: ${escapeControls(clip(bytes.toString(), MAX_BODY_LENGTH))}`,
  );
}
