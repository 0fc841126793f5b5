import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { AnyWorkflow, Engine } from 'waitstate';
import type { Environment } from '../../src/engine/environment.js';
import type { Database } from '../../src/store/database.js';
import { DATA_FILE } from '../../src/store/files.js';
import { needsUpgrade } from '../../src/store/format.js';
import { openOwnedDatabase } from '../../src/store/open.js';
import { upgradeStore } from '../../src/store/upgrade/upgrade.js';
import { startOn } from '../support/start.js';
import { schedulesOf } from './graphs.js';
import { QUEUES } from './workflows.js';

export const storedFile = (format: number) =>
  fileURLToPath(new URL(`../../snapshots/format-${format}/${DATA_FILE}`, import.meta.url));

export function copyOf(format: number, directory: string): string {
  copyFileSync(storedFile(format), join(directory, DATA_FILE));
  return directory;
}

/** As `waitstate upgrade` leaves it: no run has moved. */
export async function upgradedCopyOf(format: number, directory: string): Promise<string> {
  const database = await openOwnedDatabase(copyOf(format, directory), 'reject');
  try {
    if (needsUpgrade(database)) await upgradeStore(database, () => {});
  } finally {
    await database.close();
  }
  return directory;
}

export function openWith(
  environment: Environment,
  database: Database,
  workflows: AnyWorkflow[],
): Promise<Engine> {
  const schedules = schedulesOf(workflows[0]);
  return startOn(database, environment, { workflows, queues: QUEUES, schedules, snapshotInterval: 0 });
}
