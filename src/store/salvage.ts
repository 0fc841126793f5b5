import { mkdirSync, realpathSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { rowsUnder } from './audit/scan.js';
import { auditStore } from './audit.js';
import { backUp } from './backup.js';
import type { DataFile } from './data-file.js';
import { PRIVATE_DIRECTORY } from './files.js';
import { formatOf, needsUpgrade } from './format.js';
import { JOURNAL } from './journal.js';
import { type LmdbDatabase, openLmdb } from './lmdb.js';
import { hasOwner, openDataFile } from './open.js';
import { Copy } from './salvage/copy.js';
import { copyRuns } from './salvage/copy-runs.js';
import { copySharedRows } from './salvage/copy-shared.js';
import { extractRows } from './salvage/extract.js';
import { Findings, REPORT_FILE, type SalvageSummary } from './salvage/findings.js';
import { foldJournal } from './salvage/journal.js';
import { Losses } from './salvage/losses.js';
import { Store } from './store.js';
import { upgradeStore } from './upgrade/upgrade.js';

/**
 * Builds a sound store from what can be read of a damaged one. LMDB never opens the source: it would write to
 * its lock file, and may die of a bad page. The sound rows go to a scratch store, which keeps memory bounded.
 */
export async function salvage(
  path: string,
  target: string,
  onProgress: (stage: string) => void,
): Promise<SalvageSummary> {
  const file = await openDataFile(path);
  try {
    const source = resolve(path);
    if (hasOwner(source)) throw inUse(source, 'An engine owns');
    if ([source, realpathSync(source)].some((parent) => resolve(target).startsWith(parent + sep)))
      throw new WaitstateError('invalid_argument', 'salvage: the new directory must lie outside the store.');
    let summary: SalvageSummary | undefined;
    const build = async (staging: string): Promise<void> => {
      const findings = new Findings(staging);
      try {
        summary = await rebuild({ file, source, findings, onProgress }, staging);
      } finally {
        findings.close();
      }
    };
    await backUp('salvage', target, build, [REPORT_FILE]);
    return summary as SalvageSummary;
  } finally {
    file.close();
  }
}

interface Job {
  readonly file: DataFile;
  readonly source: string;
  readonly findings: Findings;
  onProgress(stage: string): void;
}

function rebuild({ file, source, findings, onProgress }: Job, staging: string): Promise<SalvageSummary> {
  const scratchPath = join(staging, 'sound-rows');
  mkdirSync(scratchPath, { mode: PRIVATE_DIRECTORY });
  return withLmdb(scratchPath, async (scratch) => {
    onProgress('Reading pages');
    const before = file.soundHeaders();
    const damage = await extractRows(file, scratch, findings);
    // A writer reuses pages, which would have looked like damage.
    if (!isDeepStrictEqual(file.soundHeaders(), before)) throw inUse(source, 'Another process wrote to');

    // With no format row, only a journal shows that the store is of this format.
    const isOld = formatOf(scratch) ? needsUpgrade(scratch) : rowsUnder(scratch, JOURNAL).next().done;
    if (isOld) await upgradeStore(scratch, () => {});
    await foldJournal(scratch, damage, findings);

    onProgress('Checking runs');
    const store = new Store(scratch);
    const losses = new Losses({ database: scratch, store, damage }, findings, Boolean(isOld));
    await losses.find();

    return withLmdb(staging, async (database) => {
      onProgress('Copying runs');
      const copy = new Copy({ database: scratch, store, damage }, database);
      const copiedRuns = await copyRuns(copy, losses, findings);
      await copySharedRows(copy, losses, findings);
      await copy.flush();
      losses.reportUnnamed(copiedRuns);

      onProgress('Checking the copy');
      for (const problem of auditStore(database)) findings.add({ kind: 'problem', message: problem });
      return { copiedRuns, ...findings.summary };
    });
  });
}

async function withLmdb<Result>(
  directory: string,
  use: (database: LmdbDatabase) => Promise<Result>,
): Promise<Result> {
  const database = openLmdb(directory);
  return use(database).finally(() => database.close());
}

function inUse(directory: string, problem: string): WaitstateError {
  const advice = 'Stop every process that uses it, then salvage it.';
  return new WaitstateError('store_locked', `${problem} the store at ${quote(directory)}. ${advice}`);
}
