import { setImmediate as nextTurn } from 'node:timers/promises';
import { quote } from '../contract/text.js';
import { isRunData, isRunEntry, warnOfBadEntry } from './bad-rows.js';
import { checkedBody, corrupt } from './codec.js';
import type { DataFile } from './data-file.js';
import { FORMAT_KEY } from './format.js';
import { PageWalk, type Span } from './page-walk.js';

export interface VerifyProgress {
  readonly checkedRows: number;
  readonly totalRows: number;
}

/** Up to this size, every open checks the whole store. */
const SMALL_STORE_BYTES = 4 * 2 ** 20;
const BYTES_PER_TURN = 256 * 2 ** 10;
const NAMED_ROWS = 100;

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

/** Checks every page in use, every row's checksum, and the number of rows. */
export function checkFully(file: DataFile, onProgress?: (progress: VerifyProgress) => void): Promise<void> {
  return check(file, () => false, onProgress);
}

/** The same, but a bad row that belongs to one run, or to the children of one step, is left for its readers. */
export function checkSharedRows(file: DataFile): Promise<void> {
  return check(file, (key) => {
    // If it is the key that has changed, no reader may ever come to it.
    if (isRunEntry(key)) warnOfBadEntry(key);
    return isRunEntry(key) || isRunData(key);
  });
}

export function matchesChecksum(key: string, row: Uint8Array): boolean {
  try {
    checkedBody(key, row);
    return true;
  } catch {
    return false;
  }
}

async function check(
  file: DataFile,
  mayBeBad: (key: string) => boolean,
  onProgress?: (progress: VerifyProgress) => void,
): Promise<void> {
  const header = file.header();
  const totalRows = header.rows.entryCount;
  const walk = new PageWalk(file, header);
  const badKeys: string[] = [];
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
      if (!matchesChecksum(key, value)) {
        entry.checkLength();
        if (!mayBeBad(key) && ++badCount <= NAMED_ROWS) badKeys.push(key);
      }
      bytesThisTurn += key.length + value.length;
      checkedRows++;
      if (bytesThisTurn >= BYTES_PER_TURN) await pause();
    }
  }
  if (badCount > 0) throw badRows(badKeys, badCount);
  if (checkedRows !== totalRows) throw corrupt(`it holds ${checkedRows} rows of ${totalRows}`);
  for (const _ of walk.freePages()) {
    bytesThisTurn += header.pageBytes;
    if (bytesThisTurn >= BYTES_PER_TURN) await pause();
  }
  onProgress?.({ checkedRows, totalRows });
}

function badRows(keys: readonly string[], count: number): Error {
  const named = keys.map((key) => quote(key)).join(', ');
  if (count === 1) return corrupt(`row ${named} does not match its checksum`);
  return corrupt(
    `${count} rows do not match their checksums: ${named}${count > keys.length ? ', and more' : ''}`,
  );
}
