import { setImmediate as nextTurn } from 'node:timers/promises';
import { quote } from '../contract/text.js';
import { isRunData, isRunEntry, warnOfBadEntry } from './bad-rows.js';
import { BAD_CHECKSUM, corrupt, matchesChecksum, problemOf } from './codec.js';
import type { DataFile } from './data-file.js';
import { FORMAT_KEY } from './format.js';
import { INDEXES, tableOf } from './mending/indexes.js';
import { PageWalk, type Span } from './page-walk.js';
import { RETIRED_TABLES } from './upgrade/retired.js';

export interface VerifyProgress {
  readonly checkedRows: number;
  readonly totalRows: number;
}

type RowCheck = typeof problemOf;

/** Up to this size, every open checks the whole store. */
const SMALL_STORE_BYTES = 4 * 2 ** 20;
const BYTES_PER_TURN = 256 * 2 ** 10;
const NAMED_ROWS = 100;
const DISPENSABLE = ['inbox/', 'reply/', ...RETIRED_TABLES];

/** Checks the pages that lead to the first row, the last row and the format row. */
export function checkEdges(file: DataFile): void {
  const key = Buffer.from(FORMAT_KEY);
  const enters = ({ low, high }: Span): boolean =>
    !low || !high || (low.compare(key) <= 0 && high.compare(key) > 0);
  Array.from(new PageWalk(file, file.header()).rows(enters));
}

/** For a small store, and for one that seems to have been cut short. */
export function needsFullCheck(file: DataFile): boolean {
  const header = file.header();
  const pageCount = header.lastPage + 1;
  if (pageCount * header.pageBytes <= SMALL_STORE_BYTES) return true;
  const presentCount = Math.floor(file.sizeBytes / header.pageBytes);
  if (presentCount >= pageCount) return false;
  // A sound file ends early when a commit took its last pages and freed them again.
  const absentAndFree = new Set<number>();
  for (const runs of new PageWalk(file, header).freePages()) {
    for (const { first, end } of runs)
      for (let page = Math.max(first, presentCount); page < end; page++) absentAndFree.add(page);
  }
  return presentCount + absentAndFree.size < pageCount;
}

/** Checks every page in use, that every row can be read, and the number of rows. */
export function checkFully(file: DataFile, onProgress?: (progress: VerifyProgress) => void): Promise<void> {
  return check(file, problemOf, () => false, onProgress);
}

/**
 * The same by checksums alone. A bad row that belongs to one run, to the children of one step or to one command is
 * left for its readers. Gives the indexes that have to be rebuilt.
 */
export async function checkSharedRows(file: DataFile): Promise<Set<string>> {
  const problemIn: RowCheck = (key, row) => (matchesChecksum(key, row) ? undefined : BAD_CHECKSUM);
  const indexes = new Set<string>();
  await check(file, problemIn, (key) => {
    const table = tableOf(key);
    if (INDEXES.has(table)) indexes.add(table);
    // If it is the key that has changed, no reader may ever come to it.
    if (isRunEntry(key)) warnOfBadEntry(key);
    return INDEXES.has(table) || isRunEntry(key) || isRunData(key) || DISPENSABLE.includes(table);
  });
  return indexes;
}

async function check(
  file: DataFile,
  problemIn: RowCheck,
  mayBeBad: (key: string) => boolean,
  onProgress?: (progress: VerifyProgress) => void,
): Promise<void> {
  const header = file.header();
  const totalRows = header.rows.entryCount;
  const walk = new PageWalk(file, header);
  const named: string[] = [];
  let badCount = 0;
  let checkedRows = 0;
  let bytesThisTurn = 0;
  const pause = (): Promise<void> => {
    bytesThisTurn = 0;
    onProgress?.({ checkedRows, totalRows });
    return nextTurn();
  };
  for (const entries of walk.rows(() => true)) {
    for (const entry of entries) {
      const [key, value] = [entry.key.toString(), entry.readValue()];
      const problem = problemIn(key, value);
      if (problem !== undefined) {
        entry.checkLength();
        if (!mayBeBad(key) && ++badCount <= NAMED_ROWS) named.push(`row ${quote(key)} ${problem}`);
      }
      bytesThisTurn += key.length + value.length;
      checkedRows++;
      if (bytesThisTurn >= BYTES_PER_TURN) await pause();
    }
  }
  if (badCount > 0) throw badRows(named, badCount);
  if (checkedRows !== totalRows) throw corrupt(`it holds ${checkedRows} rows of ${totalRows}`);
  for (const _ of walk.freePages()) {
    bytesThisTurn += header.pageBytes;
    if (bytesThisTurn >= BYTES_PER_TURN) await pause();
  }
  onProgress?.({ checkedRows, totalRows });
}

function badRows(named: readonly string[], count: number): Error {
  const list = `${named.join(', ')}${count > named.length ? ', and more' : ''}`;
  return corrupt(count === 1 ? list : `${count} rows are bad: ${list}`);
}
