import { readCodecs, readId, readResultOptions } from '../client/arguments.js';
import { CommandClient } from '../client/command-client.js';
import { readQuery } from '../client/filters.js';
import { readFork, readHistoryOptions, readRerun } from '../client/rerun.js';
import type { Client, FullClient, RunDetails, RunPage } from '../contract/api.js';
import type { Codec } from '../contract/codec.js';
import type { Duration } from '../contract/duration.js';
import type { Explanation, TimelineEvent } from '../contract/insight.js';
import { duration, type OptionRule, object, readOptions, readValue } from '../contract/options.js';
import type { HistoryEntry } from '../contract/rerun.js';
import { quote } from '../contract/text.js';
import { systemEnvironment } from '../engine/environment.js';
import type { Command } from '../rules/commands.js';
import { aborted, timedOut } from '../rules/refusals.js';
import { drain } from '../rules/work.js';
import { Codecs } from '../state/codecs.js';
import { copyOut } from '../state/copy.js';
import type { ValueLimits } from '../state/measure.js';
import type { State } from '../state/state.js';
import { explanationOf } from '../views/explain.js';
import type { RunSource } from '../views/source.js';
import { runsToRetry } from '../views/upstream.js';
import { post } from './http.js';
import { listingSql, pageOf, parseCursor } from './listing.js';
import { type Piece, readWhole } from './pieces.js';
import {
  type Answer,
  CONTENT_TYPE,
  DEFAULT_NAME,
  decode,
  encode,
  keyOf,
  type Query,
  RESULT_POLL_MS,
  type Reply,
  runsService,
  serviceName,
  unwrap,
} from './protocol.js';
import { EMBEDDED_CALLS, unsupported } from './unsupported.js';
import { fetchUpstream, type Outline } from './upstream.js';

export interface RestateClientOptions {
  /** Restate's ingress, such as `http://127.0.0.1:8080`. */
  url: string;
  /** Restate's admin API, which `list` needs. */
  adminUrl?: string;
  /** The workers' `name`. */
  name?: string;
  /** Sent with every request, such as `authorization`. */
  headers?: Readonly<Record<string, string>>;
  /** How long a call may go unanswered before it rejects with `unreachable`. Default 60 s. */
  timeout?: Duration;
  /** Without its codec, a value reads as `{ $codec, value }`. */
  codecs?: readonly Codec[];
}

const baseUrl: OptionRule<URL> = {
  expected: 'an http or https URL without credentials',
  parse(value) {
    const url =
      typeof value === 'string' && URL.canParse(value) ? new URL(value.replace(/\/?$/, '/')) : undefined;
    return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined;
  },
};

const headerTable: OptionRule<Record<string, string>> = {
  expected: 'an object of valid HTTP headers',
  parse(value) {
    try {
      return Object.fromEntries(new Headers(value as Record<string, string>));
    } catch {
      return undefined;
    }
  },
};

const RULES = {
  url: baseUrl,
  adminUrl: baseUrl,
  name: serviceName,
  headers: headerTable,
  timeout: duration,
  codecs: object,
};
// The widest that a worker can allow. It applies each workflow's own.
const LIMITS = { maxStateBytes: 4 * 1024 * 1024, maxDepth: 500 };
const REMEMBERED_RESULTS = 1000;
const REMEMBERED_MS = 100;
const REPEAT = 'The call may or may not have taken effect.';

/** The calls that every host has, and those on the past of one run. `rerun` takes no `dependents`. */
export interface RestateClient
  extends Client,
    Pick<FullClient, 'compensate' | 'rerun' | 'fork' | 'history'> {}

/** Gives the calls of an engine, for runs on a Restate cluster. It holds nothing open. */
export function connectRestate(options: RestateClientOptions): RestateClient {
  // The public interface adds only static types: branded ids, and the states they stand for.
  return Object.assign(new ClusterClient(options), EMBEDDED_CALLS) as unknown as RestateClient;
}

class ClusterClient extends CommandClient {
  readonly #options: ReturnType<typeof readOptions<typeof RULES>> & { url: URL; name: string };
  readonly #limits: ValueLimits;
  readonly #environment = systemEnvironment();
  /** Of runs that completed before their dispatch returned. Each is given once, and only briefly, since anyone may rerun it. */
  readonly #results = new Map<string, { state: State; until: number }>();

  constructor(options: unknown) {
    super();
    const read = readOptions(options, RULES, 'connectRestate');
    const url = read.url ?? readValue(undefined, baseUrl, 'connectRestate: option "url"');
    this.#limits = { ...LIMITS, codecs: new Codecs(readCodecs(read.codecs, 'connectRestate')) };
    this.#options = { ...read, url, name: read.name ?? DEFAULT_NAME };
  }

  async dispatch(workflow: unknown, input?: unknown, options?: unknown): Promise<string> {
    let newId: string | undefined;
    const command = this.readDispatch(workflow, input, options, () => (newId = this.#environment.newId()));
    const { id, priority } = command;
    if (command.tags) throw unsupported('dispatch: option "tags"');
    if (priority !== 0) throw unsupported('dispatch: option "priority"');
    const advice = `${REPEAT} Repeat it with { id: ${quote(id)} }, which starts no second run.`;
    const { answer, result } = await this.#call<Reply>(
      id,
      id === newId ? 'dispatch' : 'command',
      command,
      advice,
    );
    this.#unwrap(answer);
    if (result && 'value' in result)
      this.#results.set(id, { state: result.value as State, until: performance.now() + REMEMBERED_MS });
    if (this.#results.size > REMEMBERED_RESULTS)
      this.#results.delete(this.#results.keys().next().value as string);
    return id;
  }

  async result(given: unknown, options?: unknown): Promise<State> {
    const id = readId(given, 'result');
    const { timeout, signal } = readResultOptions(options);
    if (signal?.aborted) throw aborted(id, signal.reason);
    const known = this.#results.get(id);
    this.#results.delete(id);
    if (known && performance.now() < known.until) return this.#unwrap({ value: known.state });

    const controller = new AbortController();
    const abort = (): void => controller.abort(aborted(id, signal?.reason));
    signal?.addEventListener('abort', abort);
    const late =
      timeout === undefined
        ? undefined
        : this.#environment.at(Date.now() + timeout, () => controller.abort(timedOut(id, timeout)));
    try {
      for (;;) {
        const answer = await this.#call<Answer<State> | undefined>(
          id,
          'result',
          undefined,
          'The run goes on: ask again.',
          controller.signal,
        );
        if (answer === undefined) continue;
        // The message that creates the run may still be on its way.
        if (!isUnknown(answer) || isUnknown(await this.#read(id, { type: 'status' }, controller.signal)))
          return this.#unwrap(answer);
      }
    } catch (error) {
      throw controller.signal.aborted ? controller.signal.reason : error;
    } finally {
      late?.();
      signal?.removeEventListener('abort', abort);
    }
  }

  async status(id: unknown): Promise<RunDetails | undefined> {
    const answer = await this.#read<RunDetails>(readId(id, 'status'), { type: 'status' });
    return isUnknown(answer) ? undefined : this.#unwrap(answer);
  }

  async timeline(id: unknown): Promise<TimelineEvent[]> {
    return this.#unwrap(await this.#read(readId(id, 'timeline'), { type: 'timeline' }));
  }

  async history(id: unknown, options?: unknown): Promise<HistoryEntry[]> {
    const run = readId(id, 'history');
    return this.#unwrap(await this.#read(run, { type: 'history', options: readHistoryOptions(options) }));
  }

  async rerun(id: unknown, options?: unknown): Promise<unknown> {
    const command = readRerun(id, options, this.#limits);
    if (command.dependents) throw unsupported('rerun: option "dependents"');
    this.#results.delete(command.id);
    return this.#send(command.id, command);
  }

  async fork(id: unknown, options?: unknown): Promise<string> {
    const command = readFork(id, options, this.#limits, () => this.#environment.newId());
    const { forkId } = command;
    // The fork asks its original, and would wait for ever for itself, or for a fork of itself.
    unwrap(await this.#read(command.id, { type: 'isCancelled' }));
    const advice = `${REPEAT} Repeat it with { id: ${quote(forkId)} }, which starts no second run.`;
    await this.#send(forkId, command, advice);
    return forkId;
  }

  async explain(given: unknown): Promise<Explanation> {
    const id = readId(given, 'explain');
    const source = await this.#upstream(id, ['waiting_for_workflows', 'failed']);
    return drain(explanationOf(source, id, { now: Date.now(), hasOwner: true }));
  }

  async list(options?: unknown): Promise<RunPage> {
    const query = readQuery(options, parseCursor);
    const other = Object.keys(query.filter).find((key) => key !== 'status' && key !== 'workflow');
    if (other !== undefined) throw unsupported(`list: option ${quote(other)}`);
    const { adminUrl, name } = this.#options;
    if (adminUrl === undefined)
      throw unsupported('list() without option "adminUrl"', 'Pass it to connectRestate().');
    const response = await post({
      url: new URL('query', adminUrl),
      headers: { ...this.#options.headers, 'content-type': 'application/json', accept: 'application/json' },
      body: JSON.stringify({ query: listingSql(name, query) }),
      timeoutMs: this.#timeoutMs,
      advice: 'Try again.',
    });
    return copyOut(pageOf(JSON.parse(response.toString()).rows, query.limit), this.#limits.codecs.lenient);
  }

  protected checkOpen(): void {}

  protected get dataLimits(): ValueLimits {
    return this.#limits;
  }

  protected async submit(command: Command): Promise<undefined> {
    if ('queue' in command || 'filter' in command) throw unsupported(`${command.type}()`);
    if (command.type === 'cancelTree') throw unsupported('cancel: option "descendants"');
    const id = command.id as string;
    if (command.type === 'retry' && command.dependents) throw unsupported('retry: option "dependents"');
    if (command.type === 'retry' && command.dependencies) {
      for (const next of drain(runsToRetry(await this.#upstream(id, ['failed']), id, true)))
        await this.submit({ type: 'retry', id: next, dependencies: false });
      return;
    }
    await this.#send(id, command);
  }

  async #send(id: string, command: Command, advice = adviceFor(command)): Promise<unknown> {
    return this.#unwrap((await this.#call<Reply>(id, 'command', command, advice)).answer);
  }

  #upstream(id: string, statuses: readonly string[]): Promise<RunSource> {
    const outlineOf = async (run: string): Promise<Outline | undefined> => {
      const answer = await this.#read<Outline>(run, { type: 'outline' });
      return isUnknown(answer) ? undefined : unwrap(answer);
    };
    return fetchUpstream(id, outlineOf, ({ status }) => statuses.includes(status));
  }

  async #read<Value>(id: string, query: Query, signal?: AbortSignal): Promise<Answer<Value>> {
    const through = (handler: string): Promise<Answer<Value>> =>
      readWhole((piece) =>
        this.#call<Answer<Value> | Piece>(id, handler, { ...query, piece }, 'Try again.', signal),
      );
    const answer = await through('query');
    return isUnknown(answer) ? through('queryInTurn') : answer;
  }

  #unwrap<Value>(answer: Answer<Value>): Value {
    return unwrap(copyOut(answer, this.#limits.codecs.lenient));
  }

  async #call<Value>(
    id: string,
    handler: string,
    input: unknown,
    advice: string,
    signal?: AbortSignal,
  ): Promise<Value> {
    const { url: base, name, headers } = this.#options;
    const response = await post({
      url: new URL(`restate/call/${runsService(name)}/${encodeURIComponent(keyOf(id))}/${handler}`, base),
      headers: { ...headers, 'content-type': CONTENT_TYPE },
      body: encode(input),
      timeoutMs: this.#timeoutMs + (handler === 'result' ? RESULT_POLL_MS : 0),
      signal,
      id,
      advice,
    });
    return decode(response);
  }

  get #timeoutMs(): number {
    return this.#options.timeout ?? 60_000;
  }
}

function adviceFor(command: Command): string {
  const mayDouble = 'idempotencyKey' in command && command.idempotencyKey === undefined;
  return `${REPEAT} ${mayDouble ? 'Give such calls an idempotencyKey, so that they are' : 'It is'} safe to repeat.`;
}

function isUnknown(answer: Answer): boolean {
  return 'error' in answer && answer.error.code === 'unknown_run';
}
