import { packProgress, unpackProgress } from '../rules/script/progress.js';
import { isAwake, NO_CHUNKS, NO_TICKETS, type RunRecord, type Ticket } from './run-record.js';
import type { StoredVisit } from './visit.js';

const HANDLER_PHASES = new Set(['running', 'settling', 'undoing', 'onCancel']);

/** Most records are saved with a claim, so only an exception is stored. It is also all that format 1 can tell. */
function usuallyHasClaim(run: RunRecord): boolean {
  return isAwake(run) && !run.isIdle && HANDLER_PHASES.has(run.phase);
}

function packChunks({ chunks, chunkCount, pinnedChunks }: RunRecord): boolean | number[] {
  return chunkCount > 0 && [chunkCount, pinnedChunks, ...chunks];
}

const TICKET_FIELDS = 5;
// Format 1 has `true` for its one chunk.
const ONE_CHUNK = [1, 0, 0];

const ALWAYS_STORED = 14;
export const FIELD_COUNT = 71;
const NO_FIELDS: unknown[] = Array(FIELD_COUNT).fill(undefined);

/** Positions are the format: add at the end. A record is written at every step, so it holds only what is in use. */
export function packRun(run: RunRecord): unknown[] {
  const { context, tickets, items, suspicion } = run;
  const stored: unknown[] = [
    run.workflow,
    run.version,
    run.sequence,
    run.createdAt,
    run.updatedAt,
    run.status,
    run.step,
    run.kind,
    run.phase,
    run.recent.values,
    run.recent.sizeBytes,
    run.timeline,
    // Every run has visits, so they share an early position.
    [run.transitions, run.visits],
    run.finishOrder,
  ];
  keep(stored, 14, run.nonce === run.id ? undefined : run.nonce);
  keep(stored, 15, run.parentId);
  keep(stored, 16, run.inherited);
  keep(stored, 17, packChunks(run));
  keep(stored, 18, run.seenOrder);
  keep(stored, 19, context.tally);
  keepTime(stored, 20, context.wakeAt);
  keep(stored, 21, context.attempt > 1 ? context.attempt : undefined);
  keepTime(stored, 22, context.deadlineAt);
  keep(stored, 23, run.error);
  keep(stored, 24, run.startedChildren);
  keep(stored, 25, run.itemCount);
  keep(stored, 26, run.timelinePages);
  keep(stored, 27, run.trace);
  keep(stored, 28, run.priority);
  keep(stored, 29, run.signalsReceived);
  keep(stored, 30, run.signalsBuffered);
  keep(stored, 31, run.hasReceipts);
  keep(stored, 32, run.hasLiterals);
  keep(stored, 33, run.groups.length > 0 ? run.groups : undefined);
  keep(stored, 34, context.pass);
  keep(stored, 35, context.repeats.length > 0 ? context.repeats : undefined);
  keep(stored, 36, context.undos);
  keep(stored, 37, run.wasCompensated);
  keep(stored, 38, run.undoErrors);
  keep(stored, 39, context.isPaused);
  keep(stored, 40, run.blockedReason);
  keep(stored, 41, run.recoveries);
  keep(stored, 42, run.mayHaveActed);
  keep(stored, 43, run.hasClaim !== usuallyHasClaim(run));
  keep(stored, 44, run.isIdle);
  keep(
    stored,
    45,
    tickets[0] && tickets.flatMap((one) => [one.queue, one.key, one.arrival, one.count, one.allowance]),
  );
  keep(stored, 46, run.arrival);
  keep(stored, 47, items && [items.ended, items.unbegun, items.sizeBytes, items.retryAt]);
  keepTime(stored, 48, run.finishedAsOf);
  keep(stored, 49, run.edition);
  keep(stored, 50, run.aliases);
  keep(stored, 51, run.codecs);
  keep(stored, 52, run.hasEmitted);
  keep(stored, 53, run.gateCount);
  keep(stored, 54, run.script && packProgress(run.script));
  keep(stored, 55, run.tags);
  keep(stored, 56, run.waitCount);
  keep(stored, 57, run.pastCount);
  keep(stored, 58, run.taken);
  keep(stored, 59, run.cancelsWithParent);
  keep(stored, 60, run.hasBoundChildren);
  keep(stored, 61, run.historyPages);
  keep(stored, 62, run.sentBack);
  keep(stored, 63, run.forkedFrom);
  keep(stored, 64, run.scriptGates);
  keep(stored, 65, run.inputDigest);
  keep(
    stored,
    66,
    suspicion && [suspicion.crashes, suspicion.loneCrashes, suspicion.turn, suspicion.isWaiting],
  );
  keep(stored, 67, run.itemCount > 0 && run.itemsKey);
  keep(stored, 68, run.merged);
  keep(stored, 69, run.hasHadOnCancel);
  keep(stored, 70, run.stepHasUndo);
  return stored;
}

function keep(stored: unknown[], position: number, value: unknown): void {
  if (value) stored.push(position, value);
}

function keepTime(stored: unknown[], position: number, time: number | undefined): void {
  if (time !== undefined) stored.push(position, time);
}

/** Format 1 has every field in its place, and only a number at position 12. */
function byPosition(stored: readonly unknown[]): readonly unknown[] {
  if (typeof stored[12] === 'number') return stored;
  const fields = NO_FIELDS.slice();
  for (let index = 0; index < ALWAYS_STORED; index++) fields[index] = stored[index];
  for (let index = ALWAYS_STORED; index < stored.length; index += 2)
    fields[stored[index] as number] = stored[index + 1];
  return fields;
}

function unpackTickets(fields: readonly unknown[] | undefined): readonly Ticket[] {
  if (fields === undefined) return NO_TICKETS;
  return Array.from({ length: fields.length / TICKET_FIELDS }, (_, index) => {
    const [queue, key, arrival, count, allowance] = fields.slice(
      index * TICKET_FIELDS,
      (index + 1) * TICKET_FIELDS,
    );
    return { queue, key, arrival, count, allowance } as Ticket;
  });
}

export function unpackRun(id: string, stored: readonly unknown[]): RunRecord {
  const fields = byPosition(stored);
  const at = <Value>(position: number, absent?: Value): Value => (fields[position] ?? absent) as Value;
  const chunks = fields[17] === true ? ONE_CHUNK : at<number[] | false>(17, false) || undefined;
  const script = at<unknown[] | undefined>(54);
  // Format 1 has only the number.
  const [transitions, visits] =
    typeof fields[12] === 'number' ? [fields[12], []] : at<[number, StoredVisit[]]>(12);
  const items = at<[number, number, number, number?] | undefined>(47);
  const suspicion = at<[number, number, number, boolean] | undefined>(66);
  const run: RunRecord = {
    id,
    workflow: at(0),
    version: at(1),
    sequence: at(2),
    nonce: at(14, id),
    parentId: at(15),
    createdAt: at(3),
    updatedAt: at(4),
    status: at(5),
    step: at(6),
    kind: at(7),
    phase: at(8),
    context: {
      attempt: at(21, 1),
      wakeAt: at(20),
      tally: at(19),
      deadlineAt: at(22),
      isPaused: at(39, false),
      pass: at(34, 0),
      repeats: at(35, []),
      undos: at(36, 0),
    },
    inherited: at(16),
    chunks: chunks?.slice(2) ?? NO_CHUNKS,
    chunkCount: chunks?.[0] ?? 0,
    pinnedChunks: chunks?.[1] ?? 0,
    recent: { values: at(9), sizeBytes: at(10) },
    hasLiterals: at(32, false),
    groups: at(33, []),
    itemCount: at(25, 0),
    itemsKey: at(67),
    seenOrder: at(18, 0),
    finishOrder: at(13),
    error: at(23),
    blockedReason: at(40),
    transitions,
    visits,
    startedChildren: at(24, 0),
    recoveries: at(41, 0),
    suspicion: suspicion && {
      crashes: suspicion[0],
      loneCrashes: suspicion[1],
      turn: suspicion[2],
      isWaiting: suspicion[3],
    },
    timeline: at(11),
    timelinePages: at(26, 0),
    priority: at(28, 0),
    signalsReceived: at(29, 0),
    signalsBuffered: at(30, 0),
    hasReceipts: at(31, false),
    wasCompensated: at(37, false),
    undoErrors: at(38, 0),
    trace: at(27),
    mayHaveActed: at(42, false),
    hasClaim: false,
    isIdle: at(44, false),
    tickets: unpackTickets(at(45)),
    arrival: at(46),
    items: items && { ended: items[0], unbegun: items[1], sizeBytes: items[2], retryAt: items[3] },
    finishedAsOf: at(48),
    edition: at(49, 0),
    aliases: at(50),
    codecs: at(51),
    hasEmitted: at(52, false),
    gateCount: at(53, 0),
    script: script && unpackProgress(script),
    tags: at(55),
    waitCount: at(56, 0),
    pastCount: at(57, 0),
    taken: at(58),
    cancelsWithParent: at(59, false),
    hasBoundChildren: at(60, false),
    historyPages: at(61, 0),
    sentBack: at(62),
    forkedFrom: at(63),
    scriptGates: at(64, 0),
    inputDigest: at(65),
    merged: at(68),
    hasHadOnCancel: at(69, false),
    stepHasUndo: at(70, false),
  };
  run.hasClaim = at<boolean>(43, false) !== usuallyHasClaim(run);
  return run;
}
