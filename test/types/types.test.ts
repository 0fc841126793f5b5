import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { root } from '../package/programs.js';
import { COMPILES, compile } from './compiler.js';
import { LONG_CHAINS } from './long-chain.js';

test('the fixtures compile, except on each line marked as an error', async () => {
  expect(await compile(join(root, 'test/types'))).toEqual(COMPILES);
});

test.each(Object.entries(LONG_CHAINS))('a chain of 100 compiles: %s', async (_, source) => {
  const project = mkdtempSync(join(tmpdir(), 'waitstate-types-'));
  onTestFinished(() => rmSync(project, { recursive: true }));
  const config = {
    extends: join(root, 'tsconfig.json'),
    include: ['chain.mts'],
  };
  symlinkSync(join(root, 'node_modules'), join(project, 'node_modules'), 'junction');
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify(config));
  writeFileSync(join(project, 'chain.mts'), source(100));
  expect(await compile(project)).toEqual(COMPILES);
});
