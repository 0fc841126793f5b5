import { join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { expectMainJobToSurviveAKill, start } from '../package/programs.js';
import { tempDirectory } from '../support/stores.js';
import { node, project } from './support.js';

describe.each([
  ['esm', 'bundle.mjs'],
  ['cjs', 'bundle.cjs'],
] as const)('a bundle in %s format', (format, file) => {
  async function bundle({ outdir, external }: { outdir?: string; external?: string[] }): Promise<string> {
    const app = project(tempDirectory(), 'projects/fixtures/bundle');
    const { warnings } = await build({
      entryPoints: [join(app, 'job.js')],
      outfile: join(outdir ?? app, file),
      bundle: true,
      platform: 'node',
      format,
      external,
    });
    expect(warnings).toEqual([]);
    return outdir ?? app;
  }

  test('runs with waitstate left out', async () => {
    await expectMainJobToSurviveAKill(await bundle({ external: ['waitstate'] }), file);
  });

  test('runs with no setting, while it can find the native modules', async () => {
    await expectMainJobToSurviveAKill(await bundle({}), file);
  });

  test('names the setting when it cannot', async () => {
    const cwd = await bundle({ outdir: tempDirectory() });
    const { code, output } = await start(node, [file], { cwd }).ended;
    expect(code).toBe(1);
    expect(output).toMatch(
      /WaitstateError: Could not load the native module .*--external:waitstate in esbuild/,
    );
  });
});
