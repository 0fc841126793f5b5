import { corrupt } from './codec.js';
import { type DataFile, HEADER_PAGES, type Header, readInt64, type Tree } from './data-file.js';
import { DATA_FILE, isDamage } from './files.js';

interface Entry {
  readonly key: Buffer;
  /** A function, because a large value lies on pages of its own. */
  readonly readValue: () => Buffer;
  /** For a row with a bad checksum. If its length is what changed, LMDB would move its neighbours wrongly. */
  readonly checkLength: () => void;
}

/** The keys below a page: from `low` up to but not including `high`. Undefined is no bound. */
export interface Span {
  readonly low: Buffer | undefined;
  readonly high: Buffer | undefined;
}

interface PageRun {
  readonly first: number;
  readonly end: number;
}

interface Route {
  readonly compare: (a: Buffer, b: Buffer) => number;
  readonly enters: (span: Span) => boolean;
  /** With this, the walk goes on past a bad page. A leaf has depth 1. */
  readonly passesOver?: (page: number, depth: number, span: Span) => void;
}

export const PAGE = { number: 0, commit: 8, flags: 18, lower: 20, upper: 22, pageCount: 20, body: 24 };
export const NODE = { size: 0, flags: 4, keySize: 6, key: 8 };
export const LINK = { page: 0, commit: 8, pageCount: 16, end: 24 };
export const LEAF = 2;
const [BRANCH, OVERFLOW] = [1, 4];
export const LINKED = 1;
const INLINE = 0;
const NO_PAGE = -1;
const ID_BYTES = 8;

/** Reads one commit's trees a leaf at a time, and throws `store_corrupt` where LMDB would go astray. */
export class PageWalk {
  readonly #isUsed: Uint8Array;

  constructor(
    private readonly file: DataFile,
    private readonly header: Header,
  ) {
    this.#isUsed = new Uint8Array(Math.floor(file.sizeBytes / header.pageBytes));
  }

  rows(enters: Route['enters'], passesOver?: Route['passesOver']): Generator<Entry[], void> {
    return this.#tree(this.header.rows, { compare: Buffer.compare, enters, passesOver });
  }

  hasReached(page: number): boolean {
    return this.#isUsed[page] === 1;
  }

  /** Call after `rows`, to learn of a page in use that is listed as free, and so would be overwritten. */
  *freePages(): Generator<PageRun[], void> {
    const compare = (a: Buffer, b: Buffer): number => commitOf(a) - commitOf(b);
    const lists: Buffer[] = [];
    for (const entries of this.#tree(this.header.freeList, { compare, enters: () => true })) {
      for (const { key, readValue } of entries) {
        if (commitOf(key) < 1 || commitOf(key) > this.header.commit) throw badFreeList();
        lists.push(readValue());
      }
      yield [];
    }
    if (lists.length !== this.header.freeList.entryCount) throw badFreeList();
    for (const list of lists) yield this.#runsIn(list);
  }

  /** A count, then page numbers. A negative number is the length of a run that starts at the next. */
  #runsIn(list: Buffer): PageRun[] {
    const runs: PageRun[] = [];
    const count = list.length < ID_BYTES ? -1 : readInt64(list, 0);
    if (count < 0 || (count + 1) * ID_BYTES > list.length) throw badFreeList();
    for (let index = 1; index <= count; index++) {
      const id = readInt64(list, index * ID_BYTES);
      if (id === 0) continue;
      if (id < 0 && (++index + 1) * ID_BYTES > list.length) throw badFreeList();
      const first = readInt64(list, index * ID_BYTES);
      const end = first + Math.max(1, -id);
      if (!this.#isInRange(first, end) || this.#isUsed.subarray(first, end).includes(1)) throw badFreeList();
      runs.push({ first, end });
    }
    return runs;
  }

  *#tree({ root, depth }: Tree, route: Route): Generator<Entry[], void> {
    if (root === NO_PAGE && depth === 0) return;
    yield* this.#subtree(root, depth, { low: undefined, high: undefined }, route);
  }

  *#subtree(number: number, depth: number, span: Span, route: Route): Generator<Entry[], void> {
    const wasReached = this.hasReached(number);
    try {
      yield* this.#page(number, depth, span, route);
    } catch (error) {
      if (!route.passesOver || !isDamage(error)) throw error;
      // The fault may lie in the link to it, and then the page belongs elsewhere.
      if (!wasReached) this.#isUsed[number] = 0;
      route.passesOver(number, depth, span);
    }
  }

  *#page(number: number, depth: number, span: Span, route: Route): Generator<Entry[], void> {
    const isLeaf = depth === 1;
    const nodes = nodesOf(this.#claim(number, 1, isLeaf ? LEAF : BRANCH), number);
    // A branch's first key is not used.
    const keys = nodes.slice(isLeaf ? 0 : 1).map(keyOf);
    if (!areInOrder(keys, span, route)) throw badPage(number);
    if (isLeaf) {
      yield nodes.map((node, index) => ({
        key: keys[index] as Buffer,
        readValue: this.#value(node, number),
        checkLength: () => checkLength(node, nodes, number),
      }));
      return;
    }
    for (const [index, node] of nodes.entries()) {
      const below = { low: keys[index - 1] ?? span.low, high: keys[index] ?? span.high };
      if (route.enters(below))
        yield* this.#subtree(node.readUIntLE(0, NODE.keySize), depth - 1, below, route);
    }
  }

  #value(node: Buffer, leaf: number): Entry['readValue'] {
    const size = node.readUInt32LE(NODE.size);
    const flags = node.readUInt16LE(NODE.flags);
    const start = NODE.key + node.readUInt16LE(NODE.keySize);
    if (flags === INLINE && start + size <= node.length) return () => node.subarray(start, start + size);
    if (flags !== LINKED || start + LINK.end > node.length) throw badPage(leaf);
    const { pageBytes, commit } = this.header;
    const first = readInt64(node, start + LINK.page);
    const pageCount = readInt64(node, start + LINK.pageCount);
    if (PAGE.body + size > pageCount * pageBytes || !isCommitUpTo(node, start + LINK.commit, commit))
      throw badPage(leaf);
    if (this.#claim(first, pageCount, OVERFLOW).readUInt32LE(PAGE.pageCount) !== pageCount)
      throw badPage(first);
    return () => this.file.read(first * pageBytes + PAGE.body, size);
  }

  /** Returns the first of the pages. No page is reached twice, which also rules out cycles. */
  #claim(first: number, count: number, flags: number): Buffer {
    const { pageBytes, commit } = this.header;
    const end = first + count;
    if (!this.#isInRange(first, end) || this.#isUsed.subarray(first, end).includes(1)) throw badPage(first);
    if (end > this.#isUsed.length) throw this.file.cutShort();
    this.#isUsed.fill(1, first, end);
    const page = this.file.read(first * pageBytes, pageBytes);
    const isExpected = readInt64(page, PAGE.number) === first && page.readUInt16LE(PAGE.flags) === flags;
    if (!isExpected || !isCommitUpTo(page, PAGE.commit, commit)) throw badPage(first);
    return page;
  }

  #isInRange(first: number, end: number): boolean {
    return first >= HEADER_PAGES && end <= this.header.lastPage + 1;
  }
}

/** Each node's bytes, up to the end of the page. */
function nodesOf(page: Buffer, number: number): Buffer[] {
  const body = page.subarray(PAGE.body);
  const [lower, upper] = [page.readUInt16LE(PAGE.lower), page.readUInt16LE(PAGE.upper)];
  if (lower === 0 || lower % 2 !== 0 || lower > upper || upper > body.length) throw badPage(number);
  const nodes: Buffer[] = [];
  let lowest = body.length;
  for (let slot = 0; slot < lower; slot += 2) {
    const offset = body.readUInt16LE(slot);
    const node = body.subarray(offset);
    if (node.length < NODE.key || node.length < NODE.key + node.readUInt16LE(NODE.keySize))
      throw badPage(number);
    lowest = Math.min(lowest, offset);
    nodes.push(node);
  }
  if (lowest !== upper) throw badPage(number);
  return nodes;
}

/** A leaf's nodes lie end to end, each padded to an even length. */
function checkLength(node: Buffer, nodes: readonly Buffer[], leaf: number): void {
  const valueBytes = node.readUInt16LE(NODE.flags) === LINKED ? LINK.end : node.readUInt32LE(NODE.size);
  const bytes = NODE.key + node.readUInt16LE(NODE.keySize) + valueBytes;
  const following = Math.max(0, ...nodes.map(({ length }) => (length < node.length ? length : 0)));
  if (bytes + (bytes % 2) !== node.length - following) throw badPage(leaf);
}

function keyOf(node: Buffer): Buffer {
  return node.subarray(NODE.key, NODE.key + node.readUInt16LE(NODE.keySize));
}

function areInOrder(keys: readonly Buffer[], { low, high }: Span, { compare }: Route): boolean {
  if (low && keys[0] && compare(low, keys[0]) > 0) return false;
  return keys.every((key, index) => {
    const next = keys[index + 1] ?? high;
    return next === undefined || compare(key, next) < 0;
  });
}

/** LMDB writes straight into a page from a later commit, though its map is read-only. */
function isCommitUpTo(bytes: Buffer, offset: number, last: number): boolean {
  const commit = readInt64(bytes, offset);
  return commit >= 0 && commit <= last;
}

function commitOf(freeListKey: Buffer): number {
  if (freeListKey.length !== ID_BYTES) throw badFreeList();
  return readInt64(freeListKey, 0);
}

function badPage(number: number): Error {
  return corrupt(`page ${number} of ${DATA_FILE} is not valid`);
}

function badFreeList(): Error {
  return corrupt(`the list of free pages in ${DATA_FILE} is not valid`);
}
