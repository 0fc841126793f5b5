import { expect, test } from 'vitest';
import { tempDirectory } from '../support/stores.js';
import { launch } from './launch.js';

async function outputOf(example: string, store = tempDirectory(), args: string[] = []) {
  const { code, output } = await launch(example, store, args).ended;
  expect(code, output).toBe(0);
  return output;
}

test('the research brief goes on at its quorum, cancels the slow agent and is approved', async () => {
  const output = await outputOf('research-agents.ts');
  expect(output).toContain('Will try again after: 429');
  expect(output.match(/(?<=notes from )\w+/g)).toEqual(['papers', 'news', 'forums']);
  expect(output.match(/Cancelled a run of agent/g)).toHaveLength(1);
  expect(output).toMatch(/Published by the night desk\n$/);
});

test('the saga undoes a failed and a cancelled order, latest step first', async () => {
  const stories = (await outputOf('order-saga.ts')).split(/^An order.*/m).slice(1);
  expect(stories.map((story) => story.match(/(?<=^ {2}(=> )?)\w+/gm).join(' '))).toEqual([
    'reserve charge book on',
    'reserve charge refund release step_failed',
    'reserve charge book refund release tell cancelled',
  ]);
});

test('the pipeline backfills its days in order, corrects one with its dependents, and a second go reads nothing', async () => {
  const store = tempDirectory();
  const report = 'Sales: 136190\n';
  const reads = 'Reading 2025-03-02\nReading 2025-03-03\nReading 2025-03-04\n';
  expect(await outputOf('nightly-pipeline.ts', store)).toBe(
    `${reads}${report}Reading 2025-03-03\nSales: 3530, after a rerun of load-2025-03-03, total, report\n`,
  );
  expect(await outputOf('nightly-pipeline.ts', store)).toBe('Sales: 3530\n');
});
