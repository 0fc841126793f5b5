import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { checkDeploy, workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { upgradedCopyOf } from '../format/engine.js';
import { testEngine } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { Bank } from '../support/payments.js';
import { tempDirectory } from '../support/stores.js';
import { until } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';

const [ship, bill] = ['ship', 'bill'].map((by) => workflow(by).step('work', () => ({ by })));
const byArgs = (call, args) => [call, { args }];

/** Makes the calls, and then waits for the signal `go`. */
const scripted = (calls) =>
  workflow('scripted').script(
    'think',
    async (_, run) => {
      const got = await calls(run);
      await run.waitForSignal('go');
      return { got };
    },
    { children: [ship, bill] },
  );

const inTurn = (list, call) => async (run) => {
  const got = [];
  for (const one of list) got.push(await call(run, one));
  return got;
};

describe.each(['crash', 'register'])('a deploy by %s', (how) => {
  async function start(calls, idle = {}) {
    const engine = await createTestEngine({ workflows: [scripted(calls)] });
    onTestFinished(() => engine.close());
    for (const id of ['a', 'b']) await engine.dispatch(ship, { id }, { id });
    await engine.dispatch('scripted', {}, { id: 'run' });
    await engine.runUntilIdle(idle);
    return {
      engine,
      async deploy(next, idle = {}) {
        const flow = scripted(next);
        await (how === 'crash' ? engine.crash({ workflows: [flow] }) : engine.register(flow));
        await engine.runUntilIdle(idle);
      },
      /** Gives the result, or else the reason why the run is blocked. */
      async go(id = 'run') {
        await engine.signal(id, 'go');
        await engine.runUntilIdle();
        const { status, blockedReason, error } = await engine.status(id);
        return status === 'completed' ? (await engine.result(id)).got : (blockedReason ?? error ?? status);
      },
    };
  }

  describe.each([
    ['args', /other "args"/, (run, to) => run.step('call', () => to, { args: { to } }), ['a', 'b']],
    [
      'the args of starts',
      /other "args"/,
      (run, to) => run.runWorkflow('call', ship, { to }, { args: to, select: ({ to }) => to }),
      ['a', 'b'],
    ],
    [
      'children',
      /to start "bill", not "ship"/,
      (run, to) => run.runWorkflow('call', to === 'a' ? ship : bill, {}, { select: ({ by }) => by }),
      ['ship', 'bill'],
    ],
    [
      'inputs',
      /another input/,
      (run, to) => run.runWorkflow('call', ship, { to }, { select: ({ to }) => to }),
      ['a', 'b'],
    ],
    [
      'lists of inputs',
      /another input/,
      async (run, to) => {
        const [id] = await run.startWorkflows('call', ship, [{ to }]);
        return (await run.waitForWorkflow(`shipped ${to}`, id)).to;
      },
      ['a', 'b'],
    ],
    [
      'awaited runs',
      /wait for other runs/,
      (run, id) => run.waitForWorkflow('call', id, { select: ({ id }) => id }),
      ['a', 'b'],
    ],
  ])('that swaps %s under one name', (_, reason, call, results) => {
    async function blocked() {
      const started = await start(inTurn(['a', 'b'], call));
      await started.deploy(inTurn(['b', 'a'], call));
      const found = await started.go();
      expect(found).toMatch(reason);
      expect(found).toMatch(/step "think", has changed call "call"/);
      return started;
    }

    test('blocks the run, until the old code is back', async () => {
      const { engine, deploy } = await blocked();
      await engine.crash();
      await engine.runUntilIdle();
      expect(await engine.status('run')).toMatchObject({ status: 'blocked' });
      await deploy(inTurn(['a', 'b'], call));
      expect(await engine.result('run')).toEqual({ got: results });
    });

    test('blocks the run, until it is rerun from that call', async () => {
      const { engine } = await blocked();
      await engine.rerun('run', { from: { step: 'think', call: 'call' }, interrupt: true });
      await engine.runUntilIdle();
      expect(await engine.status('run')).toMatchObject({ status: 'completed' });
      expect(await engine.result('run')).toEqual({ got: results.toReversed() });
    });
  });

  test('that changes the args or the child of a name that is used once blocks the run', async () => {
    const calls = (args, child) => (run) => run.runWorkflow('call', child, {}, { args }).then(() => 'done');
    const { engine, deploy, go } = await start(calls(1, ship));
    await deploy(calls(2, ship));
    expect(await go()).toMatch(/other "args"/);
    await deploy(calls(1, bill));
    expect((await engine.status('run')).blockedReason).toMatch(/to start "bill", not "ship"/);
  });

  test.each([
    ['the input of a name that is used once', ['a'], undefined],
    ['the inputs of calls that have args', ['a', 'b'], (to) => to],
  ])('that changes %s lets the run go on', async (_, list, argsOf) => {
    const calls = (at) =>
      inTurn(
        list,
        async (run, to) => (await run.runWorkflow('call', ship, { at }, { args: argsOf?.(to) })).at,
      );
    const { deploy, go } = await start(calls('old'));
    await deploy(calls('new'));
    expect(await go()).toEqual(list.map(() => 'old'));
  });

  test('that adds args to saved calls lets the run go on', async () => {
    const bank = new Bank();
    const calls = (naming) => inTurn(['a', 'b'], (run, one) => bank.call(run, 'pay', one, naming));
    const { deploy, go } = await start(calls(undefined));
    await deploy(calls(byArgs));
    expect(await go()).toEqual(['pay a', 'pay b']);
    expect(bank.requests).toHaveLength(2);
  });

  test('that puts a start ahead of the only one of its name blocks the run', async () => {
    const call = (run, to) => run.runWorkflow('call', ship, { to });
    const { engine, deploy, go } = await start(inTurn(['a'], call));
    await deploy(inTurn(['b', 'a'], call));
    expect(await go()).toMatch(/another input/);
    expect((await engine.list({ parentId: 'run' })).runs).toHaveLength(1);
  });

  test('that swaps two open waits of one name blocks the run', async () => {
    const calls = (ids) => (run) =>
      Promise.all(ids.map((id) => run.waitForWorkflow('call', id, { ifMissing: 'wait' })));
    const { engine, deploy } = await start(calls(['x', 'y']));
    await deploy(calls(['y', 'x']));
    for (const id of ['x', 'y']) await engine.dispatch(ship, { id }, { id });
    await engine.runUntilIdle();
    expect((await engine.status('run')).blockedReason).toMatch(/wait for other runs/);
    await deploy(calls(['x', 'y']));
    await engine.signal('run', 'go');
    expect((await engine.result('run')).got).toMatchObject([{ id: 'x' }, { id: 'y' }]);
  });

  test.each([
    ['swaps args', ['b', 'a'], true],
    ['swaps args', ['b', 'a'], false],
    ['changes args', ['c', 'd'], true],
  ])('that %s to %j stops no undo (blocked first: %s)', async (_, list, isWoken) => {
    const undone = [];
    const call = (run, to) =>
      run.step('pay', () => to, { args: to, compensate: (paid) => undone.push(paid) });
    const { engine, deploy, go } = await start(inTurn(['a', 'b'], call));
    await deploy(inTurn(list, call));
    if (isWoken) expect(await go()).toMatch(/other "args"/);
    await engine.cancel('run');
    await engine.runUntilIdle();
    const { status, compensationErrors = [] } = await engine.status('run');
    expect([status, compensationErrors, undone]).toEqual(['cancelled', [], ['b', 'a']]);
  });

  describe('that adds run.patched', () => {
    const step = (run, name: string) => run.step(name, () => name);
    const withFee =
      (bank: Bank) =>
      async (run, customer = 'c1') => {
        const hasFee = await run.patched('fee');
        if (hasFee) await bank.call(run, 'fee', customer, byArgs);
        await bank.call(run, 'pay', customer, (name) => [name, { args: [customer, hasFee] }]);
        return hasFee;
      };
    const withoutFee =
      (bank: Bank) =>
      async (run, customer = 'c1') => {
        await bank.call(run, 'pay', customer, (name) => [name, { args: [customer, false] }]);
      };

    test('gives false to a run that had passed it, and true to a new one, across crashes', async () => {
      const bank = new Bank();
      const { engine, deploy, go } = await start(withoutFee(bank));
      await deploy((run) => withFee(bank)(run, run.id === 'run' ? 'c1' : 'c2'));
      await engine.dispatch('scripted', {}, { id: 'new' });
      await engine.runUntilIdle();
      await engine.crash();
      expect([await go(), await go('new')]).toEqual([false, true]);
      expect(bank.requests).toEqual(['pay c1', 'fee c2', 'pay c2']);
    });

    test('gives false to a run that is parked right behind it', async () => {
      const { deploy, go } = await start((run) => step(run, 'first'));
      await deploy((run) => step(run, 'first').then(() => run.patched('late')));
      expect(await go()).toBe(false);
    });

    test('gives true to a run that had yet to reach it', async () => {
      const bank = new Bank();
      const after = (calls) => (run) => run.waitForSignal('begin').then(() => calls(run));
      const { engine, deploy, go } = await start(after(withoutFee(bank)));
      await deploy(after(withFee(bank)));
      await engine.signal('run', 'begin');
      await engine.runUntilIdle();
      await engine.crash();
      expect(await go()).toBe(true);
      expect(bank.requests).toEqual(['fee c1', 'pay c1']);
    });

    test.each([
      ['behind', false],
      ['ahead of', true],
    ])('with a step in flight %s it, gives %s', async (_, isPatched) => {
      const gate = new Gate();
      const held = { held: ['held'] };
      const hold = (run) => run.step('held', (context) => gate.handler({}, context));
      const { engine, deploy, go } = await start((run) => step(run, 'first').then(() => hold(run)), held);
      await deploy(async (run) => {
        await step(run, 'first');
        if (isPatched) await hold(run);
        const value = await run.patched('late');
        if (!isPatched) await hold(run);
        return value;
      }, held);
      // Or the script that is in memory would go on with its old code.
      await engine.crash();
      gate.open();
      expect(await go()).toBe(isPatched);
    });

    test('in a loop gives the same on every pass', async () => {
      const bank = new Bank();
      const loop = (calls) =>
        inTurn(['c1', 'c2', 'c3'], (run, one) => run.waitForSignal('next').then(() => calls(run, one)));
      const { engine, deploy, go } = await start(loop(withoutFee(bank)));
      await engine.signal('run', 'next');
      await engine.runUntilIdle();
      await deploy(loop(withFee(bank)));
      for (const _ of ['c2', 'c3']) {
        await engine.signal('run', 'next');
        await engine.runUntilIdle();
        await engine.crash();
      }
      expect(await go()).toEqual([false, false, false]);
      expect(bank.requests).toEqual(['pay c1', 'pay c2', 'pay c3']);
    });

    test.each([
      ['behind', 'pay c1', false],
      ['ahead of', 'look up c1', true],
    ])('gives a run that failed %s it the same after each retry', async (_, down, isPatched) => {
      const bank = new Bank([down]);
      const around = (calls) => async (run) => {
        await bank.call(run, 'look up', 'c1');
        const value = await calls(run);
        await bank.call(run, 'receipt', 'c1');
        return value;
      };
      const { engine, deploy, go } = await start(around(withoutFee(bank)));
      await deploy(around(withFee(bank)));
      for (const next of ['receipt c1', 'nothing']) {
        bank.down.clear();
        bank.down.add(next);
        await engine.retry('run');
        await engine.runUntilIdle();
      }
      expect(await go()).toBe(isPatched);
      expect([bank.done('pay'), bank.done('fee'), bank.mixUps]).toEqual([
        ['c1'],
        isPatched ? ['c1'] : [],
        [],
      ]);
    });

    test('leads the undoing of each run down the branch that it took', async () => {
      const [undoOld, undoNew, work] = [vi.fn(), vi.fn(), vi.fn()];
      const old = (run) => run.step('old', work, { compensate: undoOld });
      const { engine, deploy } = await start(old);
      await deploy(async (run) =>
        (await run.patched('new')) ? run.step('new', work, { compensate: undoNew }) : old(run),
      );
      await engine.dispatch('scripted', {}, { id: 'new' });
      await engine.runUntilIdle();
      await engine.crash();
      for (const id of ['run', 'new']) await engine.cancel(id);
      await engine.runUntilIdle();
      const idsOf = ({ mock }) => mock.calls.map(([, { id }]) => id);
      expect([idsOf(undoOld), idsOf(undoNew)]).toEqual([['run'], ['new']]);
      expect(work).toHaveBeenCalledTimes(2);
    });
  });
});

test('the calls that format 2 saved are compared by method alone', async () => {
  gatherWarnings();
  const undos = (book) =>
    workflow('undos')
      .step('first', () => {})
      .script('book', async (_, run) => {
        const seats = [await book(run, 'window'), await book(run, 'aisle')];
        await run.waitForApproval('keep');
        return { seats };
      });
  const withArgs = undos((run, args) => run.step('seat', () => 'again', { args }));
  const path = await upgradedCopyOf(2, tempDirectory());
  const blockedBy = async (flow) =>
    (await checkDeploy({ path, workflows: [flow] })).filter(({ workflow }) => workflow === 'undos');
  expect(await blockedBy(withArgs)).toEqual([]);
  const [{ id, reason }] = await blockedBy(undos((run) => run.delay('seat', 1)));
  expect(reason).toMatch(/call "seat" from run.step\(\) to run.delay\(\)/);

  const engine = await testEngine({ path, workflows: [withArgs] });
  await engine.approve(id);
  await until(engine, id, 'completed');
  expect((await engine.result(id)).seats).toMatchObject([{ seat: 1 }, { seat: 2 }]);
});
