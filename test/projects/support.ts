import { cpSync, linkSync, mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { root, writeFiles } from '../package/programs.js';

export const node = process.execPath;
export const { tarball, modules } = inject('packed');

export const tool = (path: string) => join(root, 'test/projects/node_modules', path);

/** Copies a folder of test/, such as `projects/fixtures/jest`, as a project with nothing installed. */
export function bareProject(directory: string, fixture: string): string {
  writeFiles(directory, { 'package.json': '{ "name": "app", "private": true }' });
  cpSync(join(root, 'test', fixture), directory, { recursive: true });
  return directory;
}

/** The same, with the tarball installed. */
export function project(directory: string, fixture: string): string {
  linkTree(modules, join(directory, 'node_modules'));
  return bareProject(directory, fixture);
}

export function addPeer(directory: string, name: string): void {
  linkTree(join(root, 'node_modules', name), join(directory, 'node_modules', name));
}

/** Gives the projects below this directory the tools, as the root of a monorepo would. */
export function addTools(directory: string): void {
  linkTree(tool('.'), join(directory, 'node_modules'));
}

/** Writes out the manual's own files: the blocks whose first line is a comment with the file's name, and any variant. */
export function addFromManual(directory: string, ...names: string[]): void {
  const page = readFileSync(join(root, 'docs/frameworks.md'), 'utf8');
  const blocks = Array.from(page.matchAll(/^```js\r?\n(\/\/ (.+)[\s\S]*?)^```/gm));
  for (const name of names) {
    const block = blocks.find((match) => match[2] === name);
    if (!block) throw new Error(`docs/frameworks.md has no block for ${name}.`);
    writeFiles(directory, { [name.split(',')[0]]: block[1] });
  }
}

// Hard links, because copies are slow and bundlers see through symbolic links.
function linkTree(from: string, to: string): void {
  mkdirSync(to, { recursive: true });
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    if (entry.isDirectory()) linkTree(source, target);
    else if (entry.isSymbolicLink()) symlinkSync(readlinkSync(source), target);
    else {
      try {
        linkSync(source, target);
      } catch {
        // The temporary directory is on another file system.
        cpSync(source, target);
      }
    }
  }
}
