import type { OpenCall } from '../rules/script/calls.js';

/** An open call as it is stored. It shares with the call only what is never changed in place. */
export type PackedCall = readonly unknown[];

/** What follows the members that all calls have. A delay has none. */
const [STEP, RUNS, SIGNAL, GATE] = [1, 2, 3, 4];
const FIRST_DETAIL = 14;
const [DORMANT, ABORTABLE, SCHEMA, UNDO] = [1, 2, 4, 8];

export function packCall(call: OpenCall): PackedCall {
  const { name, occurrence, method, startedAt, after, number, wakeAt, endsAt, signature, lineage } = call;
  const { decision, step, runs, signal, gate } = call;
  const flags =
    (call.isDormant ? DORMANT : 0) |
    (call.isAbortable ? ABORTABLE : 0) |
    (call.hasSchema ? SCHEMA : 0) |
    (call.hasUndo ? UNDO : 0);
  const list: unknown[] = [
    name,
    occurrence,
    method,
    startedAt,
    after,
    number,
    wakeAt,
    endsAt,
    flags,
    signature,
    lineage,
    decision?.place,
    decision?.as,
    decision?.cycle,
  ];
  if (step) list.push(STEP, step.attempt, step.mayHaveActed);
  else if (runs) list.push(RUNS, runs.number, runs.width, runs.order, runs.seenOrder, runs.tally);
  else if (signal) list.push(SIGNAL, signal.match, signal.next, signal.matched);
  else if (gate) list.push(GATE, gate.kind, gate.id, gate.prompt, gate.answer);
  return list;
}

export function unpackCall(list: PackedCall): OpenCall {
  const [
    name,
    occurrence,
    method,
    startedAt,
    after,
    number,
    wakeAt,
    endsAt,
    bits,
    signature,
    lineage,
    place,
    as,
    cycle,
  ] = list;
  const [kind, first, second, third, fourth, fifth] = list.slice(FIRST_DETAIL);
  const flags = bits as number;
  return {
    name,
    occurrence,
    method,
    startedAt,
    after,
    signature,
    lineage,
    number,
    wakeAt,
    endsAt,
    decision: as === undefined ? undefined : { place, as, cycle },
    isDormant: (flags & DORMANT) > 0,
    isAbortable: (flags & ABORTABLE) > 0,
    hasSchema: (flags & SCHEMA) > 0,
    hasUndo: (flags & UNDO) > 0,
    step: kind === STEP ? { attempt: first, mayHaveActed: second } : undefined,
    runs:
      kind === RUNS
        ? { number: first, width: second, order: third, seenOrder: fourth, tally: fifth }
        : undefined,
    signal: kind === SIGNAL ? { match: first, next: second, matched: third } : undefined,
    gate: kind === GATE ? { kind: first, id: second, prompt: third, answer: fourth } : undefined,
  } as OpenCall;
}
