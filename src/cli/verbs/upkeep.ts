import { resolve } from 'node:path';
import { ambiguityOf, toMilliseconds } from '../../contract/duration.js';
import { text as nonEmpty, readValue } from '../../contract/options.js';
import { quote } from '../../contract/text.js';
import { mistake } from '../../operator/mistake.js';
import { counted } from '../../operator/text.js';
import { auditStore } from '../../store/audit.js';
import type { Database } from '../../store/database.js';
import { FORMAT_ROW, needsUpgrade } from '../../store/format.js';
import { openOwnedDatabase, openSharedDatabase, verifyDatabase } from '../../store/open.js';
import { upgradeStore } from '../../store/upgrade/upgrade.js';
import { type Call, EXIT, type Verb } from '../verb.js';

const MAX_PROBLEMS = 100;

export const prune: Verb = {
  summary: 'Delete finished runs that no other run needs.',
  options: {
    'older-than': { value: 'duration', help: "Required. How long ago they finished: 12h, '30 days'." },
  },
  writes: true,
  async run(call) {
    const text = call.text('older-than') ?? '';
    const ambiguity = ambiguityOf(text);
    if (ambiguity !== undefined) throw mistake(`prune --older-than: ${ambiguity}`);
    const olderThan = toMilliseconds(text);
    if (olderThan === undefined)
      throw mistake(`prune needs --older-than, with a unit: 12h, 30d or '30 days'. It got ${quote(text)}.`);
    call.progress('Pruning');
    const { pruned } = await (await call.connect()).prune({ olderThan });
    return { json: { pruned }, lines: [`Pruned ${counted(pruned, 'run')}.`] };
  },
};

export const backup: Verb = {
  summary: 'Copy the store into a new or empty directory.',
  operands: ['<directory>'],
  options: { compact: { help: 'Leave out free pages, so that the copy is only as large as its runs.' } },
  async run(call) {
    const target = readValue(call.operands[0], nonEmpty, 'backup: the directory');
    call.progress('Copying the store, and checking the copy');
    const database = await openSharedDatabase(call.store, { readOnly: true, anyFormat: true });
    await database.backup(target, { compact: call.has('compact') }).finally(() => database.close());
    const directory = resolve(target);
    return { json: { directory }, lines: [`Copied the store to ${directory}`] };
  },
};

export const verify: Verb = {
  summary: 'Check every page, row and index of the store.',
  async run(call) {
    const { rows } = await verifyDatabase(call.store, ({ checkedRows, totalRows }) =>
      call.progress(`Checking rows: ${Math.floor((100 * checkedRows) / totalRows)}%`),
    );
    const database = await openSharedDatabase(call.store, { readOnly: true, anyFormat: true });
    const problems: string[] = [];
    let isOld: boolean;
    try {
      isOld = needsUpgrade(database);
      // With no await in it, the audit sees one commit of a live store.
      for (const problem of isOld ? [] : auditStore(reporting(database, call)))
        if (problems.push(problem) === MAX_PROBLEMS) break;
    } finally {
      await database.close();
    }
    const json = { rows, problems };
    if (isOld)
      return {
        json,
        lines: [`${counted(rows, 'row')} can be read. Indexes are compared once the store is upgraded.`],
      };
    if (problems.length === 0)
      return { json, lines: [`The store is sound: ${counted(rows, 'row')} checked.`] };
    const found = `${problems.length === MAX_PROBLEMS ? 'at least ' : ''}${counted(problems.length, 'problem')}`;
    const verdict = `The store is damaged: ${found}. Restore it from a backup, or copy its sound runs out with "waitstate salvage".`;
    return { json, lines: [...problems, verdict], exitCode: EXIT.store };
  },
};

export const upgrade: Verb = {
  summary: 'Convert a stopped store that an earlier release wrote. openEngine does the same.',
  async run(call) {
    // First, since an owner would create a store that is missing.
    await (await openSharedDatabase(call.store, { readOnly: true, anyFormat: true })).close();
    const database = await openOwnedDatabase(call.store, 'reject');
    try {
      const upgraded = needsUpgrade(database);
      if (upgraded)
        await upgradeStore(database, ({ convertedRuns, totalRuns }) =>
          call.progress(`Converting runs: ${convertedRuns} of ${totalRuns}`),
        );
      const { version: format } = FORMAT_ROW;
      return {
        json: { upgraded, format },
        lines: [`The store ${upgraded ? 'now has' : 'already has'} format ${format}.`],
      };
    } finally {
      await database.close();
    }
  },
};

function reporting(database: Database, call: Call): Database {
  return {
    get: (key) => database.get(key),
    scan(range) {
      call.progress('Comparing the indexes with the runs');
      return database.scan(range);
    },
    commit: (writes) => database.commit(writes),
    backup: (directory) => database.backup(directory),
    close: () => database.close(),
  };
}
