import { once } from 'node:events';
import { createServer, type Http2Session } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { readCodecs, readDefinition } from '../client/arguments.js';
import type { CloseOptions } from '../contract/api.js';
import type { Codec } from '../contract/codec.js';
import { WaitstateError } from '../contract/errors.js';
import { DEFAULT_LIMITS, type Limits, readLimits } from '../contract/limits.js';
import { countOrInfinity, duration, object, readOptions, rule, text } from '../contract/options.js';
import { quote } from '../contract/text.js';
import type { AnyWorkflow } from '../contract/workflow.js';
import type { Definition } from '../definition/definition.js';
import { systemEnvironment } from '../engine/environment.js';
import { DEFAULT_CONCURRENCY } from '../engine/settings.js';
import { StepFailure } from '../rules/failure.js';
import { Registry } from '../rules/registry.js';
import { describeThrown } from '../rules/thrown.js';
import { Codecs } from '../state/codecs.js';
import { DEFAULT_NAME, serviceName } from './protocol.js';
import { Runner } from './runner.js';
import { unsupported } from './unsupported.js';

export interface RestateWorkerOptions {
  /** Every definition that clients dispatch, or that has unfinished runs. Children come with their parents. */
  workflows?: readonly AnyWorkflow[];
  /** Default 9080. Zero takes any free port. */
  port?: number;
  /** Default `127.0.0.1`. With any other, set `identityKeys`. */
  host?: string;
  /** Prefixes the Restate services, so that applications can share a cluster. Default `waitstate`. */
  name?: string;
  /** Handlers running at once on this worker. Default 1,000. */
  concurrency?: number;
  limits?: Limits;
  /** Let state hold the instances of more classes. */
  codecs?: readonly Codec[];
  /** The public keys of the cluster. With them, the worker refuses any request that it did not sign. */
  identityKeys?: readonly string[];
}

export interface RestateWorker extends AsyncDisposable {
  /** Register this, or a load balancer in front of several workers, as a deployment. */
  readonly url: string;
  /** Adds or replaces a definition, and its children, on this worker. */
  register(workflow: AnyWorkflow): Promise<void>;
  /** Not cancellation: handlers that it interrupts run on another worker, with no attempt spent. */
  close(options?: CloseOptions): Promise<void>;
}

// Restate refuses a message of more than 32 MiB, and each item of a fan-out is a message.
const CEILINGS = { maxStateBytes: 4 * 1024 * 1024, maxItems: 10_000 };
const EMBEDDED_ONLY = [
  'path',
  'queues',
  'schedules',
  'durability',
  'snapshotInterval',
  'maxRecoveries',
  'retention',
  'whenLocked',
  'shared',
  'workingSet',
  'workingSetBytes',
  'inspect',
  'tracing',
];
const DEFAULT_CLOSE_TIMEOUT_MS = 10_000;
const GOODBYE_MS = 200;
// One connection carries every invocation. Past Node's default of 10, it would refuse new ones.
const SESSION_MEGABYTES = 1000;

const NO_QUEUES = {
  has: () => false,
  refusal: new StepFailure('unsupported', unsupported('option "queue"').message),
};

const RULES = {
  workflows: rule<readonly unknown[]>('an array of workflows', Array.isArray),
  port: rule<number>('a port number', (value) => Number.isInteger(value) && (value as number) >>> 16 === 0),
  host: text,
  name: serviceName,
  concurrency: countOrInfinity,
  limits: object,
  codecs: object,
  identityKeys: rule<string[]>(
    'an array of keys that start with "publickeyv1_"',
    (value) =>
      Array.isArray(value) && value.length > 0 && value.every((key) => /^publickeyv1_\w+$/.test(key)),
  ),
};

/** Serves workflows to a Restate cluster. It keeps the process alive until `close()`. */
export async function serveRestate(options: RestateWorkerOptions): Promise<RestateWorker> {
  const refused = EMBEDDED_ONLY.find(
    (key) => (options as Record<string, unknown> | undefined)?.[key] !== undefined,
  );
  if (refused) throw unsupported(`serveRestate: option ${quote(refused)}`);
  const {
    port = 9080,
    host = '127.0.0.1',
    name = DEFAULT_NAME,
    concurrency = DEFAULT_CONCURRENCY,
    identityKeys,
    ...read
  } = readOptions(options, RULES, 'serveRestate');
  const limits = { ...CEILINGS, ...readLimits(read.limits, 'serveRestate', 'invalid_argument') };
  checkLimits('serveRestate', limits);
  const codecs = new Codecs(readCodecs(read.codecs, 'serveRestate'));
  const registry = new Registry({ ...DEFAULT_LIMITS, ...limits, codecs }, NO_QUEUES, checkDefinition);
  registry.replace(
    (read.workflows ?? []).map((one, index) => readDefinition(one, `serveRestate: workflows[${index}]`)),
  );

  await checkSdk();
  const { createEndpoint } = await import('./services.js');
  const setup = { name, concurrency, registry, environment: systemEnvironment() };
  const runner = new Runner(setup);
  const server = createServer(
    { maxSessionMemory: SESSION_MEGABYTES },
    createEndpoint(setup, runner, identityKeys),
  );
  const sessions = new Set<Http2Session>();
  server.on('session', (session) => sessions.add(session.once('close', () => sessions.delete(session))));
  await once(server.listen(port, host), 'listening').catch((cause) => {
    const message = `serveRestate: cannot listen on ${quote(host)}, port ${port}: ${describeThrown(cause).message}`;
    throw new WaitstateError('invalid_argument', message, { cause });
  });

  let closing: Promise<void> | undefined;
  const shutDown = async (timeoutMs: number): Promise<void> => {
    const closed = once(server, 'close');
    server.close();
    for (const session of sessions) session.close();
    await runner.close(timeoutMs);
    // An invocation that is waiting, such as for a result, goes on elsewhere.
    const timer = setTimeout(() => {
      for (const session of sessions) session.destroy();
    }, GOODBYE_MS);
    await closed;
    clearTimeout(timer);
  };
  const close = async (given?: unknown): Promise<void> => {
    const { timeout = DEFAULT_CLOSE_TIMEOUT_MS } = readOptions(given, { timeout: duration }, 'close');
    closing ??= shutDown(timeout);
    return closing;
  };
  const address = server.address() as AddressInfo;
  return {
    url: `http://${address.family === 'IPv6' ? `[${address.address}]` : address.address}:${address.port}`,
    register: async (workflow) => void registry.replace([readDefinition(workflow, 'register')]),
    close,
    [Symbol.asyncDispose]: () => close(),
  };
}

/** Only a worker needs the SDK, so it is not installed with the package. */
async function checkSdk(): Promise<void> {
  try {
    await import('@restatedev/restate-sdk');
  } catch (cause) {
    const problem = `serveRestate: cannot load Restate's SDK: ${describeThrown(cause).message.split('\n')[0]}`;
    const advice = 'A worker needs Node 22 or later, and `npm install @restatedev/restate-sdk`.';
    throw new WaitstateError('unsupported', `${problem}. ${advice}`, { cause });
  }
}

function checkDefinition({ name, steps, limits }: Definition): void {
  const where = `Workflow ${quote(name)}`;
  checkLimits(where, limits);
  const queued = steps.find((step) => 'queue' in step && step.queue !== undefined);
  if (queued) throw unsupported(`${where}, step ${quote(queued.name)}: option "queue"`);
}

function checkLimits(where: string, limits: Limits): void {
  if (limits.maxStreamBytes !== undefined) throw unsupported(`${where}: maxStreamBytes`);
  for (const key of ['maxStateBytes', 'maxItems'] as const)
    if ((limits[key] ?? 0) > CEILINGS[key]) throw unsupported(`${where}: ${key} above ${CEILINGS[key]}`);
}
