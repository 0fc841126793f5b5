import { abortSignal, readId, workflowName } from '../client/arguments.js';
import type { Engine } from '../contract/api.js';
import { WaitstateError } from '../contract/errors.js';
import type { IdLike } from '../contract/ids.js';
import { flag, type OptionRule, readOptions, readValue, rule } from '../contract/options.js';
import type { AnyWorkflow } from '../contract/workflow.js';
import { internalsOf } from '../engine/internals.js';
import { portNumber } from '../loopback/server.js';
import { Feeds } from './feed.js';
import { startRelay } from './relay.js';

export interface InspectorOptions {
  /** Shows only the runs of these workflows, and those in `id`. */
  workflow?: string | AnyWorkflow | readonly (string | AnyWorkflow)[];
  /** Shows only these runs, and those of `workflow`. */
  id?: IdLike | readonly IdLike[];
  /** Also sends each run's public state to the inspector's page. Default false. */
  includeState?: boolean;
  /** On 127.0.0.1. Default: any that is free. */
  port?: number;
  /** Stops the inspector before the engine closes. */
  signal?: AbortSignal;
  /** The page that draws the events. Default `https://stately.ai/inspect`. */
  inspectorUrl?: string;
}

const list: OptionRule<unknown[]> = { expected: 'one or an array', parse: (value) => [value].flat() };

const RULES = {
  workflow: list,
  id: list,
  includeState: flag,
  port: portNumber,
  signal: abortSignal,
  inspectorUrl: rule<string>(
    'an http or https URL',
    (value) => typeof value === 'string' && URL.canParse(value) && /^https?:$/.test(new URL(value).protocol),
  ),
};

/** Serves the Stately inspector for this engine until it closes. Resolves with the URL to open. */
export async function serveInspector(engine: Engine, options?: InspectorOptions): Promise<string> {
  const where = 'serveInspector';
  const internals = internalsOf(engine, where);
  const {
    workflow,
    id,
    includeState = false,
    port = 0,
    signal,
    inspectorUrl,
  } = readOptions(options, RULES, where);
  const filter = (workflow ?? id) && {
    workflows: new Set(workflow?.map((one) => readValue(one, workflowName, `${where}: option "workflow"`))),
    ids: new Set(id?.map((one) => readId(one, where))),
  };
  const feeds = new Feeds(internals, { filter, includeState });
  const relay = await startRelay(port, new URL(inspectorUrl ?? 'https://stately.ai/inspect'), (page) =>
    feeds.serve(page),
  );
  const stop = (): void => {
    removeTap();
    signal?.removeEventListener('abort', stop);
    feeds.stop();
    relay.close();
  };
  const removeTap = internals.taps.add({ stopped: stop });
  signal?.addEventListener('abort', stop);
  try {
    // Rejects if the engine has closed, in which case the tap will never hear of it.
    await engine.stats();
    if (signal?.aborted)
      throw new WaitstateError('aborted', `${where}: the signal is aborted.`, { cause: signal.reason });
    feeds.record();
  } catch (error) {
    stop();
    throw error;
  }
  return relay.url;
}
