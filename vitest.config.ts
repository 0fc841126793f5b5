import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { configDefaults, defineConfig } from 'vitest/config';

const source = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

export default defineConfig({
  // Many tests mostly wait, for a process, a disk or a poll, and the default leaves two cores with one worker.
  // Not under `test`, which the Restate suite inherits: its files share one server.
  plugins: [{ name: 'workers', config: () => ({ test: { maxWorkers: availableParallelism() + 2 } }) }],
  resolve: {
    // The first that matches wins, so the bare name comes last.
    alias: {
      'waitstate/inspect': source('inspect/index.ts'),
      'waitstate/otel': source('otel/index.ts'),
      'waitstate/restate': source('restate/index.ts'),
      'waitstate/testing': source('testing/index.ts'),
      waitstate: source('index.ts'),
    },
  },
  test: {
    include: ['test/**/*.test.ts'],
    // Those need a server, or heavy tools: `npm run test:restate` and `npm run test:projects`.
    exclude: [...configDefaults.exclude, 'test/restate/**', 'test/projects/**'],
    // Generous, because no test measures time: a timeout only ends one that hangs.
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
