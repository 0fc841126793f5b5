import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  root: fileURLToPath(new URL('../..', import.meta.url)),
  test: {
    include: ['test/projects/*.test.ts', 'test/types/packed.test.ts'],
    // `npm test` checks the public types with the newest compiler, and this with the oldest.
    env: { TSC: fileURLToPath(new URL('node_modules/typescript/bin/tsc', import.meta.url)) },
    globalSetup: 'test/projects/pack.ts',
    // The tests wait for child processes, and the default leaves two cores with one worker.
    maxWorkers: 3,
    // Generous, because no test measures time: a timeout only ends one that hangs.
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
