import type { Engine, EngineOptions } from '../contract/api.js';
import { openOwnedDatabase } from '../store/open.js';
import { startEngine } from './engine.js';
import { systemEnvironment } from './environment.js';
import { checkTimings } from './schedules/options.js';
import { readSettings, registryOf } from './settings.js';
import { openInProcess } from './sharing.js';

/** Opens or creates a store and resumes every unfinished run. The process stays alive until `close()`. */
export async function openEngine(options: EngineOptions): Promise<Engine> {
  const settings = readSettings(options);
  const registry = registryOf(settings);
  // Before the store is touched, or a standby would hear of a mistake only when it takes over.
  if (settings.schedules.length > 0) await checkTimings(settings.schedules, Date.now());
  return openInProcess(settings, async () => {
    const database = await openOwnedDatabase(settings.path, settings.whenLocked);
    return startEngine(settings, registry, database, systemEnvironment());
  });
}
