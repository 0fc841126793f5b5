import type { Refusal } from '../wire.js';
import { recall, remember } from './storage.js';

export const UNREACHABLE = {
  code: 'unreachable',
  message:
    'The dashboard’s server is not answering, so what you see may be out of date. Trying again. If “waitstate ui” was restarted, open the URL that it printed: its port and token are new.',
};

/** `cpuMs` is what the answer cost the server. */
export type Reply<Data> = ({ data: Data; refusal?: undefined } | { data?: Data; refusal: Refusal }) & {
  cpuMs?: number;
};

let token: string | undefined;

/** Takes the token out of the address bar, so that a copied link gives nothing away. */
export function takeToken(): void {
  const url = new URL(location.href);
  token = url.searchParams.get('token') ?? recall('token');
  url.searchParams.delete('token');
  history.replaceState(history.state, '', url);
}

/** With a `body` it is a POST. */
export async function request<Data>(path: string, body?: string, signal?: AbortSignal): Promise<Reply<Data>> {
  const ask = (bearer: string | undefined): Promise<Response> =>
    fetch(`api/${path}`, {
      method: body ? 'POST' : 'GET',
      body,
      signal,
      headers: { authorization: `Bearer ${encodeURIComponent(bearer ?? '')}` },
    });
  try {
    // Tabs share only a token that has worked, so one that is opened from an old URL locks nobody out.
    let tried = token;
    let response = await ask(tried);
    if (response.status === 401 && recall('token') !== tried) {
      tried = recall('token');
      response = await ask(tried);
    }
    if (response.ok && tried !== undefined) {
      token = tried;
      remember('token', tried);
    }
    const cpuMs = Number(response.headers.get('server-timing')?.split('=')[1] ?? 0);
    return response.ok ? { data: await response.json(), cpuMs } : { refusal: await response.json() };
  } catch {
    return { refusal: UNREACHABLE };
  }
}
