import { quote } from '../../contract/text.js';
import { isOwned } from '../audit/owned-rows.js';
import { auditRates } from '../audit/queues.js';
import { rowsUnder } from '../audit/scan.js';
import { decodeRow } from '../codec.js';
import { bulkListsOf, type FanOutIntent } from '../intents.js';
import { sortable } from '../keys.js';
import type { QueueSummary } from '../ready.js';
import type { Copy } from './copy.js';
import { copyBatches } from './copy-batches.js';
import { mendSchedules } from './copy-schedules.js';
import type { Findings } from './findings.js';
import type { Losses } from './losses.js';

/** Tables that follow from the runs, or are copied with them. A table that is not known here is copied whole. */
const REBUILT = new Set([
  ...[
    'format',
    'head',
    'journal',
    'run',
    'census',
    'inherited',
    'heirs',
    'notice',
    'suspect',
    'parked',
    'sweep',
    'input',
  ],
  ...['arrival', 'line', 'turn', 'holdEnd', 'feed', 'times', 'match', '~bad', '~badCall', '~lost'],
  ...['batch', 'entries', 'promised', 'dependents', 'crowd', 'value', 'deleted', 'status'],
]);

/** Copies what belongs to no one run. Call it after the runs. */
export async function copySharedRows(copy: Copy, losses: Losses, findings: Findings): Promise<void> {
  for (const _ of copyTables(copy, findings)) if (copy.isFull) await copy.flush();
  for (const _ of copySweeps(copy, losses, findings)) if (copy.isFull) await copy.flush();
  for (const _ of copyBatches(copy, findings)) if (copy.isFull) await copy.flush();
  await copy.flush();
  for (const _ of mendSchedules(copy, findings)) if (copy.isFull) await copy.flush();
  standInForPlans(copy, findings);
}

function* copyTables(copy: Copy, findings: Findings): Generator<void, void> {
  const { database, store, damage } = copy.source;
  const { summaries, holdEnds } = copy.store.ready;
  const areRatesWhole = auditRates(store).next().done;
  if (!areRatesWhole)
    findings.damage('The record of rate-limited starts is damaged, so rate limits begin afresh.');
  for (const { key, value } of rowsUnder(database, '')) {
    const [table = '', queue, name] = key.split('/');
    if (isOwned(key) || REBUILT.has(table) || (table === 'rate' && !areRatesWhole)) continue;
    if (table === 'queue')
      summaries.put(`${queue}/`, { ...(decodeRow(key, value) as QueueSummary), queued: 0, running: 0 });
    else if (table === 'inbox' && damage.gaps.touches(key))
      findings.damage(
        `The queued command ${quote(key)} is left out: it was on a stray page, and may have been applied.`,
      );
    else copy.take(key, value);
    if (table === 'hold') holdEnds.put(`${queue}/${sortable(decodeRow(key, value) as number)}${name}`, 0);
    yield;
  }
}

function* copySweeps(copy: Copy, losses: Losses, findings: Findings): Generator<void, void> {
  const { store, damage } = copy.source;
  for (const [number, intent] of store.intents.all()) {
    // The rows that these would delete have not been copied.
    if (intent.kind === 'cleanUp' || intent.kind === 'erase') continue;

    const isSound = !damage.gaps.touches(`sweep/${sortable(number)}`);
    if (intent.kind === 'fanOut') {
      if (losses.has(intent.id) || store.runs.get(intent.id) === undefined) continue;
      // Without it, the parent works out the inputs of its remaining children again.
      if (!isSound || !isWhole(copy, number, intent)) continue;
      for (const key of pagesOf(number, intent)) yield void copy.take(key);
      if (intent.inherited !== undefined) copy.inherit(intent.inherited, intent.id);
    } else if (intent.kind === 'bulk') {
      const list = sortable(number);
      if (!isSound || damage.gaps.touches(`match/${list}`, `match/${list}\u{10ffff}`))
        findings.damage(`A ${intent.type} that was under way may not reach every run.`);
      if (!isSound) continue;
      for (const name of Object.values(bulkListsOf(number)))
        for (const match of store.matches.of(name)) yield copy.store.matches.add(name, match);
    } else if (!isSound) {
      findings.damage(
        `A ${intent.kind} that began at run ${quote(intent.id)} may not have reached every run.`,
      );
      continue;
    }
    copy.store.intents.put(number, intent);
    copy.cover({ sequence: number });
    yield;
  }
}

function* pagesOf(number: number, { nextPage, pageCount }: FanOutIntent): Generator<string, void> {
  for (let page = nextPage; page < pageCount; page++) yield `input/${sortable(number)}/${page}`;
}

function isWhole({ source: { database } }: Copy, number: number, intent: FanOutIntent): boolean {
  const shared = intent.inherited === undefined ? [] : [`inherited/${intent.inherited}`];
  return [...shared, ...pagesOf(number, intent)].every((key) => database.get(key) !== undefined);
}

/** The next engine that registers the workflow replaces it. */
function standInForPlans({ source, store }: Copy, findings: Findings): void {
  for (const { workflow: name, version } of store.census.groupsWithPlans()) {
    if (source.store.plans.get(name, version) ?? store.plans.get(name, version)) continue;
    store.plans.put({ name, version, steps: [], compensateOnFailure: false, hasOnCancel: false });
    findings.damage(
      `The chart of workflow ${quote(name)} version ${version} is empty until an engine registers it.`,
    );
  }
}
