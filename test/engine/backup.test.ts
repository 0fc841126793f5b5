import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { DURABILITIES, testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, rejection } from '../support/until.js';

const turn = () => new Promise((resolve) => setImmediate(resolve));
const agent = workflow('agent')
  .step('think', turn)
  .step('double', ({ agentTask }) => ({ n: agentTask * 2 }));
const team = workflow('team')
  .startAgents('xs', agent)
  .waitForAgents()
  .step('sum', ({ agentResults }) => ({
    sum: Object.values(agentResults).reduce((sum, { n }) => sum + n, 0),
  }));

test.each(DURABILITIES)(
  'backups of a busy engine hold one moment, and can be finished (%s)',
  async (durability) => {
    const engine = await testEngine({ durability, concurrency: 4 });
    const acknowledged = [];
    let isBusy = true;
    const keepBusy = async () => {
      while (isBusy) {
        acknowledged.push(await engine.dispatch(team, { xs: [1, 2, 3] }));
        // Callers that never wait would outrun four slots, and the backlog would grow without end.
        await engine.result(acknowledged.at(-6) ?? acknowledged[0]);
      }
    };
    const load = Promise.all([keepBusy(), keepBusy(), keepBusy()]);
    const copies = [];
    for (const name of ['first', 'second', 'third']) {
      await engine.result(await engine.dispatch(team, { xs: [1, 2, 3] }));
      const copy = { path: join(tempDirectory(), name), promised: [...acknowledged] };
      await engine.backup(copy.path);
      copies.push(copy);
    }
    isBusy = false;
    await load;

    for (const { path, promised } of copies) {
      const restored = await testEngine({ path, workflows: [team] });
      const idsOf = async (workflow) =>
        (await restored.list({ workflow, limit: 1e5 })).runs.map(({ id }) => id);
      const teams = await idsOf('team');
      expect(teams).toEqual(expect.arrayContaining(promised));
      for (const { sum } of await Promise.all(teams.map((id) => restored.result(id)))) expect(sum).toBe(12);
      expect(await idsOf('agent')).toHaveLength(teams.length * 3);
    }
    expect((await engine.result(acknowledged.at(-1))).sum).toBe(12);
  },
);

test('a directory with something in it is refused and left as it was, and the engine goes on', async () => {
  const engine = await testEngine();
  const directory = tempDirectory();
  writeFileSync(join(directory, 'notes.txt'), 'mine');
  expect((await rejection(engine.backup(directory))).message).toContain(directory);
  expect(readdirSync(directory)).toEqual(['notes.txt']);
  expect((await engine.result(await engine.dispatch(team, { xs: [1] }))).sum).toBe(2);
});

test('a close during a backup leaves a whole copy or says that there is none', async () => {
  const engine = await testEngine();
  const id = await engine.dispatch(team, { xs: [1] });
  const path = tempDirectory();
  const [backup] = await Promise.allSettled([engine.backup(path), engine.close()]);
  if (backup.status === 'rejected')
    expect([backup.reason.code, readdirSync(path)]).toEqual(['engine_closed', []]);
  else expect((await (await testEngine({ path, workflows: [team] })).result(id)).sum).toBe(2);
  expect(await codeOf(engine.backup(tempDirectory()))).toBe('engine_closed');
});
