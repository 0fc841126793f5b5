import { cpSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { copyCheckout, lendDependencies, sharedDirectory, succeed, writeFiles } from '../package/programs.js';
import { COMPILES, compile } from './compiler.js';
import { longPiece } from './long-chain.js';

const scratch = sharedDirectory();
const app = join(scratch, 'app');
const fixtures = new URL('fixtures/', import.meta.url);
const fixture = (name: string) => readFileSync(new URL(name, fixtures), 'utf8');

// Inside node_modules, the compiler can name only what the package's `exports` reach.
beforeAll(async () => {
  const [checkout, installed] = [join(scratch, 'checkout'), join(app, 'node_modules/waitstate')];
  copyCheckout(checkout);
  lendDependencies(checkout);
  lendDependencies(scratch);
  mkdirSync(installed, { recursive: true });
  await succeed('npm', ['pack', '--pack-destination', app], checkout);
  const tarball = readdirSync(app).find((name) => name.endsWith('.tgz'));
  await succeed('tar', ['-xzf', tarball, '-C', installed, '--strip-components=1'], app);
  writeFiles(app, { 'package.json': '{ "name": "app", "type": "module" }' });
});

function project(name: string, files: Record<string, string>, options = {}): string {
  const compilerOptions = {
    strict: true,
    noUncheckedIndexedAccess: true,
    target: 'ES2023',
    lib: ['ES2023', 'ESNext.Disposable', 'DOM'],
    module: 'NodeNext',
    types: ['node'],
    skipLibCheck: true,
    declaration: true,
    emitDeclarationOnly: true,
    outDir: 'out',
    ...options,
  };
  writeFiles(join(app, name), { ...files, 'tsconfig.json': JSON.stringify({ compilerOptions }) });
  return join(app, name);
}

test('the fixtures compile to declarations, which type a program that has only those', async () => {
  const library = project('library', {});
  cpSync(fixtures, library, { recursive: true });
  expect(await compile(library)).toEqual(COMPILES);

  const user = project('user', { 'main.ts': fixture('applied.ts') }, { skipLibCheck: false });
  for (const name of ['expect.d.ts', 'factories.d.ts', 'pieces.d.ts', 'scripts.d.ts']) {
    const declarations = readFileSync(join(library, 'out', name), 'utf8');
    expect(declarations).not.toMatch(/\bany\b|waitstate\//);
    writeFiles(user, { [name]: declarations });
  }
  expect(await compile(user)).toEqual(COMPILES);
});

test('a piece of 20 steps compiles to a declaration of modest size', async () => {
  const long = project('long', { 'piece.ts': longPiece(20) });
  expect(await compile(long)).toEqual(COMPILES);
  expect(readFileSync(join(long, 'out/piece.d.ts')).length).toBeLessThan(10_000);
});

test.each([
  ['a step', `step('list', () => [1])`],
  ['an async step', `step('list', async ({ n }) => [n])`],
  ['a step that may return nothing', `step('list', ({ n }) => (n > 1 ? [n] : undefined))`],
  ['a branch of parallel', `parallel({ list: async ({ n }) => [n] })`],
])('%s that returns an array is told to return an object', async (name, call) => {
  const source = `import { workflow } from 'waitstate';\nworkflow<{ n: number }>('w').${call};`;
  const { output } = await compile(project(name, { 'main.ts': source }));
  expect(output.split('\n')[0]).toContain('a handler must return an object, such as { items }');
});
