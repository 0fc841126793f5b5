import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const LAST_RELEASE = '073c7d6';

/** Not under bench/, where the peers' copies of msgpackr, denque and ms would shadow the product's. */
export function buildPath(commit) {
  return join(ROOT, 'node_modules/.cache', commit ? `waitstate-bench-${commit}` : 'waitstate-bench');
}

function compile(source, target) {
  rmSync(target, { recursive: true, force: true });
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const options = ['-p', 'tsconfig.build.json', '--outDir', target, '--noCheck', '--declaration', 'false'];
  execFileSync(process.execPath, [tsc, ...options], { cwd: source, stdio: 'inherit' });
  writeFileSync(join(target, 'package.json'), '{ "type": "module" }\n');
}

export const build = () => compile(ROOT, buildPath());

/** Builds an earlier commit, once. It runs on today's dependencies, so that only the package differs. */
export function buildCommit(commit) {
  const target = buildPath(commit);
  // Written last, so an interrupted build does not count.
  if (existsSync(join(target, 'package.json'))) return;
  const source = `${target}-source`;
  mkdirSync(source, { recursive: true });
  try {
    execFileSync('git', ['archive', '--output', join(source, 'source.tar'), commit], { cwd: ROOT });
    execFileSync('tar', ['-xf', 'source.tar'], { cwd: source });
    compile(source, target);
  } finally {
    rmSync(source, { recursive: true, force: true });
  }
}
