import type { Engine, EngineOptions } from 'waitstate';
import { startEngine } from '../../src/engine/engine.js';
import type { Environment } from '../../src/engine/environment.js';
import { readSettings, registryOf } from '../../src/engine/settings.js';
import type { Database } from '../../src/store/database.js';

/** What `openEngine` does, on a database and in an environment of the test's. */
export function startOn(
  database: Database,
  environment: Environment,
  options: Partial<EngineOptions> = {},
): Promise<Engine> {
  const settings = readSettings({ path: 'unused', ...options });
  const registry = registryOf(settings);
  return startEngine(settings, registry, database, environment).then(({ engine }) => engine);
}
