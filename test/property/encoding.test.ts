import { expect, onTestFinished, test, vi } from 'vitest';
import { waitstate } from '../cli/support.js';
import { runScript } from '../faults/tools.js';
import { tempDirectory } from '../support/stores.js';
import { settings } from './settings.js';

const script = new URL('encoding-process.ts', import.meta.url);

const processes = {
  plain: { hasAddon: true, hasExtensions: false },
  "without msgpackr's addon": { hasAddon: false, hasExtensions: false },
  'with msgpackr extensions of its own': { hasAddon: true, hasExtensions: true },
};

test.each([
  ['plain', "without msgpackr's addon", 0],
  ["without msgpackr's addon", 'with msgpackr extensions of its own', 1],
  ['with msgpackr extensions of its own', 'plain', 2],
] as const)(
  'what a process (%s) stores anywhere, another (%s) reads equal',
  async (writer, reader, offset) => {
    onTestFinished(() => void vi.unstubAllEnvs());
    const { seed, numRuns } = settings(40);
    const shared = { path: tempDirectory(), seed: seed * 3 + offset, numRuns };
    const run = (task: string, { hasAddon, hasExtensions }) => {
      vi.stubEnv('MSGPACKR_NATIVE_ACCELERATION_DISABLED', String(!hasAddon));
      return runScript(script, { ...shared, task, hasExtensions });
    };
    await run('write', processes[writer]);
    expect(await run('read', processes[reader])).toMatch(/^\d+ values are equal/);
    expect(await waitstate('verify', '--store', shared.path)).toMatchObject({ code: 0 });
  },
);
