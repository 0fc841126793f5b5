import { quote } from '../../contract/text.js';
import { linkedDependencies } from '../../rules/dependencies.js';
import { ownedRows } from '../audit/owned-rows.js';
import { allRuns } from '../audit/scan.js';
import { isStreamRow } from '../audit/streams.js';
import { decodeRow, encodeRow } from '../codec.js';
import { bundleOf } from '../large-values.js';
import { largeValueIn, outcomesIn, packOutcomes } from '../outcome-list.js';
import type { RunRecord } from '../run-record.js';
import type { Copy } from './copy.js';
import { copyStream } from './copy-stream.js';
import type { Findings } from './findings.js';
import { isTimelinePage, type Losses } from './losses.js';
import { type Mended, mendWaits } from './waits.js';

const OUTCOME_PAGE = /^part\/.*\0calls\/\d+$/su;

/** Saves each sound run as an engine would, which builds the indexes. Gives their number. */
export async function copyRuns(copy: Copy, losses: Losses, findings: Findings): Promise<number> {
  let count = 0;
  for (const run of allRuns(copy.source.database)) {
    if (losses.has(run.id)) continue;
    const { id, workflow, status } = run;
    const note = (change: string): void =>
      findings.add({ kind: 'changed', id, workflow, status, message: `Run ${quote(id)} ${change}.` });
    const mended = mendWaits(copy, losses, run);
    const { gone } = mended;
    const [first] = gone;
    if (first !== undefined) {
      const others = gone.size > 1 ? ` and ${gone.size - 1} more` : '';
      note(`waits for the lost run ${quote(first)}${others}, which its wait now counts as missing`);
    }
    for (const _ of copyOwnRows(copy, run, mended, note)) if (copy.isFull) await copy.flush();
    for (const _ of relink(copy, run)) if (copy.isFull) await copy.flush();
    for (const _ of copyStream(copy, run, note)) if (copy.isFull) await copy.flush();
    if (lacksInput(copy, run)) {
      run.inputDigest = undefined;
      note('has lost its first input, so a dispatch with its id is accepted whatever the input');
    }
    run.hasReceipts &&= copy.source.store.mailboxes.receipts.page(id, {}, 1).length > 0;
    leaveQueue(run);
    if (run.inherited !== undefined) copy.inherit(run.inherited, run.id);
    copy.cover({
      sequence: Math.max(run.sequence, run.arrival ?? 0),
      order: Math.max(run.finishOrder, run.seenOrder),
    });
    copy.store.runs.put(run, undefined);
    count++;
    if (copy.isFull) await copy.flush();
  }
  return count;
}

function* copyOwnRows(
  copy: Copy,
  run: RunRecord,
  { rewritten }: Mended,
  note: (change: string) => void,
): Generator<void, void> {
  for (const { key, purpose } of ownedRows(copy.source.store, run)) {
    const table = key.slice(0, key.indexOf('/'));
    // Saving the record writes the first three, and the engine writes the last.
    if (table === 'timer' || table === 'tag' || table === 'gate' || table === 'ready') continue;
    if (isStreamRow(key)) continue;
    if (rewritten.has(key)) continue;
    if (OUTCOME_PAGE.test(key)) copyOutcomes(copy, key);
    else if (!copy.take(key) && purpose !== undefined) {
      // Only a timeline or a link, or the run would be lost.
      copy.take(key, encodeRow(key, isTimelinePage(key) ? [] : null));
      if (isTimelinePage(key)) note('has lost a page of its timeline');
    }
    yield;
  }
}

/** Without those whose values are lost. The run does not need them, or it would be lost too. */
function copyOutcomes(copy: Copy, key: string): void {
  const { database } = copy.source;
  const row = database.get(key);
  const kept = (row ? outcomesIn(decodeRow(key, row)) : []).filter((stored) =>
    copyValue(copy, largeValueIn(stored)),
  );
  if (kept.length > 0) copy.take(key, encodeRow(key, packOutcomes(kept)));
}

/** False if it is lost. */
function copyValue(copy: Copy, number: number | undefined): boolean {
  if (number === undefined) return true;
  const piece = copy.source.store.values.encoded(number);
  if (piece) copy.store.values.restore(number, piece);
  copy.cover({ sequence: bundleOf(number) });
  return piece !== undefined;
}

function lacksInput({ source }: Copy, { id, inputDigest }: RunRecord): boolean {
  const isLost = (number: number): boolean =>
    source.database.get(`part/${id}\0bulk${number === 0 ? '' : `/${number}`}`) === undefined;
  return typeof inputDigest === 'object' && inputDigest.some(isLost);
}

/** Nothing tells whether a link is lost, so each is made again from the run's waits. */
function* relink({ source, store }: Copy, run: RunRecord): Generator<void, void> {
  for (let number = 0; number < run.waitCount; number++)
    for (const id of linkedDependencies(source.store.waits.get(run, number)))
      yield void store.waits.dependents.add(id, run, number);
}

/** Without a ticket it is not idle, so the next engine reads it at open, and gives it its place back. */
function leaveQueue(run: RunRecord): void {
  const [ticket] = run.tickets;
  if (ticket === undefined) return;
  run.arrival = ticket.arrival;
  run.tickets = [];
  if (run.script) run.script.isBusy = true;
  // That time would make it idle again.
  if (run.items) run.items.retryAt = undefined;
}
