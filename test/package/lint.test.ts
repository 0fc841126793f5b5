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
let lines: string[];

beforeAll(async () => {
  copyFileSync(join(root, 'biome.json'), join(project, 'biome.json'));
  for (const one of [...REFUSED, ...ALLOWED]) {
    writeFiles(project, { [fileFor(one)]: `import { thing } from '${one[1]}';\n\nthing();\n` });
  }
  writeFiles(project, {
    'src/engine/one.ts': "import type { Two } from './two.js';\n\nexport type One = Two[];\n",
    'src/engine/two.ts': "import type { One } from './one.js';\n\nexport type Two = One[];\n",
  });
  const args = ['lint', '--vcs-enabled=false', '--reporter=github', '--max-diagnostics=none', '.'];
  const { output } = await start(join(root, 'node_modules/.bin/biome'), args, { cwd: project }).ended;
  lines = output.split('\n');
});

const breaks = (rule: string, file: string) =>
  lines.some((line) => line.startsWith(`::error title=lint/${rule}`) && line.includes(file));
const isRefused = (one: string[]) => breaks('style/noRestrictedImports', fileFor(one));

test('the linter refuses a cycle, even of types', () => {
  expect(breaks('suspicious/noImportCycles', 'src/engine/one.ts')).toBe(true);
});

test('the linter refuses every import against the direction', () => {
  expect(REFUSED.filter((one) => !isRefused(one))).toEqual([]);
});

test('the linter allows imports along it', () => {
  expect(ALLOWED.filter(isRefused)).toEqual([]);
});
