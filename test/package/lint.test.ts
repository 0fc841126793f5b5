import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { root, sharedDirectory, start, writeFiles } from './programs.js';

/** Each may import those before it. */
const LAYERS = ['contract', 'state', 'definition', 'rules', 'store', 'views', 'client', 'engine', 'connect'];
const CORE = ['src', ...LAYERS.map((layer) => `src/${layer}`)];
const LEAVES = ['charts', 'cli', 'inspect', 'loopback', 'otel', 'restate', 'testing', 'ui'];

const REFUSED = [
  ['machines', '../src/contract/errors.js'],
  ['machines/steps', '../../src/engine/run.js'],
  ['machines', 'node:fs'],
  ...CORE.flatMap((from) => LEAVES.map((leaf) => [from, `${from === 'src' ? '.' : '..'}/${leaf}/index.js`])),
  ...['machines', ...CORE].filter((from) => from !== 'src/store').map((from) => [from, 'lmdb']),
  ...LAYERS.flatMap((from, index) => LAYERS.slice(index + 1).map((to) => [`src/${from}`, `../${to}/any.js`])),
  ['src/engine', '../charts/to-mermaid.js'],
  ['src/store', '../definition/definition.js'],
];

const ALLOWED = [
  ['machines', 'xstate'],
  ['src/engine', '../../machines/run.js'],
  ['src/store', 'lmdb'],
  ['src/cli', '../index.js'],
  ['src', './charts/to-mermaid.js'],
];

const project = sharedDirectory();
const fileFor = ([from, source]: string[]) => `${from}/imports-${source.replace(/\W/g, '-')}.ts`;
let refusals: string[];

beforeAll(async () => {
  copyFileSync(join(root, 'biome.json'), join(project, 'biome.json'));
  for (const one of [...REFUSED, ...ALLOWED]) {
    writeFiles(project, { [fileFor(one)]: `import { thing } from '${one[1]}';\n\nthing();\n` });
  }
  const args = ['lint', '--vcs-enabled=false', '--reporter=github', '--max-diagnostics=none', '.'];
  const { output } = await start(join(root, 'node_modules/.bin/biome'), args, { cwd: project }).ended;
  refusals = output
    .split('\n')
    .filter((line) => line.startsWith('::error title=lint/style/noRestrictedImports'));
});

const isRefused = (one: string[]) => refusals.some((line) => line.includes(fileFor(one)));

test('the linter refuses every import against the direction', () => {
  expect(REFUSED.filter((one) => !isRefused(one))).toEqual([]);
});

test('the linter allows imports along it', () => {
  expect(ALLOWED.filter(isRefused)).toEqual([]);
});
