import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { simulate } from '../support/simulation.js';
import { countsOf, range } from './support.js';

/** The links of a wait this wide are dropped by a sweep, so they outlast the wait. */
const WIDE = 1500;

const member = workflow('member').script('work', async ({ isSlow }, run) => {
  if (isSlow) await run.waitForSignal('go');
});
const inputOf = (index) => ({ isSlow: index === WIDE - 1 });
const allButOne = { mode: 'quorum', quorum: WIDE - 1, cancelRemaining: true };

test.each([
  workflow('declared')
    .startWorkflows('xs', member, { input: inputOf, inheritState: false })
    .waitForWorkflows('startedWorkflowIds', allButOne)
    .waitForWorkflow('next', { ifMissing: 'wait' }),
  workflow('scripted').script('lead', async ({ xs, next }, run) => {
    const ids = await run.startWorkflows('start', member, xs.map(inputOf));
    await Promise.all([
      run.waitForWorkflow('next', next, { ifMissing: 'wait' }),
      run.waitForWorkflows('most', ids, allButOne),
    ]);
  }),
])(
  'a $name run that waits for something else does not keep what it left from being cancelled',
  async (lead) => {
    const { sim, engine } = await simulate({ workflows: [lead, member] });
    const id = await engine.dispatch(lead, { xs: range(WIDE), next: 'later' });
    await sim.idle();
    expect(await countsOf(engine, 'member')).toEqual({ completed: WIDE - 1, cancelled: 1 });
    expect((await engine.status(id)).status).toBe('waiting_for_workflows');
  },
);
