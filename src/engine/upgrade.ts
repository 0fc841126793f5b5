import type { Database } from '../store/database.js';
import { type UpgradeProgress, upgradeStore } from '../store/upgrade/upgrade.js';
import type { Environment } from './environment.js';

const REPORT_INTERVAL_MS = 5000;

/** Warns of its progress, since a large store keeps `openEngine` waiting. A small one is upgraded in silence. */
export async function upgradeAloud(database: Database, environment: Environment): Promise<void> {
  let reportAt = environment.elapsed() + 1000;
  const report = ({ convertedRuns, totalRuns }: UpgradeProgress): void => {
    if (environment.elapsed() < reportAt) return;
    reportAt = environment.elapsed() + REPORT_INTERVAL_MS;
    const message = `The store is being upgraded: ${convertedRuns} of ${totalRuns} runs so far. It is safe to stop, and goes on at the next open.`;
    process.emitWarning(message, 'WaitstateWarning', 'WAITSTATE_UPGRADE');
  };
  await upgradeStore(database, report, 8 * environment.batchSize);
}
