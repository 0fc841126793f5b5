import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root, sharedDirectory, succeed, tsc, writeFiles } from '../package/programs.js';
import { addPeer, node, project, tool } from './support.js';

const app = project(sharedDirectory(), 'projects/fixtures/commonjs');
addPeer(app, '@opentelemetry/api');

const canRequireModules = process.features.require_module === true;
const AS_OLDER_NODE = canRequireModules ? ['--no-experimental-require-module'] : [];

test.each([
  ['as it comes', []],
  ['that cannot require an ES module', AS_OLDER_NODE],
])('every entry point can be required, on a Node %s', async (_, flags) => {
  expect(await succeed(node, [...flags, 'entries.cjs'], app)).toBe('42 200 completed function\n');
});

test.runIf(canRequireModules)('import and require give one copy where Node can do that', async () => {
  expect(await succeed(node, ['mixed.mjs'], app)).toBe('hello from one copy\n');
});

test('elsewhere an imported engine runs a required definition', async () => {
  expect(await succeed(node, [...AS_OLDER_NODE, 'mixed.mjs'], app)).toBe('hello from two copies\n');
});

test.each([
  ['5.9', 'node10', 'commonjs', tool('typescript/bin/tsc')],
  ['5.9', 'node16', 'node16', tool('typescript/bin/tsc')],
  ['7', 'node16', 'node16', tsc],
])('TypeScript %s types it under %s, without skipLibCheck', async (_, moduleResolution, module, compiler) => {
  const compilerOptions = {
    strict: true,
    target: 'ES2022',
    lib: ['ES2022'],
    module,
    moduleResolution,
    types: ['node'],
    typeRoots: [join(root, 'node_modules/@types')],
  };
  writeFiles(app, { 'tsconfig.json': JSON.stringify({ compilerOptions, files: ['typed.ts'] }) });
  await succeed(node, [compiler], app);
  expect(await succeed(node, ['typed.js'], app)).toBe('42.0\n');
});
