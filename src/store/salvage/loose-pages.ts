// Reads leaves that the tree no longer vouches for. Nothing on them is trusted but the rows' own checksums.
import { matchesChecksum } from '../codec.js';
import { type DataFile, HEADER_PAGES, type Header, readInt64 } from '../data-file.js';
import { isDamage } from '../files.js';
import { LEAF, LINK, LINKED, NODE, PAGE, type PageWalk } from '../page-walk.js';

export interface LooseRow {
  readonly key: string;
  /** Undefined if it is damaged. A function, since the values of one leaf may not fit in memory together. */
  readonly readValue: (() => Buffer) | undefined;
}

/** Undefined if what it reads is damaged. */
export function unlessDamaged<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (isDamage(error)) return undefined;
    throw error;
  }
}

export class LoosePages {
  readonly #pageCount: number;

  constructor(
    private readonly file: DataFile,
    private readonly header: Header,
  ) {
    this.#pageCount = Math.min(header.lastPage + 1, Math.floor(file.sizeBytes / header.pageBytes));
  }

  rowsOn(number: number): LooseRow[] {
    const page = this.#read(number, this.header.pageBytes);
    if (page === undefined) return [];
    const body = page.subarray(PAGE.body);
    const rows = new Map<number, LooseRow>();
    const [lower, upper] = [page.readUInt16LE(PAGE.lower), page.readUInt16LE(PAGE.upper)];
    for (let slot = 0; slot + 2 <= Math.min(lower, upper, body.length); slot += 2) {
      const offset = body.readUInt16LE(slot);
      // Below `upper` lie the remains of deleted rows.
      const row = offset < upper ? undefined : this.#rowAt(body.subarray(offset));
      if (row) rows.set(offset, row);
    }
    return [...rows.values()];
  }

  /**
   * The leaves that the walk did not reach and that are not free, newest first. Free pages hold earlier
   * copies of rows, so without a sound list of them there is no telling, and this gives undefined.
   */
  orphans(walk: PageWalk): Uint32Array | undefined {
    const isFree = new Uint8Array(this.#pageCount);
    const hasList = unlessDamaged(() => {
      for (const runs of walk.freePages()) for (const { first, end } of runs) isFree.fill(1, first, end);
      return true;
    });
    if (!hasList) return undefined;
    const commits = new Float64Array(this.#pageCount);
    const leaves = new Uint32Array(this.#pageCount);
    let count = 0;
    for (let number = HEADER_PAGES; number < this.#pageCount; number++) {
      const page = isFree[number] || walk.hasReached(number) ? undefined : this.#read(number, PAGE.body);
      if (!page || readInt64(page, PAGE.number) !== number || page.readUInt16LE(PAGE.flags) !== LEAF)
        continue;
      commits[number] = readInt64(page, PAGE.commit);
      if ((commits[number] as number) <= this.header.commit) leaves[count++] = number;
    }
    return leaves.subarray(0, count).sort((a, b) => (commits[b] as number) - (commits[a] as number));
  }

  /** The commit that wrote a page, if it is where it says that it is. */
  commitOf(number: number): number | undefined {
    const page = this.#read(number, PAGE.body);
    return page && readInt64(page, PAGE.number) === number ? readInt64(page, PAGE.commit) : undefined;
  }

  #read(number: number, length: number): Buffer | undefined {
    if (number < HEADER_PAGES || number >= this.#pageCount) return undefined;
    return unlessDamaged(() => this.file.read(number * this.header.pageBytes, length));
  }

  #rowAt(node: Buffer): LooseRow | undefined {
    if (node.length < NODE.key) return undefined;
    const start = NODE.key + node.readUInt16LE(NODE.keySize);
    if (start === NODE.key || start > node.length) return undefined;
    const key = node.toString('utf8', NODE.key, start);
    const readValue = this.#valueAt(node, start);
    const value = readValue && unlessDamaged(readValue);
    return { key, readValue: value && matchesChecksum(key, value) ? readValue : undefined };
  }

  #valueAt(node: Buffer, start: number): LooseRow['readValue'] {
    const size = node.readUInt32LE(NODE.size);
    if ((node.readUInt16LE(NODE.flags) & LINKED) === 0) return () => node.subarray(start, start + size);
    if (start + LINK.end > node.length) return undefined;
    const { pageBytes } = this.header;
    const position = readInt64(node, start + LINK.page) * pageBytes + PAGE.body;
    const fits = size <= readInt64(node, start + LINK.pageCount) * pageBytes;
    if (!fits || position < 0 || position + size > this.#pageCount * pageBytes) return undefined;
    return () => this.file.read(position, size);
  }
}
