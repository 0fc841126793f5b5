import { WaitstateError } from '../../contract/errors.js';
import type { DispatchCommand, DispatchManyCommand } from '../../rules/commands.js';
import { aboutEntry } from '../../rules/entries.js';
import { literalIdsOf } from '../../rules/literal-ids.js';
import type { Registry } from '../../rules/registry.js';
import { type Claimant, claimantOf, conflictOver } from '../../rules/taken-ids.js';
import { ROOM, type Work } from '../../rules/work.js';
import type { Batch, BatchEntry } from '../../store/batches.js';
import type { Environment } from '../environment.js';
import type { Claim } from '../runs/expected-runs.js';
import { type BatchParts, finishBatch } from '../sweeps/batches.js';
import type { Sweeps } from '../sweeps/sweeps.js';
import { Postponed } from './checked.js';
import { programFor, withCheckedInput } from './dispatch.js';

const MAX_PAGE_BYTES = 256 * 1024;
// So many entries wait for their schemas at once.
const CHECKS_AT_ONCE = 64;

export interface Parts extends BatchParts {
  readonly registry: Registry;
  readonly environment: Environment;
  readonly sweeps: Sweeps;
}

/** What another process is told. It chose the ids itself. */
export interface BatchReceipt {
  /** The batch that is creating the runs, unless they exist already. */
  readonly batch: number | undefined;
}

/** Checks every entry, and then creates the runs. */
export function* dispatchMany(
  parts: Parts,
  command: DispatchManyCommand,
): Work<string[] | BatchReceipt | Postponed> {
  const { runs } = parts;
  const entries = yield* listed(parts, command.entries);
  const claim = runs.expected.open();
  let batch: number | undefined;
  try {
    const fresh = yield* claimFresh(parts, entries, claim);
    if (fresh instanceof Promise) return new Postponed(fresh.then(() => ({ ...command, entries })));
    batch = yield* createAll(parts, fresh, claim);
  } catch (error) {
    if (claim.conflict === undefined || error !== claim.conflict) throw error;
    throw aboutEntry(
      entries.findIndex(({ id }) => id === claim.conflict?.id),
      error,
    );
  } finally {
    if (batch === undefined) runs.expected.close(claim);
  }

  // A request must leave the inbox in the commit that seals it, so its sender does the waiting.
  if (!command.isOwn) return { batch };
  const ids = entries.splice(0).map(({ id }) => id as string);
  for (const id of ids.toReversed()) yield runs.expected.has(id) ? runs.expected.until(id) : undefined;
  return ids;
}

/**
 * Creates the runs at once if they fit a page. Otherwise it saves pages, and gives the number of their batch, which
 * closes the claim. Nothing has changed for anyone else until it returns, and it throws only the claim's conflict.
 */
export function* createAll(
  parts: Parts,
  fresh: readonly BatchEntry[],
  claim: Claim,
): Work<number | undefined> {
  const { store, runs, factory, scheduler, environment } = parts;
  const pages = pagesOf(fresh, environment.batchSize);
  if (pages.length <= 1) {
    if (claim.conflict) throw claim.conflict;
    for (const entry of fresh) if (claim.ids.has(entry.id)) factory.create(entry, entry.id, entry.input);
    return undefined;
  }
  const number = ++store.head.sequence;
  const batch: Batch = { isSealed: false, pageCount: 0, nextPage: 0 };
  try {
    yield* savePages(parts, number, batch, pages, claim);
    if (claim.conflict) throw claim.conflict;
    batch.isSealed = true;
    store.batches.put(number, batch);
    runs.expected.seal(claim);
    return number;
  } finally {
    scheduler.sweep(finishBatch.bind(undefined, parts, number, batch, claim));
  }
}

function* listed(
  { registry, environment }: Parts,
  given: Iterable<DispatchCommand>,
): Work<DispatchCommand[]> {
  const { maxItems } = registry.limits;
  const entries: DispatchCommand[] = [];
  for (const entry of given) {
    if (entries.push(entry.id === undefined ? { ...entry, id: environment.newId() } : entry) > maxItems)
      throw new WaitstateError(
        'limit_exceeded',
        `dispatchMany: there are more than maxItems (${maxItems}) entries.`,
      );
    yield;
  }
  return entries;
}

/** The entries whose runs do not exist. A promise if a schema has yet to answer: `entries` then has its output. */
function* claimFresh(
  parts: Parts,
  entries: DispatchCommand[],
  claim: Claim,
): Work<BatchEntry[] | Promise<void>> {
  const { registry, runs, sweeps } = parts;
  const fresh: BatchEntry[] = [];
  const asking: [index: number, first?: Postponed][] = [];
  for (const [index, sent] of entries.entries()) {
    yield;
    const id = sent.id as string;
    // The rows of a pruned run with this id are still being deleted.
    while (sweeps.hasAny(id, 'erase')) yield (resume) => sweeps.afterAll(id, resume, 'erase');
    try {
      const claimant = claimantOf(sent);
      const twin = claim.ids.get(id);
      const owner = twin ?? runs.expected.ownerOf(id) ?? runs.store.states.ownerOfId(runs.peek(id));
      const conflict = owner && conflictOver(id, owner, claimant);
      if (conflict) throw conflict;
      // Of the entries that share an id, the strictest judges a run that overtakes the call.
      if (!owner || (twin && !claimant.ifExists)) claim.ids.set(id, claimant);
      if (owner) continue;
      const entry = asking.length > 0 ? undefined : withCheckedInput(registry, sent);
      if (entry === undefined || entry instanceof Postponed) asking.push([index, entry]);
      else {
        entries[index] = entry;
        fresh.push(toBatchEntry(registry, entry, claimant));
      }
    } catch (error) {
      throw aboutEntry(index, error);
    }
  }
  return asking.length > 0 ? askSchemas(parts, entries, asking) : fresh;
}

async function askSchemas(
  { registry, environment, scheduler }: Parts,
  entries: DispatchCommand[],
  asking: readonly [index: number, first?: Postponed][],
): Promise<void> {
  const ask = async ([index, first]: (typeof asking)[number]): Promise<void> => {
    try {
      const outcome = first ?? withCheckedInput(registry, entries[index] as DispatchCommand);
      entries[index] = (outcome instanceof Postponed ? await outcome.command : outcome) as DispatchCommand;
    } catch (error) {
      throw aboutEntry(index, error);
    }
  };
  for (let from = 0; from < asking.length; from += CHECKS_AT_ONCE) {
    // Promises that are already settled would never give the event loop a turn.
    if (from > 0) await new Promise<void>((resolve) => environment.defer(resolve));
    if (scheduler.phase !== 'open') return;
    await Promise.all(asking.slice(from, from + CHECKS_AT_ONCE).map(ask));
  }
}

function toBatchEntry(registry: Registry, command: DispatchCommand, { inputDigest }: Claimant): BatchEntry {
  const { workflow, priority, tags, trace, input } = command;
  const { definition } = programFor(registry, command);
  const { version, deadlineMs } = definition;
  const literals = command.literals ?? literalIdsOf(definition);
  return {
    id: command.id as string,
    workflow,
    version,
    deadlineMs,
    literals,
    priority,
    tags,
    trace,
    input,
    inputDigest,
  };
}

function pagesOf(entries: readonly BatchEntry[], size: number): BatchEntry[][] {
  const pages: BatchEntry[][] = [];
  let page: BatchEntry[] | undefined;
  let pageBytes = 0;
  for (const entry of entries) {
    if (page === undefined || page.length >= size || pageBytes >= MAX_PAGE_BYTES) {
      page = [];
      pageBytes = 0;
      pages.push(page);
    }
    page.push(entry);
    pageBytes += entry.input.sizeBytes;
  }
  return pages;
}

function* savePages(
  { store }: Parts,
  number: number,
  batch: Batch,
  pages: BatchEntry[][],
  claim: Claim,
): Work {
  for (const page of pages) {
    if (claim.conflict) return;
    store.batches.putPage(number, batch.pageCount++, page);
    store.batches.put(number, batch);
    yield ROOM;
  }
}
