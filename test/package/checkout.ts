// Apart from programs.ts, because a global setup cannot import vitest.
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

// What `npm test` sets for its script would point a nested npm back at this checkout.
export const userEnvironment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(INIT_CWD|npm_config_(local_)?prefix)$/.test(name)),
);

export function writeFiles(directory: string, files: Record<string, string | Uint8Array>): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  }
}

/** Copies the working tree, so that building it leaves this checkout's dist/ alone. */
export function copyCheckout(to: string): void {
  const generated = ['.git', 'dist', join('snapshots', 'local')];
  const filter = (path: string) =>
    basename(path) !== 'node_modules' && !generated.includes(relative(root, path));
  cpSync(root, to, { recursive: true, filter });
}

export function lendDependencies(to: string): void {
  symlinkSync(join(root, 'node_modules'), join(to, 'node_modules'), 'junction');
}
