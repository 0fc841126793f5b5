import fc from 'fast-check';
import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { settings } from './settings.js';

const STEP_NAMES = ['a', 'b'];

const call = fc.record({
  kind: fc.constantFrom(
    'step',
    'step',
    'failing',
    'delay',
    'signal',
    'approval',
    'input',
    'decision',
    'child',
    'one',
    'many',
  ),
  name: fc.constantFrom(...STEP_NAMES),
  minutes: fc.integer({ min: 1, max: 4 }),
});

const { group: scripts } = fc.letrec((tie) => ({
  node: fc.oneof({ maxDepth: 2, depthSize: 'large' }, call, tie('group')),
  group: fc.record({
    kind: fc.constantFrom('sequence', 'loop', 'all', 'race', 'any', 'caught'),
    parts: fc.array(tie('node'), { minLength: 2, maxLength: 3 }),
  }),
}));

const helper = workflow('helper').waitForSignal('finish');

/** Runs the tree as a script would. `path` names the place, so it differs where the names of calls do not. */
async function perform(node, path, run, held) {
  const { kind, name, minutes, parts } = node;
  const inParallel = () => parts.map((part, index) => perform(part, `${path}.${index}`, run, held));
  const inTurn = async (prefix) => {
    const values = [];
    for (const [index, part] of parts.entries())
      values.push(await perform(part, `${prefix}.${index}`, run, held));
    return values;
  };
  const timeout = `${minutes * 2}m`;
  switch (kind) {
    case 'sequence':
      return inTurn(path);
    case 'loop':
      return [await inTurn(`${path}x`), await inTurn(`${path}y`)];
    case 'caught':
      return inTurn(path).catch(({ code }) => `caught ${code}`);
    case 'all':
    case 'race':
    case 'any':
      return Promise[kind](inParallel());
    case 'step':
    case 'failing':
      return run.step(name, () => held(path, kind));
    case 'delay':
      return run.delay(name, `${minutes}m`).then(() => path);
    case 'signal':
      return run.waitForSignal(path, { timeout });
    case 'approval':
      return run.waitForApproval(name, { prompt: path, timeout });
    case 'input':
      return run.waitForInput(name, { prompt: path, timeout, onTimeout: 'continue' });
    case 'decision':
      return run.waitForDecision(name, { prompt: path });
    case 'child':
      return run.runWorkflow(name, helper, { path }, { timeout });
    case 'one':
      return run.waitForWorkflow(name, await run.startWorkflow(name, helper, { path }));
    default: {
      const ids = await run.startWorkflows(
        name,
        helper,
        [0, 1, 2].map((index) => ({ path: `${path}/${index}` })),
      );
      return Object.values(await run.waitForWorkflows(name, ids, { mode: 'quorum', quorum: 2 }));
    }
  }
}

/** Ends one open call at a time, as `choices` say, and calls `disturb` after each. */
async function play(tree, choices, options, disturb) {
  const running = new Map();
  const ended = [];
  const held = (path, kind) =>
    new Promise((resolve, reject) =>
      running.set(path, () => {
        running.delete(path);
        ended.push(path);
        if (kind === 'step') resolve(path);
        else reject(new NonRetryableError(path));
      }),
    );
  const flow = workflow('generated').script(
    'script',
    async (_, run) => ({ value: await perform(tree, 'r', run, held) }),
    { children: [helper] },
  );
  const engine = await createTestEngine({ workflows: [flow], maxRecoveries: 1000, ...options });
  const idle = { held: STEP_NAMES };
  const moves = [];
  try {
    const id = await engine.dispatch(flow);
    for (;;) {
      await engine.runUntilIdle(idle);
      await disturb(engine, running);
      await engine.runUntilIdle(idle);
      const { status, state, error, waits = [] } = await engine.status(id);
      if (status === 'completed' || status === 'failed')
        return { status, state, error: error && [error.code, error.call], moves, ended };
      const possible = new Map(Array.from(running, ([path, end]) => [`end ${path}`, end]));
      for (const { name, waitType, waitDetails, prompt, gateId, wakeAt } of waits) {
        if (wakeAt) possible.set('advance', () => engine.advance('1m', idle));
        if (waitType === 'signal') possible.set(`signal ${name}`, () => engine.signal(id, name, name));
        for (const answer of {
          approval: ['approve', 'reject'],
          decision: ['approve', 'reject'],
          input: ['submitInput'],
        }[waitType] ?? [])
          possible.set(`${answer} ${prompt}`, () => engine[answer](id, prompt, { gateId }));
        for (const child of waitType === 'workflow' ? waitDetails.remaining : []) {
          const { path } = (await engine.status(child)).state;
          possible.set(`finish ${path}`, () => engine.signal(child, 'finish'));
          if (path.endsWith('0')) possible.set(`cancel ${path}`, () => engine.cancel(child));
        }
      }
      const names = [...possible.keys()].sort();
      expect(names, 'an unfinished script has an open call').not.toEqual([]);
      moves.push(names[choices[moves.length % choices.length] % names.length]);
      await possible.get(moves.at(-1))();
    }
  } finally {
    await engine.close();
  }
}

test('a script that is restarted or evicted after every outcome ends as one that is left alone, and repeats no saved call', async () => {
  await fc.assert(
    fc.asyncProperty(
      scripts,
      fc.array(fc.nat(100), { minLength: 5, maxLength: 20 }),
      async (tree, choices) => {
        const undisturbed = await play(tree, choices, {}, () => {});
        expect(new Set(undisturbed.ended).size).toBe(undisturbed.ended.length);
        expect(await play(tree, choices, { workingSet: 0 }, () => {})).toEqual(undisturbed);
        const restart = (engine, running) => {
          running.clear();
          return engine.crash();
        };
        expect(await play(tree, choices, {}, restart)).toEqual(undisturbed);
      },
    ),
    settings(20),
  );
}, 600_000);
