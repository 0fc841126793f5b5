import { FRESH_CONTEXT } from '../../../machines/run.js';
import type { ItemWindow } from '../../rules/items.js';
import { callKey } from '../../rules/script/calls.js';
import { newProgress } from '../../rules/script/progress.js';
import type { State } from '../../state/state.js';
import { packRun, unpackTickets } from '../run-packing.js';
import { isAwake, RunRecord } from '../run-record.js';
import type { NestedEntry } from '../timeline.js';
import { flattened } from '../timeline.js';
import type { StoredVisit } from '../visit.js';

const ALWAYS_STORED = 14;

/** The fields that have their own name at each position, from the first. */
const PLAIN_FIELDS: readonly (keyof RunRecord | undefined)[] = [
  ...([
    'workflow',
    'version',
    'sequence',
    'createdAt',
    'updatedAt',
    'status',
    'step',
    'kind',
    'phase',
  ] as const),
  ...([
    undefined,
    undefined,
    undefined,
    undefined,
    'finishOrder',
    'nonce',
    'parentId',
    'inherited',
    undefined,
  ] as const),
  ...([
    'seenOrder',
    undefined,
    undefined,
    undefined,
    undefined,
    'error',
    'startedChildren',
    'itemCount',
  ] as const),
  ...([
    'timelinePages',
    'trace',
    'priority',
    'signalsReceived',
    'signalsBuffered',
    'hasReceipts',
    'hasLiterals',
  ] as const),
  ...([
    'groups',
    undefined,
    undefined,
    undefined,
    'wasCompensated',
    'undoErrors',
    undefined,
    'blockedReason',
  ] as const),
  ...([
    'recoveries',
    'mayHaveActed',
    undefined,
    'isIdle',
    undefined,
    'arrival',
    undefined,
    'finishedAsOf',
  ] as const),
  ...([
    'edition',
    'aliases',
    'codecs',
    'hasEmitted',
    'gateCount',
    undefined,
    'tags',
    'waitCount',
    'pastCount',
  ] as const),
  ...([
    'taken',
    'cancelsWithParent',
    'hasBoundChildren',
    'historyPages',
    'sentBack',
    'forkedFrom',
    'scriptGates',
  ] as const),
];

const CONTEXT_FIELDS = {
  tally: 19,
  wakeAt: 20,
  attempt: 21,
  deadlineAt: 22,
  pass: 34,
  repeats: 35,
  undos: 36,
  isPaused: 39,
};

const PROGRESS_FIELDS = [
  ...([
    'visit',
    'from',
    'undosBefore',
    'places',
    'opened',
    'openCount',
    'awaitedRuns',
    'actingSteps',
    'isBusy',
  ] as const),
  ...(['isAdrift', 'replays', 'parkedAs', 'waitsOnlyForRuns', 'current', 'blamed', 'conflict'] as const),
];

const DESCRIBED_CALL =
  /^call ("(?:[ !#-[\]-\uffff]|\\["\\bfnrt]|\\u[\da-f]{4})*")(?: \(number (\d+) of that name\))?$/;
const LONGEST_QUOTED = 300;

const HANDLER_PHASES = ['running', 'settling', 'undoing', 'onCancel'];

/** Formats 1 and 2 have a time at position 4, and format 3 a list. */
export const isOldRecord = (row: readonly unknown[]): boolean => typeof row[4] === 'number';

/** For a record of any format that stands alone, without its waits. */
export function currentRow(id: string, row: readonly unknown[]): readonly unknown[] {
  return isOldRecord(row) ? packRun(readOldRecord(id, row)) : row;
}

export function readOldRecord(id: string, row: readonly unknown[]): RunRecord {
  const at = byPosition(row);
  const named = (pairs: Iterable<readonly [unknown, unknown]>): object =>
    Object.fromEntries(
      [...pairs].filter(([name, value]) => name !== undefined && value !== undefined && value !== null),
    );
  const [transitions, visits = []] = [at[12]].flat() as [number, StoredVisit[]?];
  // Format 1 has `true` for its one chunk.
  const [chunkCount = 0, pinnedChunks = 0, ...chunks] =
    at[17] === true ? [1, 0, 0] : ((at[17] || []) as number[]);
  const [ended, unbegun, sizeBytes, retryAt] = (at[47] ?? [0, 0, 0]) as number[];
  const progress = at[54] as unknown[] | undefined;
  const run: RunRecord = {
    ...new RunRecord({ id, nonce: id, workflow: '', version: 1, sequence: 0, createdAt: 0 }),
    ...named(PLAIN_FIELDS.map((name, position) => [name, at[position]])),
    context: {
      ...FRESH_CONTEXT,
      ...named(Object.entries(CONTEXT_FIELDS).map(([name, position]) => [name, at[position]])),
    },
    recent: { values: at[9] as State, sizeBytes: at[10] as number },
    transitions,
    visits,
    hasUntimedChildIds: true,
    timeline: flattened(at[11] as NestedEntry[]),
    chunks,
    chunkCount,
    pinnedChunks,
    tickets: unpackTickets((at[45] ?? []) as unknown[]),
    script: progress && {
      ...newProgress(),
      ...named(PROGRESS_FIELDS.map((name, index) => [name, progress[index]])),
    },
  };
  if (run.script?.current) run.script.current = keyOfCall(run.script.current);
  // Format 1 keeps no window of items.
  if (at[47] || run.itemCount > 0) run.items = { ended, unbegun, sizeBytes, retryAt } as ItemWindow;
  // Only an exception to this was stored.
  const usuallyHasClaim = isAwake(run) && !run.isIdle && HANDLER_PHASES.includes(run.phase);
  run.hasClaim = Boolean(at[43]) !== usuallyHasClaim;
  return run;
}

/** Format 2 names a script's oldest step as a message would. Undefined if that has cut the name short. */
function keyOfCall(described: string): string | undefined {
  const [, quoted, occurrence = 1] = DESCRIBED_CALL.exec(described) ?? [];
  const name = quoted === undefined ? undefined : (JSON.parse(quoted) as string);
  if (name === undefined || name.length > LONGEST_QUOTED) return undefined;
  return callKey({ name, occurrence: Number(occurrence) });
}

/** Format 1 has every field in its place. Format 2 has a list at position 12, and after the first few, pairs. */
function byPosition(row: readonly unknown[]): readonly unknown[] {
  if (typeof row[12] === 'number') return row;
  const fields = row.slice(0, ALWAYS_STORED);
  for (let index = ALWAYS_STORED; index < row.length; index += 2)
    fields[row[index] as number] = row[index + 1];
  return fields;
}
