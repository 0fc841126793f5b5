import type { Tally } from '../../machines/tally.js';
import { packProgress, unpackProgress } from '../rules/script/progress.js';
import { blankRecord, NO_TICKETS, type RunRecord, type Ticket } from './run-record.js';
import type { StoredVisit } from './visit.js';

/** A record as a list. Positions are the format: add at the end. The lists in it hold nothing that is changed in place. */
export type Fields = unknown[];

/**
 * What turns one list of fields into another: positions, each followed by its new value. The complement of a position
 * is followed by how much of that field's list stays, and then by what comes after that.
 */
export type Delta = readonly unknown[];

const NONE: readonly never[] = [];
const VISIT_FIELDS = 8;
const TICKET_FIELDS = 5;

export function fieldsOf(run: RunRecord): Fields {
  const { context, recent, items, suspicion, script } = run;
  return [
    run.workflow,
    run.version,
    run.sequence,
    run.createdAt,
    run.updatedAt - run.createdAt,
    run.status,
    run.step,
    run.kind,
    run.phase,
    recent.values,
    recent.sizeBytes,
    run.timeline.slice(),
    packVisits(run.visits),
    run.transitions,
    run.finishOrder,
    run.nonce === run.id ? undefined : run.nonce,
    run.parentId,
    run.inherited,
    run.chunks,
    run.chunkCount,
    run.pinnedChunks,
    run.seenOrder,
    context.tally && packTally(context.tally),
    context.wakeAt,
    context.attempt,
    context.deadlineAt,
    context.pass,
    context.repeats,
    context.undos,
    context.isPaused,
    run.error,
    run.startedChildren,
    run.itemCount,
    run.itemsKey,
    items && [items.ended, items.unbegun, items.sizeBytes, items.retryAt],
    run.timelinePages,
    run.trace,
    run.priority,
    run.signalsReceived,
    run.signalsBuffered,
    run.hasReceipts,
    run.hasLiterals,
    run.groups,
    run.wasCompensated,
    run.undoErrors,
    run.blockedReason,
    run.recoveries,
    run.mayHaveActed,
    run.hasClaim,
    run.isIdle,
    packTickets(run.tickets),
    run.arrival,
    run.finishedAsOf,
    run.edition,
    run.aliases,
    run.codecs,
    run.hasEmitted,
    run.gateCount,
    script && packProgress(script),
    run.tags,
    run.waitCount,
    run.openWait,
    run.pastCount,
    run.taken,
    run.cancelsWithParent,
    run.hasBoundChildren,
    run.historyPages,
    run.sentBack,
    run.forkedFrom,
    run.scriptGates,
    run.inputDigest,
    suspicion && [suspicion.crashes, suspicion.loneCrashes, suspicion.turn, suspicion.isWaiting],
    run.merged,
    run.hasHadOnCancel,
    run.stepHasUndo,
  ];
}

export function recordOf(id: string, fields: Readonly<Fields>): RunRecord {
  const at = fields as readonly unknown[];
  const list = (position: number): readonly never[] | undefined => at[position] as never[] | undefined;
  const [tally, items, script, suspicion] = [list(22), list(34), list(58), list(71)];
  return {
    id,
    workflow: at[0],
    version: at[1],
    sequence: at[2],
    nonce: at[15] ?? id,
    parentId: at[16],
    createdAt: at[3],
    updatedAt: Number(at[3]) + Number(at[4]),
    status: at[5],
    step: at[6],
    kind: at[7],
    phase: at[8],
    context: {
      attempt: at[24],
      wakeAt: at[23],
      tally: tally && unpackTally(tally),
      deadlineAt: at[25],
      isPaused: at[29],
      pass: at[26],
      repeats: at[27],
      undos: at[28],
    },
    inherited: at[17],
    chunks: at[18],
    chunkCount: at[19],
    pinnedChunks: at[20],
    recent: { values: at[9], sizeBytes: at[10] },
    hasLiterals: at[41],
    groups: at[42],
    itemCount: at[32],
    itemsKey: at[33],
    seenOrder: at[21],
    finishOrder: at[14],
    error: at[30],
    blockedReason: at[45],
    transitions: at[13],
    startedChildren: at[31],
    recoveries: at[46],
    suspicion: suspicion && {
      crashes: suspicion[0],
      loneCrashes: suspicion[1],
      turn: suspicion[2],
      isWaiting: suspicion[3],
    },
    timeline: list(11)?.slice(),
    timelinePages: at[35],
    priority: at[37],
    signalsReceived: at[38],
    signalsBuffered: at[39],
    hasReceipts: at[40],
    wasCompensated: at[43],
    undoErrors: at[44],
    trace: at[36],
    mayHaveActed: at[47],
    hasClaim: at[48],
    isIdle: at[49],
    tickets: unpackTickets(list(50) ?? NONE),
    arrival: at[51],
    items: items && { ended: items[0], unbegun: items[1], sizeBytes: items[2], retryAt: items[3] },
    finishedAsOf: at[52],
    edition: at[53],
    aliases: at[54],
    codecs: at[55],
    hasEmitted: at[56],
    gateCount: at[57],
    script: script && unpackProgress(script),
    tags: at[59],
    waitCount: at[60],
    openWait: at[61],
    visits: unpackVisits(list(12) ?? NONE),
    historyPages: at[66],
    pastCount: at[62],
    taken: at[63],
    sentBack: at[67],
    forkedFrom: at[68],
    cancelsWithParent: at[64],
    hasBoundChildren: at[65],
    scriptGates: at[69],
    inputDigest: at[70],
    merged: at[72],
    hasHadOnCancel: at[73],
    stepHasUndo: at[74],
  } satisfies Record<keyof RunRecord, unknown> as unknown as RunRecord;
}

/** A row holds only what differs from these. */
export const BLANK_FIELDS: Readonly<Fields> = fieldsOf(
  blankRecord({ id: '', nonce: '', workflow: '', version: 1, sequence: 0, createdAt: 0 }),
);

export function deltaBetween(before: Readonly<Fields>, after: Readonly<Fields>): unknown[] {
  const delta: unknown[] = [];
  for (let position = 0; position < after.length; position++) {
    const was = before[position];
    const value = after[position];
    if (was === value) continue;
    let kept = 0;
    if (Array.isArray(was) && Array.isArray(value)) {
      const most = Math.min(was.length, value.length);
      while (kept < most && was[kept] === value[kept]) kept++;
      if (kept === was.length && kept === value.length) continue;
    }
    if (kept === 0) delta.push(position, value);
    else delta.push(~position, kept, (value as unknown[]).slice(kept));
  }
  return delta;
}

/** The only way in which a stored record changes: in recovery, in other processes, and when a row is read. */
export function applied(before: Readonly<Fields>, delta: Delta): Fields {
  const fields = before.slice();
  for (let place = 0; place < delta.length; ) {
    const position = delta[place++] as number;
    const value = delta[place++];
    if (position >= 0) fields[position] = value;
    else
      fields[~position] = (fields[~position] as unknown[]).slice(0, value as number).concat(delta[place++]);
  }
  return fields;
}

export const packRun = (run: RunRecord): Delta => deltaBetween(BLANK_FIELDS, fieldsOf(run));

export const unpackRun = (id: string, row: Delta): RunRecord => recordOf(id, applied(BLANK_FIELDS, row));

function packVisits(visits: readonly StoredVisit[]): unknown[] {
  const flat: unknown[] = [];
  // Null takes a third of the room that undefined does.
  for (const visit of visits)
    for (let field = 0; field < VISIT_FIELDS; field++) flat.push(visit[field] ?? null);
  return flat;
}

function unpackVisits(flat: readonly unknown[]): StoredVisit[] {
  const visits: StoredVisit[] = [];
  for (let first = 0; first < flat.length; first += VISIT_FIELDS)
    visits.push(flat.slice(first, first + VISIT_FIELDS).map((value) => value ?? undefined) as StoredVisit);
  return visits;
}

function packTally({ total, needed, settles, failed, succeeded }: Tally): unknown[] {
  return [total, needed, settles === true, failed, succeeded];
}

function unpackTally([total, needed, settles, failed, succeeded]: readonly number[]): Tally {
  return { total, needed, succeeded, failed, ...(settles && { settles }) } as Tally;
}

function packTickets(tickets: readonly Ticket[]): readonly unknown[] {
  if (tickets.length === 0) return NONE;
  return tickets.flatMap((one) => [one.queue, one.key, one.arrival, one.count, one.allowance]);
}

export function unpackTickets(flat: readonly unknown[]): readonly Ticket[] {
  if (flat.length === 0) return NO_TICKETS;
  return Array.from({ length: flat.length / TICKET_FIELDS }, (_, index) => {
    const [queue, key, arrival, count, allowance] = flat.slice(
      index * TICKET_FIELDS,
      (index + 1) * TICKET_FIELDS,
    );
    return { queue, key, arrival, count, allowance } as Ticket;
  });
}
