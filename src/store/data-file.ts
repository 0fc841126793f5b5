// LMDB trusts its file: a bad page is a signal, or rows that silently vanish. Plain reads are safe, so
// the checks use those. The layout is LMDB's data version 2, on a 64-bit little-endian machine.
import { closeSync, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { corrupt } from './codec.js';
import { DATA_FILE, isDamage } from './files.js';

export interface Tree {
  readonly depth: number;
  readonly entryCount: number;
  readonly root: number;
}

/** What one commit left. Pages 0 and 1 hold the headers of the last two. */
export interface Header {
  readonly pageBytes: number;
  readonly lastPage: number;
  readonly commit: number;
  readonly rows: Tree;
  readonly freeList: Tree;
}

export const HEADER_PAGES = 2;

const HEADER_BYTES = 160;
const AT = {
  pageFlags: 18,
  magic: 24,
  version: 28,
  mapBytes: 40,
  freeList: 48,
  rows: 96,
  lastPage: 144,
  commit: 152,
};
const IN_TREE = { flags: 4, depth: 6, entryCount: 32, root: 40 };
const HEADER_PAGE = 0x08;
const MAGIC = 0xbeefc0de;
const DATA_VERSION = 2;
const INTEGER_KEYS = 0x08;
const PAGE_SIZES = [4096, 8192, 16_384, 32_768, 65_536];
// How long a deletion may go unseen that does not show in the directory's time: behind a symbolic link, or where times are coarse.
const RECHECK_MS = 100;

export class DataFile {
  readonly #descriptor: number;
  #lastFound: { readonly at: number; readonly directoryTime: number } | undefined;

  constructor(private readonly directory: string) {
    this.#descriptor = openSync(join(directory, DATA_FILE), 'r');
  }

  get sizeBytes(): number {
    return fstatSync(this.#descriptor).size;
  }

  /** Asks the directory first. Once the file's own times are read, Linux has to write new ones with the next sync. */
  get isDeleted(): boolean {
    const [at, last] = [performance.now(), this.#lastFound];
    const directoryTime = changeTimeOf(this.directory);
    if (last && last.directoryTime === directoryTime && at - last.at < RECHECK_MS) return false;
    const isDeleted = fstatSync(this.#descriptor).nlink === 0;
    this.#lastFound = isDeleted ? undefined : { at, directoryTime };
    return isDeleted;
  }

  read(position: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    if (readSync(this.#descriptor, bytes, 0, length, position) === length) return bytes;
    throw this.cutShort();
  }

  cutShort(): Error {
    return corrupt(`${DATA_FILE} has been cut short, to ${this.sizeBytes} bytes`);
  }

  /** Of the last commit. */
  header(): Header {
    const pageBytes = pageBytesOf(this.read(0, HEADER_BYTES));
    const read = (): Buffer =>
      Buffer.concat([this.read(0, HEADER_BYTES), this.read(pageBytes, HEADER_BYTES)]);
    // Another process may be committing, so only two equal readings count.
    let bytes = read();
    for (let again = read(); !again.equals(bytes); again = read()) bytes = again;
    const [even, odd] = [parseHeader(bytes), parseHeader(bytes.subarray(HEADER_BYTES))];
    // LMDB takes the higher number, so a changed one would quietly bring back the commit before.
    if (Math.abs(even.commit - odd.commit) !== 1 || even.commit % 2 !== 0 || odd.pageBytes !== pageBytes)
      throw foreignOrDamaged();
    return even.commit > odd.commit ? even : odd;
  }

  /** Those of the two that are valid, each taken alone. */
  soundHeaders(): Header[] {
    return [0, ...PAGE_SIZES].flatMap((position) => {
      try {
        const header = parseHeader(this.read(position, HEADER_BYTES));
        return position === 0 || position === header.pageBytes ? header : [];
      } catch (error) {
        if (isDamage(error)) return [];
        throw error;
      }
    });
  }

  close(): void {
    closeSync(this.#descriptor);
  }
}

/** Exact for every value that a sound file holds. */
export function readInt64(bytes: Buffer, offset: number): number {
  return bytes.readInt32LE(offset + 4) * 2 ** 32 + bytes.readUInt32LE(offset);
}

/** The page size never changes, so it can be read while a commit rewrites the rest. */
function pageBytesOf(header: Buffer): number {
  const pageBytes = header.readUInt32LE(AT.freeList);
  const isLmdb = header.readUInt32LE(AT.magic) === MAGIC && header.readUInt16LE(AT.version) === DATA_VERSION;
  if (!isLmdb || (header.readUInt16LE(AT.pageFlags) & HEADER_PAGE) === 0 || !PAGE_SIZES.includes(pageBytes))
    throw foreignOrDamaged();
  return pageBytes;
}

function parseHeader(bytes: Buffer): Header {
  const pageBytes = pageBytesOf(bytes);
  const lastPage = readInt64(bytes, AT.lastPage);
  if (lastPage < 1 || lastPage * pageBytes > readInt64(bytes, AT.mapBytes)) throw foreignOrDamaged();
  return {
    pageBytes,
    lastPage,
    commit: readInt64(bytes, AT.commit),
    rows: parseTree(bytes.subarray(AT.rows), 0),
    freeList: parseTree(bytes.subarray(AT.freeList), INTEGER_KEYS),
  };
}

function parseTree(bytes: Buffer, flags: number): Tree {
  if (bytes.readUInt16LE(IN_TREE.flags) !== flags) throw foreignOrDamaged();
  return {
    depth: bytes.readUInt16LE(IN_TREE.depth),
    entryCount: readInt64(bytes, IN_TREE.entryCount),
    root: readInt64(bytes, IN_TREE.root),
  };
}

function foreignOrDamaged(): Error {
  return corrupt(`${DATA_FILE} has no valid header, so it was overwritten or belongs to another program`);
}

/** NaN, which equals no other, if it has moved or may not be looked at any more. The open file may still be sound. */
function changeTimeOf(directory: string): number {
  try {
    return statSync(directory).ctimeMs;
  } catch {
    return Number.NaN;
  }
}
