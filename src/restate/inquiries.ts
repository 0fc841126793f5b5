import type { ObjectContext } from '@restatedev/restate-sdk';
import type { Seed } from '../engine/commands/fork-seed.js';
import { Store } from '../store/store.js';
import { StartedChildren } from './children.js';
import { packed } from './journal.js';
import { type Piece, readWhole } from './pieces.js';
import type { Answer, Message, Query } from './protocol.js';
import { toRun } from './sending.js';
import type { Setup } from './setup.js';
import type { Shards } from './shards.js';
import type { StoredRun } from './stored-run.js';

/**
 * Adds to a command what its turn must know of other runs. The run stays locked while it asks, which is safe because
 * only a parent asks its children, and only a fork that does not exist yet asks its original.
 */
export async function withInquiries(
  context: ObjectContext,
  setup: Setup,
  stored: StoredRun,
  message: Message,
): Promise<Message> {
  const ask = <Value>(id: string, query: Query): Promise<Answer<Value>> =>
    readWhole((piece) =>
      context.genericCall({
        ...toRun(setup, id, 'queryInTurn', { ...query, piece }),
        outputSerde: packed<Answer<Value> | Piece>(),
      }),
    );
  if (message.type === 'fork' && !stored.shards.hasOwnRecord)
    return { ...message, seed: await ask<Seed>(message.id, { type: 'seed', command: message }) };
  if (message.type !== 'retry') return message;
  const boundIn = (shards: Shards): [string, number][] => {
    const store = new Store(shards);
    const record = store.runs.get(stored.id);
    return record?.status === 'failed' && record.hasBoundChildren
      ? [...new StartedChildren(store, stored.ledger).bound()]
      : [];
  };
  const bound = await stored.view(boundIn, () => []);
  const answers = bound.map(([id]) =>
    context.genericCall({
      ...toRun(setup, id, 'queryInTurn', { type: 'isCancelled', piece: 0 }),
      outputSerde: packed<Answer<boolean>>(),
    }),
  );
  const cancelledChildren = new Map<string, number>();
  for (const [index, [id, tick]] of bound.entries()) {
    const answer = await answers[index];
    if (answer && 'value' in answer && answer.value) cancelledChildren.set(id, tick);
  }
  return { ...message, cancelledChildren };
}
