import { symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { tempDirectory } from './stores.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const bundles = new Map<string, string>();

/**
 * The path of a script as one JavaScript file, there until the current test ends. Node starts that in less
 * than half the time that it needs with tsx. Each test file bundles for itself, so nothing can be stale.
 */
export function bundled(script: URL): string {
  const source = fileURLToPath(script);
  if (!bundles.has(source)) bundles.set(source, bundle(source));
  const directory = tempDirectory();
  const path = join(directory, `${basename(source, '.ts')}.mjs`);
  symlinkSync(join(root, 'node_modules'), join(directory, 'node_modules'), 'junction');
  writeFileSync(path, bundles.get(source));
  return path;
}

function bundle(source: string): string {
  return buildSync({
    entryPoints: [source],
    absWorkingDir: root,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    target: `node${process.versions.node}`,
    keepNames: true,
    write: false,
  }).outputFiles[0].text;
}
