import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import { BAD_CHECKSUM, encodeRow, problemOf } from '../codec.js';
import type { DataFile, Header } from '../data-file.js';
import type { Database } from '../database.js';
import { DATA_FILE } from '../files.js';
import { checkFormat, FORMAT_KEY } from '../format.js';
import { JOURNAL } from '../journal.js';
import { VALUES } from '../large-values.js';
import { PageWalk, type Span } from '../page-walk.js';
import { RowWriter } from '../row-writer.js';
import type { Findings } from './findings.js';
import { Gaps } from './gaps.js';
import { LoosePages, type LooseRow, unlessDamaged } from './loose-pages.js';

export interface Damage {
  /** Rows that are absent from these stretches may be lost, and those that are there may be out of date. */
  readonly gaps: Gaps;
  /** Whether the index by status may lack a run. */
  readonly isListIncomplete: boolean;
  /** The lowest key of the journal whose row is bad. */
  readonly firstBadEntry: string | undefined;
}

/** In the scratch store, followed by the id that a damaged record bears. */
export const BAD_RECORDS = '~bad/';

/** The same, followed by the key of a damaged row of a script's outcomes. */
export const BAD_OUTCOMES = '~badCall/';

const RUNS = 'run/';
const OUTCOME = /^part\/.*\0calls?\/\d+$/su;
// Longer than any id, and short enough for LMDB.
const MAX_BAD_KEY_LENGTH = 600;
const LEAVES_PER_BATCH = 256;

/** Copies every row that can be read into the scratch store. */
export async function extractRows(file: DataFile, scratch: Database, findings: Findings): Promise<Damage> {
  const extraction = new Extraction(file, chooseHeader(file, findings), scratch, findings);
  const damage = await extraction.run();
  if (scratch.get(FORMAT_KEY) !== undefined) checkFormat(scratch);
  else if (extraction.soundCount === 0) throw hopeless('it holds no row that matches its checksum');
  return damage;
}

/** The last commit, unless too little is left of it. A commit never overwrites the pages of the one before. */
function chooseHeader(file: DataFile, findings: Findings): Header {
  const rootCommit = (header: Header): number =>
    new LoosePages(file, header).commitOf(header.rows.root) ?? -1;
  const last = unlessDamaged(() => file.header());
  const headers = file
    .soundHeaders()
    .sort((a, b) => (last ? b.commit - a.commit : rootCommit(b) - rootCommit(a)));
  const hasRoot = (header: Header): boolean => rootCommit(header) >= 0 && rootCommit(header) <= header.commit;
  const hasFreeList = (header: Header): boolean =>
    unlessDamaged(() => Array.from(new PageWalk(file, header).freePages(), () => 0)) !== undefined;
  const header = headers.find((one) => hasRoot(one) || (last && hasFreeList(one)));
  if (header === undefined) throw hopeless(`no header of ${DATA_FILE} leads to any rows`);
  if (last === undefined) findings.damage('A header is damaged, so the copy may be one commit behind.');
  else if (header.commit !== last.commit)
    findings.damage('The last commit is unreadable, so the copy is of the one before.');
  return header;
}

function hopeless(reason: string): WaitstateError {
  return new WaitstateError(
    'store_corrupt',
    `Nothing can be salvaged: ${reason}. Restore the store from a backup.`,
  );
}

class Extraction {
  soundCount = 0;
  #badCount = 0;
  #hasBadStatusRow = false;
  #firstBadEntry: string | undefined;
  readonly #gaps = new Gaps();
  /** Those below bad branches, whose leaves may still be found. */
  readonly #branchGaps = new Gaps();
  readonly #writer: RowWriter;
  readonly #loose: LoosePages;

  constructor(
    private readonly file: DataFile,
    private readonly header: Header,
    private readonly scratch: Database,
    private readonly findings: Findings,
  ) {
    this.#writer = new RowWriter(scratch);
    this.#loose = new LoosePages(file, header);
  }

  async run(): Promise<Damage> {
    const walk = new PageWalk(this.file, this.header);
    await this.#followTree(walk);
    await this.#writer.flush();
    if (!this.#branchGaps.isEmpty) await this.#adoptOrphans(walk);
    await this.#writer.flush();

    const { entryCount } = this.header.rows;
    const unseen = entryCount - this.soundCount - this.#badCount;
    if (unseen > 0) this.findings.damage(`${unseen} of ${entryCount} rows could not be found.`);
    // With every row accounted for, the bad pages have cost nothing more.
    const gaps = unseen === 0 ? new Gaps() : this.#gaps;
    return {
      gaps,
      firstBadEntry: this.#firstBadEntry,
      isListIncomplete: this.#hasBadStatusRow || gaps.touches('status/', 'status0'),
    };
  }

  async #followTree(walk: PageWalk): Promise<void> {
    const badLeaves: [page: number, span: Span][] = [];
    const passOver = (page: number, depth: number, span: Span): void => {
      this.findings.damage(`Page ${page} of ${DATA_FILE} is not valid.`);
      this.#gaps.add(span);
      if (depth !== 1) this.#branchGaps.add(span);
      // One that lies past the end of the file has nothing to give.
      else if (page * this.header.pageBytes < this.file.sizeBytes) badLeaves.push([page, span]);
    };
    const rescue = async (): Promise<void> => {
      for (const [page, span] of badLeaves.splice(0)) {
        const rows = this.#loose.rowsOn(page);
        const sound = rows.filter(({ readValue }) => readValue);
        // A sound row from elsewhere in the tree shows that the page is some other, or an earlier one.
        if (sound.length > 0 && sound.every(({ key }) => isWithin(key, span))) await this.#keepAll(rows);
      }
    };
    for (const entries of walk.rows(() => true, passOver)) {
      for (const entry of entries) {
        this.#keep(entry.key.toString(), unlessDamaged(entry.readValue));
        if (this.#writer.isFull) await this.#writer.flush();
      }
      if (badLeaves.length > 0) await rescue();
    }
    await rescue();
  }

  /** LMDB can lose track of a free page. Leaves in use never overlap, so of two that do, the older is such a one. */
  async #adoptOrphans(walk: PageWalk): Promise<void> {
    let unwritten: { first: Buffer; last: Buffer }[] = [];
    for (const page of this.#loose.orphans(walk) ?? []) {
      const rows = this.#loose.rowsOn(page);
      const keys = rows.flatMap(({ key, readValue }) => (readValue ? key : []));
      const [from, to] = [keys[0], keys.at(-1)];
      if (from === undefined || to === undefined || !keys.every((key) => this.#branchGaps.touches(key)))
        continue;
      const [first, last] = [Buffer.from(from), Buffer.from(to)];
      if (unwritten.some((other) => other.first.compare(last) <= 0 && first.compare(other.last) <= 0))
        continue;
      if (this.scratch.scan({ from, to: `${to}\0`, reverse: false, limit: 1 }).length > 0) continue;
      await this.#keepAll(rows);
      if (unwritten.push({ first, last }) < LEAVES_PER_BATCH) continue;
      await this.#writer.flush();
      unwritten = [];
    }
  }

  async #keepAll(rows: readonly LooseRow[]): Promise<void> {
    for (const { key, readValue } of rows) {
      this.#keep(key, readValue?.());
      if (this.#writer.isFull) await this.#writer.flush();
    }
  }

  #keep(key: string, value: Buffer | undefined): void {
    const problem = value === undefined ? BAD_CHECKSUM : problemOf(key, value);
    if (value !== undefined && problem === undefined) {
      this.soundCount++;
      this.#writer.put(key, value);
      return;
    }
    this.#badCount++;
    if (key.startsWith(JOURNAL) && key <= (this.#firstBadEntry ?? key)) this.#firstBadEntry = key;
    this.#hasBadStatusRow ||= key.startsWith('status/');
    this.findings.damage(`Row ${quote(key)} ${problem}.`);
    // Each of its values has a checksum of its own.
    if (value && key.startsWith(VALUES)) this.#writer.put(key, value);
    const isRecord = key.startsWith(RUNS);
    if (!(isRecord || OUTCOME.test(key)) || key.length > MAX_BAD_KEY_LENGTH) return;
    const mark = isRecord ? BAD_RECORDS + key.slice(RUNS.length) : BAD_OUTCOMES + key;
    this.#writer.put(mark, encodeRow(mark, null));
  }
}

function isWithin(text: string, { low, high }: Span): boolean {
  const key = Buffer.from(text);
  return (low === undefined || low.compare(key) <= 0) && (high === undefined || key.compare(high) < 0);
}
