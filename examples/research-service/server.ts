// It has no sign-in, so it answers only this machine. A real service takes the tenant from its session, and
// checks that each run which a request names is that tenant's.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { type Engine, type ErrorCode, WaitstateError } from 'waitstate';
import { z } from 'zod';
import { model } from './model.js';
import { research } from './workflows.js';

const MAX_BODY_BYTES = 4096;

const HTTP_STATUS: Partial<Record<ErrorCode, number>> = {
  invalid_argument: 400,
  invalid_id: 400,
  invalid_input: 400,
  unknown_run: 404,
  id_conflict: 409,
  not_waiting: 409,
  already_finished: 409,
  engine_closed: 503,
};

const answer = z.object({ gateId: z.string(), isApproved: z.boolean() });

class BadRequest extends Error {}

export function serverFor(engine: Engine): Server {
  return createServer((request, response) => {
    route(engine, request, response).catch((error: Error) => {
      // A browser reconnects to a stream that breaks off.
      if (response.headersSent) response.destroy();
      else send(response, statusFor(error), { message: error.message });
    });
  });
}

async function route(engine: Engine, request: IncomingMessage, response: ServerResponse): Promise<void> {
  // A browser keeps other sites from reading or sending a PUT, unless they point a name of their own here.
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(request.headers.host ?? ''))
    return send(response, 403, { message: 'Use 127.0.0.1 or localhost.' });
  const [path = ''] = (request.url ?? '').split('?');
  const id = decodeURIComponent(/^\/runs\/([^/]+)/.exec(path)?.[1] ?? '');

  switch (`${request.method} ${path.replace(/^\/runs\/[^/]+/, '/runs/:id')}`) {
    case 'GET /':
      return sendFile(response, 'page.html', 'text/html');
    case 'GET /page.js':
      return sendFile(response, 'page.js', 'text/javascript');
    case 'GET /model':
      return send(response, 200, { provider: model.provider, modelId: model.modelId });
    case 'PUT /runs/:id':
      // The workflow's schema checks the body. The client chooses the id, so a repeat starts nothing twice.
      await engine.dispatch(research.name, await readBody(request), { id });
      return send(response, 202, { id });
    case 'GET /runs/:id/events':
      return sendEvents(engine, id, request.headers['last-event-id']?.toString(), response);
    case 'GET /runs/:id/questions':
      return send(response, 200, await questionsOf(engine, id));
    case 'PUT /runs/:id/answer': {
      // With the gate's id, a stale page cannot answer a later question.
      const { gateId, isApproved } = answer.parse(await readBody(request));
      await engine[isApproved ? 'approve' : 'reject'](id, undefined, { gateId });
      return send(response, 200, { id });
    }
    default:
      return send(response, 404, { message: 'No such route.' });
  }
}

/** The tokens of the run and of its agents. A browser that reconnects says which event it had last. */
async function sendEvents(
  engine: Engine,
  id: string,
  after: string | undefined,
  response: ServerResponse,
): Promise<void> {
  const gone = new AbortController();
  const { signal } = gone;
  response.on('close', () => gone.abort());
  // The headers go with the first event, so an unknown run can still be answered with 404.
  response.setHeader('content-type', 'text/event-stream');
  for await (const event of engine.stream(id, { after, descendants: true, signal })) {
    const hasRoom = response.write(`id: ${event.cursor}\ndata: ${JSON.stringify(event)}\n\n`);
    if (!hasRoom) await once(response, 'drain', { signal });
  }
  const run = await engine.status(id);
  response.end(
    `event: end\ndata: ${JSON.stringify({ status: run?.status, error: run?.error?.message })}\n\n`,
  );
}

/** The open gates of a run, and of all the runs that it is waiting for. */
async function questionsOf(engine: Engine, id: string): Promise<object[]> {
  const run = await engine.status(id);
  const questions: object[] = [];
  for (const { gateId, prompt, waitDetails } of run ? (run.waits ?? [run]) : []) {
    if (gateId) questions.push({ id, gateId, prompt });
    for (const other of waitDetails?.remaining ?? []) questions.push(...(await questionsOf(engine, other)));
  }
  return questions;
}

async function readBody(request: IncomingMessage): Promise<object> {
  if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES))
    throw new BadRequest(`Send a Content-Length of at most ${MAX_BODY_BYTES}.`);
  return z.looseObject({}).parse(await json(request));
}

function statusFor(error: Error): number {
  if (error instanceof WaitstateError) return HTTP_STATUS[error.code] ?? 500;
  return [BadRequest, SyntaxError, URIError, z.ZodError].some((kind) => error instanceof kind) ? 400 : 500;
}

function send(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

async function sendFile(response: ServerResponse, name: string, type: string): Promise<void> {
  const body = await readFile(new URL(name, import.meta.url));
  response.setHeader('content-security-policy', `script-src 'self'; frame-ancestors 'none'`);
  response.writeHead(200, { 'content-type': `${type}; charset=utf-8` }).end(body);
}
