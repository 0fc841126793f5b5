import type { ObjectSharedContext } from '@restatedev/restate-sdk';
import { readRequest } from '../client/requests.js';
import { sourceOf } from '../connect/reader.js';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { type Seed, seedOf } from '../engine/commands/fork-seed.js';
import { codeIn } from '../engine/runs/rewinding.js';
import type { ForkCommand } from '../rules/commands.js';
import { unknownRun } from '../rules/refusals.js';
import type { Registry } from '../rules/registry.js';
import { describeThrown } from '../rules/thrown.js';
import { drain } from '../rules/work.js';
import { VERBATIM } from '../state/codecs.js';
import { failedWaitsOf } from '../store/awaited-runs.js';
import { pageOf } from '../store/outcome-pages.js';
import type { RunRecord } from '../store/run-record.js';
import { Store } from '../store/store.js';
import { historyOf } from '../views/history.js';
import type { RunSource } from '../views/source.js';
import { detailsOf } from '../views/status.js';
import { timelineOf } from '../views/timeline.js';
import { wayBackTo } from '../views/way-back.js';
import { type Piece, pieceOf } from './pieces.js';
import { type Answer, answerOf, type Query, type Read } from './protocol.js';
import type { Setup } from './setup.js';
import type { Shards } from './shards.js';
import { StoredRun } from './stored-run.js';

/** With `isInTurn`, nothing can change the run meanwhile. */
export async function read(
  context: ObjectSharedContext,
  { registry }: Setup,
  query: Read,
  isInTurn: boolean,
): Promise<Answer | Piece> {
  const stored = await StoredRun.read(context);
  const { id } = stored;
  const recover = (cause: unknown): WaitstateError => {
    // The client repeats a read with this answer in turn.
    if (!isInTurn) return unknownRun(id);
    if (cause instanceof WaitstateError) return cause;
    const message = `Run ${quote(id)} cannot be read: ${describeThrown(cause).message}`;
    return new WaitstateError('store_corrupt', message, { id, cause });
  };
  const answer = answerOf(await stored.view((shards) => valueFor(query, id, shards, registry), recover));
  return pieceOf(answer, query.piece);
}

function valueFor(query: Query, id: string, shards: Shards, registry: Registry): unknown {
  const source = { ...sourceOf(new Store(shards), VERBATIM), hasAllRuns: false };
  const record = source.peek(id);
  if (record === undefined) return unknownRun(id);
  const plan = registry.get(record.workflow, record.version)?.plan;
  if (plan) source.store.plans.put(plan);
  switch (query.type) {
    case 'outline':
      return { rows: shards.outline(outlinedParts(source.store, record)), plan };
    case 'status':
      return drain(detailsOf(source, id));
    case 'timeline':
      return timelineOf(source, id);
    case 'history':
      return drain(historyOf(source, id, query.options));
    case 'isCancelled':
      return record.status === 'cancelled' || record.kind === 'cancelling';
    case 'seed':
      return seedFor(source, registry, record, readRequest(query.command, registry) as ForkCommand);
  }
}

function outlinedParts(store: Store, run: RunRecord): string[] {
  const waits = [
    run.openWait ?? [],
    ...Array.from(store.calls.openOf(run), ({ runs }) => runs?.number ?? []),
    ...failedWaitsOf(store, run).map(({ number }) => number),
  ].flat();
  return [
    ...waits.flatMap((number) => (number === run.lastWait?.number ? [] : `wait/${number}`)),
    ...(run.script?.blamed ?? []).map((place) => `calls/${pageOf(place)}`),
  ];
}

function seedFor(
  source: RunSource,
  registry: Registry,
  record: RunRecord,
  { from, patch }: ForkCommand,
): Seed {
  const code = codeIn(registry);
  code.check(record, undefined);
  const seed = seedOf(
    { store: source.store, registry },
    record,
    drain(wayBackTo(source, code, record, from)),
    patch,
  );
  return { ...seed, outcomes: [...seed.outcomes] };
}
