import { cpSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  copyCheckout,
  expectMainJobToSurviveAKill,
  lendDependencies,
  root,
  sharedDirectory,
  succeed,
  tsc,
  writeFiles,
} from './programs.js';

// The native modules are required later, when a store is opened.
const CORE_DEPENDENCIES = ['denque', 'ms', 'msgpackr-private', 'tinyqueue', 'xstate'];
const LEAF = /dist\/src\/(charts|cli|inspect|otel|restate|testing|ui)\//;
// What the core's toMermaid needs.
const MERMAID_HALF = /\/charts\/(to-mermaid|mermaid|plan-diagram|tones)\.js$/;

const scratch = sharedDirectory();
const node = process.execPath;

async function install(app: string, source: string): Promise<void> {
  cpSync(new URL('app', import.meta.url), app, { recursive: true });
  writeFiles(app, { 'package.json': '{ "name": "app", "private": true }' });
  await succeed('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', source], app);
}

describe('installed from the tarball', () => {
  const app = join(scratch, 'tarball-app');

  beforeAll(async () => {
    const [checkout, packed] = [join(scratch, 'checkout'), join(scratch, 'packed')];
    copyCheckout(checkout);
    lendDependencies(checkout);
    mkdirSync(packed);
    await succeed('npm', ['pack', '--pack-destination', packed], checkout);
    await install(app, join(packed, readdirSync(packed)[0]));
  });

  test('it runs the main job', () => expectMainJobToSurviveAKill(app));

  test('it holds the build, the licence and the README, and no source or tests', () => {
    const entries = readdirSync(join(app, 'node_modules/waitstate')).filter(
      (name) => name !== 'node_modules',
    );
    expect(entries.sort()).toEqual(['LICENSE', 'README.md', 'dist', 'package.json']);
  });

  test('its declarations type a program, without skipLibCheck', async () => {
    const compilerOptions = {
      strict: true,
      target: 'ES2022',
      lib: ['ES2022', 'ESNext.Disposable'],
      module: 'NodeNext',
      types: ['node'],
      typeRoots: [join(root, 'node_modules/@types')],
    };
    writeFiles(app, { 'tsconfig.json': JSON.stringify({ compilerOptions, files: ['typed.mts'] }) });
    await succeed(node, [tsc], app);
    expect(await succeed(node, ['typed.mjs'], app)).toBe('42.0\n');
  });

  test('importing it loads no leaf, and only the dependencies of the core', async () => {
    await succeed(node, ['log-imports.mjs'], app);
    const imports = readFileSync(join(app, 'imports.log'), 'utf8')
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line))
      .filter(({ by }) => by?.includes('/node_modules/waitstate/dist/'));
    const urls = imports.map(({ url }) => url);
    expect(urls).toContainEqual(expect.stringMatching(/dist\/src\/engine\/open\.js$/));
    expect(urls.filter((url) => LEAF.test(url) && !MERMAID_HALF.test(url))).toEqual([]);
    const packages = imports.map(({ specifier }) => specifier).filter((name) => !/^(\.|node:)/.test(name));
    expect(packages).toContain('xstate');
    expect(packages.filter((name) => !CORE_DEPENDENCIES.includes(name))).toEqual([]);
  });
});
