import { readId } from '../client/arguments.js';
import { readStore } from '../connect/reader.js';
import type { Connection, ListOptions } from '../contract/api.js';
import { WaitstateError } from '../contract/errors.js';
import { show } from '../contract/text.js';
import { hasOwner } from '../store/open.js';
import { rowOf, runViewOf, stateViewOf } from './run-view.js';
import type { Action, Overview, Preview, Receipt, RunRows, RunView } from './wire.js';

const PAGE_SIZE = 50;

/** `input` is the query of a GET, or the body of a POST. The client's calls check what it holds. */
export type Route = (input: Record<string, unknown>) => Promise<object>;

/** By method and path. */
export function routesOf(client: Connection, path: string): Map<string, Route> {
  const overview = async (): Promise<Overview> => ({
    ...(await client.stats()),
    path,
    hasEngine: hasOwner(path),
  });

  const runs = async ({ status, workflow, cursor }: Record<string, unknown>): Promise<RunRows> => {
    const page = await client.list({ status, workflow, cursor, limit: PAGE_SIZE } as ListOptions);
    return { runs: page.runs.map(rowOf), cursor: page.cursor };
  };

  const run = async (query: Record<string, unknown>): Promise<RunView> => {
    const id = readId(query.id, 'find');
    const explanation = await client.explain(id);
    return { ...readStore(client, (source) => runViewOf(source, id)), explanation };
  };

  const state = async ({ id }: Record<string, unknown>): Promise<Preview> =>
    readStore(client, (source) => stateViewOf(source, readId(id, 'find')));

  const action = async (body: Record<string, unknown>): Promise<Receipt> => {
    await perform(client, readId(body.id, 'action'), body as Action);
    return { hasEngine: hasOwner(path) };
  };

  return new Map<string, Route>([
    ['GET /api/overview', overview],
    ['GET /api/runs', runs],
    ['GET /api/run', run],
    ['GET /api/state', state],
    ['POST /api/action', action],
  ]);
}

async function perform(client: Connection, id: string, action: Action): Promise<void> {
  switch (action.type) {
    case 'cancel':
    case 'pause':
    case 'resume':
      return client[action.type](id);
    case 'retry':
      return client.retry(id, { dependencies: action.dependencies });
    case 'signal':
      return client.signal(id, action.name, action.data);
    case 'approve':
    case 'reject':
    case 'submitInput': {
      const { type, gateId, data } = action;
      // A loop comes back to a gate of the same name, with something else to decide.
      if (gateId === undefined) throw invalidAction('must give the id of the gate that it answers');
      return client[type](id, data, { gateId });
    }
    default:
      throw invalidAction(`has the unknown type ${show((action as { type: unknown }).type)}`);
  }
}

function invalidAction(problem: string): WaitstateError {
  return new WaitstateError('invalid_argument', `The action ${problem}.`);
}
