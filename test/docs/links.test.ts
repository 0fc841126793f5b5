import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../package/programs.js';
import { pages } from './pages.js';

const proseOf = (page: string) => readFileSync(join(root, page), 'utf8').replace(/```[\s\S]*?```/g, '');
const linksOf = (page: string) => Array.from(proseOf(page).matchAll(/\]\(([^)]+)\)/g), (match) => match[1]);

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  Array.from(proseOf(page).matchAll(/^#+ (.*)/gm), (match) =>
    match[1]
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function leadsSomewhere(page: string, link: string): boolean {
  if (link.startsWith('https://')) return true;
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  if (!existsSync(join(root, target))) return false;
  // With two headings alike, the link may lead to the wrong one.
  return anchor === undefined || anchorsOf(target).filter((one) => one === anchor).length === 1;
}

test.each(pages)('each link in %s leads to a file, or to one heading', (page) => {
  expect(linksOf(page).filter((link) => !leadsSomewhere(page, link))).toEqual([]);
});

test('the README links to every page', () => {
  expect(linksOf('README.md')).toEqual(expect.arrayContaining(pages.slice(1)));
});
