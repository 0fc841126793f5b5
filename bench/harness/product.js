// The package as build.js compiled it: the working tree, or the commit that isolate.js chose for this process.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildPath } from './build.js';

export const commit = process.env.WAITSTATE_BENCH_COMMIT;

const load = (file) => import(pathToFileURL(join(buildPath(commit), 'src', file)));

export const { connect, NonRetryableError, openEngine, workflow } = await load('index.js');

/**
 * `openEngine`, except that `adapt` is given the database first, to slow it down or look inside.
 * The internals are loaded only here, because they differ between commits.
 */
export async function openAdapted(options, adapt) {
  const { startEngine } = await load('engine/engine.js');
  const { systemEnvironment } = await load('engine/environment.js');
  const { readSettings, registryOf } = await load('engine/settings.js');
  const { openOwnedDatabase } = await load('store/open.js');
  const settings = readSettings(options);
  const registry = registryOf(settings);
  const database = await openOwnedDatabase(settings.path, settings.whenLocked);
  adapt(database);
  return (await startEngine(settings, registry, database, systemEnvironment())).engine;
}
