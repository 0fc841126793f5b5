// Makes dist/cjs from the compiled ES modules, for loaders that cannot require those: Jest, and Node before 20.19 or 22.12.
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, transform } from 'esbuild';

/** Dependencies that have no CommonJS build of their own. */
const INLINED = ['tinyqueue'];

const root = fileURLToPath(new URL('..', import.meta.url));
const outdir = join(root, 'dist/cjs');
const read = (path) => readFileSync(join(root, path), 'utf8');
const { exports, dependencies, peerDependencies } = JSON.parse(read('package.json'));

rmSync(outdir, { recursive: true, force: true });

// The entry points must share their modules, and esbuild splits only ES modules. So it converts them afterwards.
const { outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: Object.values(exports).flatMap((entry) => entry.import?.default ?? []),
  external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !INLINED.includes(name)),
  outbase: 'dist',
  outdir,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  write: false,
  logLevel: 'warning',
});

for (const { path, text } of outputFiles) {
  const { code } = await transform(text, {
    format: 'cjs',
    platform: 'node',
    banner: "'use strict';",
    define: { 'import.meta.url': 'undefined' },
    supported: { 'dynamic-import': false },
  });
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, code);
}

// The same declarations describe CommonJS, under a package.json that says so.
for (const directory of ['src', 'machines']) {
  cpSync(join(root, 'dist', directory), join(outdir, directory), {
    recursive: true,
    filter: (path) => !path.endsWith('.js'),
  });
}
writeFileSync(join(outdir, 'package.json'), '{ "type": "commonjs" }\n');

const notices = INLINED.map(
  (name) => `This build includes ${name}.\n\n${read(`node_modules/${name}/LICENSE`)}`,
);
writeFileSync(join(outdir, 'NOTICE'), notices.join('\n'));
