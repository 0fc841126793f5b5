import { expect, test } from 'vitest';
import { toMermaid, workflow } from 'waitstate';
import { STEP_CHARTS } from '../../machines/steps/index.js';
import { mermaidWarning, planToMermaid, planToSvg } from '../../src/charts/index.js';
import { shortened } from '../../src/charts/shorten.js';
import { definitionOf } from '../../src/definition/built.js';
import { planOf } from '../../src/definition/machine.js';

const nothing = () => {};

/** Each visible arrow of the Mermaid text, with the titles of its boxes. */
function arrowsOf(definition): string[] {
  const text = toMermaid(definition);
  const titles = new Map(
    Array.from(text.matchAll(/^ {2}(\w+)[([]+"([^"<]*)/gm), ([, key, title]) => [key, title]),
  );
  return Array.from(
    text.matchAll(/^ {2}(\w+) -\.?->(?:\|"(.*)"\|)? (\w+)$/gm),
    ([, from, label, to]) => `${titles.get(from)} > ${titles.get(to)}${label ? ` (${label})` : ''}`,
  );
}

const COMMON = ['any step > failed (fails)', 'any step > cancelled (is cancelled)'];

test('plain steps make a line, and failure is drawn once', () => {
  const plain = workflow('plain').step('a', nothing).step('b', nothing);
  expect(arrowsOf(plain)).toEqual(['a > b', 'b > completed', ...COMMON]);
});

test('every kind of step has a box that names its kind and mode', () => {
  const all = workflow('all')
    .step('a', nothing, { compensate: nothing })
    .forEach('items', nothing, { name: 'b', mode: 'any' })
    .parallel({ x: nothing }, { name: 'c' })
    .startWorkflows('items', 'other', { name: 'd' })
    .waitForWorkflows('ids', { name: 'e', mode: 'quorum', quorum: 2 })
    .runWorkflow('other', { name: 'f' })
    .waitForSignals(['x', 'y'], { name: 'g' })
    .waitForInput({ name: 'h' })
    .delay('1s', { name: 'i' })
    .repeatWhile('a', () => false, { name: 'j' })
    .script('k', nothing);
  const details = Array.from(toMermaid(all).matchAll(/"\w<br>(.*)"/g), (match) => match[1]);
  expect(details).toEqual([
    'step · can be undone',
    'forEach · any',
    'parallel',
    'start',
    'wait · quorum',
    'child',
    'signal · all',
    'gate · input',
    'delay',
    'loop',
    'script',
  ]);
  expect(details.map((detail) => detail.split(' ')[0])).toEqual(Object.keys(STEP_CHARTS));
});

test('jumps and loops lead where they were declared to', () => {
  const jumping = workflow('jumping')
    .step('a', nothing, { branches: ['a', 'c'] })
    .step('b', nothing)
    .step('c', nothing)
    .repeatUntil('b', () => true, { name: 'again', maxIterations: 4 });
  expect(arrowsOf(jumping)).toEqual([
    'a > b',
    'a > a (jump)',
    'a > c (jump)',
    'b > c',
    'c > again',
    'again > completed',
    'again > b (repeat)',
    'again > failed (after 4 passes)',
    ...COMMON,
  ]);
});

test('a timeout or a rejection is drawn only where there is one', () => {
  const timed = workflow('timed')
    .waitForSignal('x', { name: 'patient' })
    .waitForWorkflow('id', { name: 'strict', timeout: '90 minutes' })
    .waitForInput({ name: 'lenient', timeout: '30s', onTimeout: 'continue' })
    .waitForApproval({ name: 'ask', timeout: '2 days' });
  expect(arrowsOf(timed)).toEqual([
    'patient > strict',
    'strict > failed (after 90m)',
    'strict > lenient',
    'lenient > ask (done, or after 30s)',
    'ask > completed',
    'ask > failed (rejected, after 2d)',
    ...COMMON,
  ]);
});

test('compensation stands between any step and the end', () => {
  const saga = workflow('saga', { compensateOnFailure: true, onCancel: nothing }).step('a', nothing, {
    compensate: nothing,
  });
  expect(arrowsOf(saga)).toEqual([
    'a > completed',
    'undo steps > failed',
    'undo steps, onCancel > cancelled',
    'any step > undo steps (fails)',
    'any step > undo steps, onCancel (is cancelled)',
  ]);
});

test.each([0, 1_000])('a workflow of %i steps is drawn', (length) => {
  let long = workflow('long');
  for (let index = 0; index < length; index++) long = long.step(`step ${index}`, nothing);
  const svg = planToSvg(planOf(definitionOf(long)));
  expect(svg.match(/class="name"/g) ?? []).toHaveLength(length);
  expect(svg).toContain('>completed<');
  expect(svg).not.toContain('NaN');
});

test('a longer one is refused as SVG, and Mermaid is not passed off as able to draw it', () => {
  const planOfLength = (length: number) => {
    const steps = Array.from({ length }, (_, index) => ({ kind: 'delay', name: `${index}` }) as const);
    return { name: 'long', version: 1, steps, compensateOnFailure: false, hasOnCancel: false };
  };
  const plan = planOfLength(1_001);
  expect(() => planToSvg(plan)).toThrow(/^(?!.*Mermaid).*1001 steps/);
  expect(planToMermaid(plan)).toContain('1000<br>delay');
  expect(mermaidWarning(plan)).toMatch(/raise its maxEdges to 10\d\d\.$/);
  expect(mermaidWarning(planOfLength(501))).toContain('--format svg');
  expect(mermaidWarning(planOfLength(490))).toBeUndefined();
});

test('names that differ only in their middles are cut elsewhere', () => {
  const names = ['eu', 'us', 'uk'].map((region) => `nightly-load-of-${region}-for-2026-12-01`);
  const shown = shortened([...names, 'short', 'a-name-that-is-like-no-other'], 18);
  expect(names.map((name) => shown.get(name))).toEqual(
    ['eu', 'us', 'uk'].map((part) => expect.stringContaining(`-${part}-`)),
  );
  expect(Math.max(...Array.from(shown.values(), (text) => text.length))).toBe(18);
  expect(shown.get('a-name-that-is-like-no-other')).toBe('a-name-t…-no-other');
});

test('what is not a whole workflow is refused', () => {
  expect(() => toMermaid('order' as never)).toThrow(expect.objectContaining({ code: 'invalid_argument' }));
  const broken = workflow('broken').step('a', nothing, { branches: ['nowhere'] });
  expect(() => toMermaid(broken)).toThrow(expect.objectContaining({ code: 'invalid_definition' }));
});

test('a script is one box, from which a cancel leads to its undos', () => {
  const scripted = workflow('scripted').script('think', nothing).step('after', nothing);
  expect(arrowsOf(scripted)).toEqual([
    'think > after',
    'after > completed',
    'undo steps > cancelled',
    'any step > failed (fails)',
    'any step > undo steps (is cancelled)',
  ]);
});
