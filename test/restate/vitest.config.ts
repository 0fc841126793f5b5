import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import embedded from '../../vitest.config.js';

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

export default defineConfig({
  root: path('../..'),
  // The conformance suite gets this folder's hosts in place of its own.
  resolve: { alias: { ...embedded.resolve?.alias, './hosts.js': path('hosts.ts') } },
  test: {
    ...embedded.test,
    include: ['test/conformance/*.test.ts', 'test/restate/*.test.ts'],
    exclude: [],
    // Most files wait for the server or its timers, and the default leaves two cores with one worker.
    maxWorkers: availableParallelism() + 1,
    // Each look at a run is a request that the server logs, so eager polling would starve the run.
    provide: { pollingMs: 50 },
    globalSetup: path('shared-server.ts'),
  },
});
