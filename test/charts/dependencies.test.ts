import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { type DependencyGraph, dependenciesToMermaid, dependencyGraphOf } from '../../src/charts/index.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { eventually, listening, parked } from '../support/until.js';
import { readAt } from '../ui/dashboard.js';

const leaf = workflow('leaf').waitForSignal('go');
const waiter = workflow<{ ids: string[] }>('waiter').waitForWorkflows('ids', {
  mode: 'settled',
  resultKey: 'all',
  ifMissing: 'wait',
  timeout: '1 day',
});

async function setUp() {
  const path = tempDirectory();
  const engine = await testEngine({ path });
  return {
    engine,
    leaves: (...ids: string[]) =>
      Promise.all(ids.map(async (id) => listening(engine, await engine.dispatch(leaf, {}, { id })))),
    wait: async (id: string, ids: string[]) => parked(engine, await engine.dispatch(waiter, { ids }, { id })),
    graphOf: (id: string) => readAt(path, (source) => dependencyGraphOf(source, id)),
  };
}

function edgesOf({ nodes, edges }: DependencyGraph): string[] {
  const names = nodes.map((node) =>
    node.kind === 'run' ? node.id : node.kind === 'group' ? `${node.count} ${node.status}` : 'cut',
  );
  return edges.map(({ from, to, relation }) => `${names[from]} ${relation} ${names[to]}`).sort();
}

const numbered = (prefix: string, length: number) =>
  Array.from({ length }, (_, index) => `${prefix}${index}`);

test('it shows both directions, and a shared dependency once', async () => {
  const { leaves, wait, graphOf } = await setUp();
  await leaves('shared');
  await Promise.all([wait('left', ['shared']), wait('right', ['shared', 'later'])]);
  await Promise.all([wait('run', ['left', 'right']), wait('top', ['run'])]);
  const graph = await graphOf('run');
  expect(edgesOf(graph)).toEqual([
    'left waitsFor shared',
    'right waitsFor later',
    'right waitsFor shared',
    'run waitsFor left',
    'run waitsFor right',
    'top waitsFor run',
  ]);
  expect(graph.nodes).toHaveLength(6);
  expect(graph.nodes[0]).toMatchObject({ id: 'run', workflow: 'waiter', wait: '0 of 2 needed' });
  expect(graph.nodes).toContainEqual({ kind: 'run', id: 'later', status: 'missing' });
  expect(dependenciesToMermaid(graph)).toContain('◆ waiting for a signal');
});

test('a wide wait is summarised by status, with an example of what is not done', async () => {
  const { engine, leaves, wait, graphOf } = await setUp();
  const ids = numbered('leaf', 40);
  await leaves(...ids);
  await wait('run', ids);
  await Promise.all([engine.cancel('leaf0'), ...ids.slice(30).map((id) => engine.signal(id, 'go'))]);
  await Promise.all(ids.slice(30).map((id) => engine.result(id)));
  expect(edgesOf(await graphOf('run'))).toEqual([
    'run waitsFor 10 completed',
    'run waitsFor 28 waiting_for_signal',
    'run waitsFor leaf0',
    'run waitsFor leaf1',
  ]);
});

test('so is a crowd of waiters', async () => {
  const { leaves, wait, graphOf } = await setUp();
  await leaves('run');
  await Promise.all(numbered('waiter', 20).map((id) => wait(id, ['run'])));
  expect(edgesOf(await graphOf('run'))).toEqual([
    '19 waiting_for_workflows waitsFor run',
    'waiter0 waitsFor run',
  ]);
});

test('a long chain is cut at both ends', async () => {
  const { wait, graphOf } = await setUp();
  await Promise.all(numbered('', 30).map((id, index) => wait(id, [String(index + 1)])));
  const edges = edgesOf(await graphOf('10'));
  expect(edges).toHaveLength(9);
  expect(edges).toEqual(expect.arrayContaining(['cut waitsFor 8', '15 waitsFor cut']));
});

test('a bushy graph stays small', async () => {
  const { wait, graphOf } = await setUp();
  const ids = numbered('', 156);
  await Promise.all(
    ids.map((id, index) =>
      wait(
        id,
        [1, 2, 3, 4, 5].map((n) => String(5 * index + n)),
      ),
    ),
  );
  const { nodes } = await graphOf('0');
  expect(nodes.filter(({ kind }) => kind === 'run')).toHaveLength(31);
  expect(nodes.length).toBeLessThan(60);
});

test('a cycle ends', async () => {
  const { wait, graphOf } = await setUp();
  await Promise.all([wait('a', ['b', 'a']), wait('b', ['a'])]);
  expect(edgesOf(await graphOf('a'))).toEqual(['a waitsFor a', 'a waitsFor b', 'b waitsFor a']);
});

test('a parent and the group it started are linked without a wait', async () => {
  const { engine, graphOf } = await setUp();
  const parent = workflow<{ items: number[] }>('parent').startWorkflows('items', leaf, { groupKey: 'group' });
  const { startedWorkflowIds } = await engine.result(
    await engine.dispatch(parent, { items: [1] }, { id: 'p' }),
  );
  const [child] = startedWorkflowIds;
  await eventually(async () => expect(edgesOf(await graphOf('p'))).toEqual([`p started ${child}`]));
  expect(edgesOf(await graphOf(child))).toEqual([`p started ${child}`]);
});

test('an unknown id is refused', async () => {
  const { graphOf } = await setUp();
  await expect(graphOf('nobody')).rejects.toMatchObject({ code: 'unknown_run' });
});

test('a script points at the runs of each of its open waits, and counts those of the oldest', async () => {
  const { engine, leaves, graphOf } = await setUp();
  await leaves('a', 'b', 'c');
  const scripted = workflow('scripted').script('think', async (_, run) => {
    await Promise.all([
      run.waitForWorkflows('pair', ['a', 'b'], { mode: 'any' }),
      run.waitForWorkflow('single', 'c'),
    ]);
  });
  await parked(engine, await engine.dispatch(scripted, {}, { id: 'run' }));
  const graph = await graphOf('run');
  expect(edgesOf(graph)).toEqual(['run waitsFor a', 'run waitsFor b', 'run waitsFor c']);
  expect(graph.nodes[0]).toMatchObject({ step: 'think', wait: '0 of 1 needed' });
  expect(edgesOf(await graphOf('c'))).toEqual(['run waitsFor c']);
});
