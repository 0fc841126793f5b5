import { auditStore } from '../../src/store/audit.js';
import type { Database } from '../../src/store/database.js';
import { openSharedDatabase } from '../../src/store/open.js';
import { tempDirectory } from './stores.js';

interface Backed {
  backup(directory: string): Promise<void>;
}

export async function readCopyOf<Result>(
  engine: Backed,
  read: (database: Database) => Result,
): Promise<Result> {
  const copy = tempDirectory();
  await engine.backup(copy);
  const database = await openSharedDatabase(copy, { readOnly: true });
  try {
    return read(database);
  } finally {
    await database.close();
  }
}

/** What `waitstate verify` would say of the engine's store. */
export function problemsIn(engine: Backed): Promise<string[]> {
  return readCopyOf(engine, (database) => [...auditStore(database)]);
}
