import assert from 'node:assert/strict';
import type { RunError } from '../../../src/contract/errors.js';
import { childPath } from '../course.js';
import type { Kind, Visit } from './kind.js';

export const start: Kind<{ child: string; count: number; byName: boolean; inheritState: boolean }> = {
  generate(random, { lowerWorkflows }) {
    if (lowerWorkflows.length === 0) return undefined;
    const child = random.pick(lowerWorkflows);
    const count = random.pick([0, 1, 1, 2, 2, 2, 3, 3]);
    return { child, count, byName: random.chance(0.3), inheritState: random.chance(0.7) };
  },

  input: ({ name, count }, childInput) => ({
    [`${name}.items`]: Array.from({ length: count }, (_, index) => childInput(index)),
  }),

  append(builder, step, build) {
    const { name, inheritState } = step;
    const options = { name, resultKey: name, groupKey: name, inheritState };
    return builder.startWorkflows(`${name}.items`, build.child(step), options);
  },

  completed(visit) {
    const { world, run, step } = visit;
    const ids = run.state[step.name];
    assert.equal(ids.length, step.count);
    for (const [index, id] of ids.entries()) {
      const child = world.history.latest(id);
      assert.ok(child, `child ${id} was not saved with the step that started it`);
      assert.equal(child.path, childPath(run.path, visit, index));
      assert.equal(child.parentId, run.id);
      assert.equal(child.state.startItemIndex, index);
      const key = `${run.workflow}.input`;
      assert.equal(child.state[key], step.inheritState ? run.state[key] : undefined);
    }
  },

  failed: checkChildIsLost,
};

export function checkChildIsLost({ world, step }: Visit<{ child: string }>, { code }: RunError): void {
  assert.equal(code, 'unknown_workflow');
  assert.notEqual(world.scenario.workflows[step.child].absentFrom, undefined, 'every deploy has its child');
}
