import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import embedded from '../../vitest.config.js';

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

const ALL = ['test/conformance/*.test.ts', 'test/restate/*.test.ts'];
// Each of these keeps the machine busy, so they come last and one at a time. The rest mostly wait for the server.
const HEAVY = ['cluster', 'sizes'].map((name) => `test/restate/${name}.test.ts`);

const project = (name: string, groupOrder: number, options: object) => ({
  root: path('../..'),
  // The conformance suite gets this folder's hosts in place of its own.
  resolve: { alias: { ...embedded.resolve?.alias, './hosts.js': path('hosts.ts') } },
  test: {
    ...embedded.test,
    name,
    sequence: { groupOrder },
    // Each look at a run is a request that the server logs, so eager polling would starve the run.
    provide: { pollingMs: 50 },
    ...options,
  },
});

export default defineConfig({
  root: path('../..'),
  test: {
    globalSetup: path('shared-server.ts'),
    projects: [
      project('light', 0, { include: ALL, exclude: HEAVY, maxWorkers: availableParallelism() + 1 }),
      project('heavy', 1, { include: HEAVY, exclude: [], maxWorkers: 1 }),
    ],
  },
});
