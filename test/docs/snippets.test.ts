import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import {
  copyCheckout,
  lendDependencies,
  root,
  sharedDirectory,
  start,
  succeed,
  tsc,
  writeFiles,
} from '../package/programs.js';
import { tempDirectory } from '../support/stores.js';
import { pages } from './pages.js';

// Each TypeScript block is a whole program, run in an empty directory. `// => text` is a line that it prints.
// One that needs a server is marked `ts no-run`, and is only type-checked.
// One that begins with `// name.ts` is a file of the tutorial, which its own test runs.
const blocks = pages.flatMap(blocksOf);

function blocksOf(page: string) {
  const text = readFileSync(join(root, page), 'utf8');
  return Array.from(text.matchAll(/^ *```(?:ts|typescript)\b.*\r?\n([\s\S]*?)^ *```/gm), (match) => {
    const line = text.slice(0, match.index).split('\n').length;
    const name = /^\/\/ (\w+)\.ts$/m.exec(match[1].split('\n')[0])?.[1];
    const runs = name === undefined && !/^.*\bno-run\b/.test(match[0]);
    const file = name ?? `${page.replace(/\W/g, '-')}-${line}`;
    return { runs, place: `${page}:${line}`, file, code: match[1] };
  });
}

// A built copy of the package, inside which `waitstate` resolves through its own `exports`.
const project = sharedDirectory();
let compiled: { code: number; output: string };

beforeAll(async () => {
  copyCheckout(project);
  lendDependencies(project);
  await succeed('npm', ['run', 'build'], project);
  const config = {
    extends: '../tsconfig.json',
    compilerOptions: { noEmit: false, rootDir: '.', outDir: 'out', paths: {} },
    include: ['*.ts'],
  };
  const files = Object.fromEntries(blocks.map(({ file, code }) => [`${file}.ts`, code]));
  writeFiles(join(project, 'blocks'), { ...files, 'tsconfig.json': JSON.stringify(config) });
  compiled = await start(process.execPath, [tsc, '-p', 'blocks'], { cwd: project }).ended;
});

test('every block type-checks', () => {
  expect(blocks[0].place).toMatch(/^README/);
  expect(compiled).toEqual({ code: 0, output: '' });
});

test.each(blocks.filter(({ runs }) => runs))(
  '$place runs, and prints what it says',
  async ({ file, code }) => {
    const output = await succeed(
      process.execPath,
      [join(project, 'blocks/out', `${file}.js`)],
      tempDirectory(),
    );
    const promised = Array.from(code.matchAll(/\/\/ => (.*)/g), (match) => match[1]);
    expect(output.split('\n')).toEqual(expect.arrayContaining(promised));
  },
);

test("the tutorial's commands print what it shows, in order and in one folder", async () => {
  const text = readFileSync(join(root, 'docs/tutorial.md'), 'utf8').replaceAll('\r', '');
  const commands = Array.from(text.matchAll(/^\$ npx (tsx main\.ts|waitstate) (.*)\n([^$`]*)/gm));
  expect(commands.length).toBe(text.match(/^\$ /gm).length);
  const cwd = tempDirectory();
  for (const [, program, args, shown] of commands) {
    const file = join(project, program === 'waitstate' ? 'dist/src/cli/bin.js' : 'blocks/out/main.js');
    const { code, output } = await start(process.execPath, [file, ...args.split(' ')], { cwd }).ended;
    expect(output.replace(/[0-9a-f]{32}-\d+/g, '<id>')).toBe(shown);
    expect(code).toBe(args.includes('--crash') ? null : 0);
  }
});
