import type { Engine, EngineOptions } from '../contract/api.js';
import { openOwnedDatabase } from '../store/open.js';
import { startEngine } from './engine.js';
import { systemEnvironment } from './environment.js';
import { readSettings, registryOf } from './settings.js';
import { openInProcess } from './sharing.js';

/** Opens or creates a store and resumes every unfinished run. The process stays alive until `close()`. */
export async function openEngine(options: EngineOptions): Promise<Engine> {
  const settings = readSettings(options);
  const registry = registryOf(settings);
  return openInProcess(settings, async () => {
    const database = await openOwnedDatabase(settings.path, settings.whenLocked);
    return startEngine(settings, registry, database, systemEnvironment());
  });
}
