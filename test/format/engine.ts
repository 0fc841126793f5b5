import { fileURLToPath } from 'node:url';
import type { AnyWorkflow, Engine } from 'waitstate';
import type { Environment } from '../../src/engine/environment.js';
import { openOwnedDatabase } from '../../src/store/open.js';
import { startOn } from '../support/start.js';
import { QUEUES } from './workflows.js';

export const FORMAT_1 = fileURLToPath(new URL('../../snapshots/format-1', import.meta.url));

/** `openEngine`, on a clock of the caller's. */
export async function openWith(
  environment: Environment,
  path: string,
  workflows: AnyWorkflow[],
): Promise<Engine> {
  const options = { path, workflows, queues: QUEUES, snapshotInterval: 0 };
  return startOn(await openOwnedDatabase(path, 'reject'), environment, options);
}
