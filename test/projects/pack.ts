import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { copyCheckout, lendDependencies, userEnvironment, writeFiles } from '../package/checkout.js';

/** Packs the working tree and installs the tarball, once for all the projects. */
export default function pack({ provide }: TestProject): () => void {
  const scratch = mkdtempSync(join(tmpdir(), 'waitstate-projects-'));
  const [checkout, packed, installed] = ['checkout', 'packed', 'installed'].map((name) =>
    join(scratch, name),
  );
  const npm = (cwd: string, ...args: string[]) =>
    execFileSync('npm', args, { cwd, env: userEnvironment, encoding: 'utf8', stdio: 'pipe' });
  const clean = () => rmSync(scratch, { recursive: true, force: true });
  try {
    copyCheckout(checkout);
    lendDependencies(checkout);
    mkdirSync(packed);
    npm(checkout, 'pack', '--pack-destination', packed);
    const tarball = join(packed, readdirSync(packed)[0]);
    writeFiles(installed, { 'package.json': '{ "private": true }' });
    npm(installed, 'install', '--prefer-offline', '--no-audit', '--no-fund', tarball);
    provide('packed', { tarball, modules: join(installed, 'node_modules') });
    return clean;
  } catch (error) {
    clean();
    // The compiler reports on standard output, which the message leaves out.
    throw new Error(`${error.message}\n${error.stdout ?? ''}`);
  }
}
