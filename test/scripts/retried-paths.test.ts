import { describe, expect, onTestFinished, test } from 'vitest';
import { workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { Bank, customers, payEach, payOne } from '../support/payments.js';

const scripted = (script) => workflow('scripted').script('think', (_, run) => script(run));
const SIX = customers(6);
const byArgs = (call, args) => [call, { args }];
const byName = (call, customer) => [`${call} ${customer}`, {}];

/** Runs the script until it fails. `retry` leaves only the given requests down, and gives the run's details. */
async function failing(bank: Bank, script) {
  const engine = await createTestEngine({ workflows: [scripted(script)], idleTimeout: '30s' });
  onTestFinished(() => engine.close());
  await engine.dispatch('scripted', {}, { id: 'run' });
  await engine.runUntilIdle();
  expect(await engine.status('run')).toMatchObject({ status: 'failed' });
  const retry = async (...down: string[]) => {
    bank.down.clear();
    for (const request of down) bank.down.add(request);
    await engine.retry('run');
    await engine.runUntilIdle();
    const { status, error } = await engine.status('run');
    expect(bank.mixUps).toEqual([]);
    return error?.code === 'diverged' ? 'diverged' : status;
  };
  return { engine, retry };
}

function receiptsOf(outcomes: PromiseSettledResult<string>[]) {
  const errors = outcomes.flatMap((one) => (one.status === 'rejected' ? [one.reason] : []));
  if (errors.length > 0) throw new AggregateError(errors, 'some were not paid');
  return { receipts: outcomes.map(({ value }) => value) };
}

const inBatches = (size: number) => async (work) => {
  const outcomes = [];
  for (let at = 0; at < SIX.length; at += size)
    outcomes.push(...(await Promise.allSettled(SIX.slice(at, at + size).map(work))));
  return receiptsOf(outcomes);
};

async function inPool(work) {
  const outcomes = [];
  const queue = SIX.entries();
  const worker = async () => {
    for (const [index, customer] of queue) [outcomes[index]] = await Promise.allSettled([work(customer)]);
  };
  await Promise.all([worker(), worker()]);
  return receiptsOf(outcomes);
}

const SHAPES = { 'a loop': inBatches(1), batches: inBatches(3), 'one batch': inBatches(6), 'a pool': inPool };

describe.each(Object.entries(SHAPES))('a retry of %s', (_, shape) => {
  async function expectAllPaid(engine, bank: Bank, last: string) {
    expect(await engine.result('run')).toEqual({ receipts: SIX.map((one) => `${last} ${one}`) });
    expect(bank.done('pay').toSorted()).toEqual(SIX);
  }

  test.each([['c1'], ['c2'], ['c2', 'c5'], ['c6'], SIX].map((down) => [down]))(
    'with one call for each item goes on after %j failed',
    async (down) => {
      const bank = new Bank(down.map((one) => `pay ${one}`));
      const { engine, retry } = await failing(bank, (run) => shape((one) => bank.call(run, 'pay', one)));
      expect(await retry()).toBe('completed');
      await expectAllPaid(engine, bank, 'pay');
    },
  );

  test.each([
    ["an item's last call failed", ['receipt c2']],
    ['every second call failed', SIX.map((one) => `pay ${one}`)],
    ['every first call failed', SIX.map((one) => `look up ${one}`)],
  ])('goes on after %s', async (_, down) => {
    const bank = new Bank(down);
    const { engine, retry } = await failing(bank, (run) => shape((one) => payOne(run, bank, one)));
    expect(await retry()).toBe('completed');
    await expectAllPaid(engine, bank, 'receipt');
  });

  test('goes on a second time', async () => {
    const bank = new Bank(['receipt c2', 'receipt c5']);
    const { engine, retry } = await failing(bank, (run) => shape((one) => payOne(run, bank, one)));
    expect(await retry('receipt c5')).toBe('failed');
    await engine.crash();
    expect(await retry()).toBe('completed');
    await expectAllPaid(engine, bank, 'receipt');
  });

  test.each([
    ['args', byArgs],
    ['names of their own', byName],
  ])('with %s goes on down any path', async (_, naming) => {
    const bank = new Bank(['look up c2', 'pay c3', 'look up c5']);
    const { engine, retry } = await failing(bank, (run) => shape((one) => payOne(run, bank, one, naming)));
    expect(await retry('pay c2', 'look up c4')).toBe('failed');
    expect(await retry()).toBe('completed');
    await expectAllPaid(engine, bank, 'receipt');
  });

  test.each([
    ...SIX.flatMap((one) => [`look up ${one}`, `pay ${one}`]),
    SIX.map((one) => `pay ${one}`).join(),
  ])('after %s failed pays each once, or stops and can refund all', async (down) => {
    const bank = new Bank(down.split(','));
    const { engine, retry } = await failing(bank, (run) => shape((one) => payOne(run, bank, one)));
    if ((await retry()) !== 'diverged') return expectAllPaid(engine, bank, 'receipt');
    await engine.compensate('run');
    await engine.runUntilIdle();
    expect(bank.refunds.toSorted()).toEqual(bank.done('pay').toSorted());
  });
});

describe.each([
  [['pay', 'check', 'pay']],
  [['pay', 'check', 'pay', 'receipt']],
  [['look up', 'pay', 'check', 'pay']],
])('a loop that uses a name twice for each item, as in %j,', (names) => {
  test.each([2, 3].flatMap((count) => names.map((_, at) => [count, at])))(
    'gives no key to another of %i items after call %i of the first failed',
    async (count, at) => {
      const bank = new Bank([`${names[at]} c1/${at}`]);
      const { retry } = await failing(bank, async (run) => {
        const outcomes = [];
        const work = async (one) => {
          for (const [index, name] of names.entries()) await bank.call(run, name, `${one}/${index}`);
        };
        for (const one of customers(count)) outcomes.push(...(await Promise.allSettled([work(one)])));
        return receiptsOf(outcomes);
      });
      expect(await retry()).toMatch(at === names.length - 1 ? /completed/ : /completed|diverged/);
    },
  );
});

describe('a retry goes on', () => {
  test('past a call in catch, which it does not make again', async () => {
    const bank = new Bank(['receipt c2', 'receipt c4']);
    const script = (run) =>
      inBatches(1)((one) =>
        payOne(run, bank, one).catch(async (error) => {
          await bank.call(run, 'alert', one);
          throw error;
        }),
      );
    const { retry } = await failing(bank, script);
    expect(await retry('receipt c4')).toBe('failed');
    expect(await retry()).toBe('completed');
    expect(bank.done('alert')).toEqual(['c2', 'c4']);
    expect(bank.done('pay')).toEqual(SIX);
  });

  test('through a call in the finally of each item, which keeps its key', async () => {
    const bank = new Bank(['receipt c2']);
    const script = (run) =>
      inBatches(1)((one) => payOne(run, bank, one).finally(() => bank.call(run, 'unlock', one)));
    expect(await (await failing(bank, script)).retry()).toBe('completed');
    expect(bank.done('unlock')).toEqual(SIX);
  });

  test('through a call in a finally around it all, which keeps its key', async () => {
    const bank = new Bank(['look up c1']);
    const script = async (run) => {
      try {
        await payOne(run, bank, 'c1');
      } finally {
        await bank.call(run, 'unlock', 'all');
      }
    };
    expect(await (await failing(bank, script)).retry()).toBe('completed');
    expect([bank.done('pay'), bank.done('unlock')]).toEqual([['c1'], ['all']]);
  });

  test('in a loop that stopped at its first failure', async () => {
    const bank = new Bank(['look up c3']);
    const script = async (run) => {
      for (const one of SIX) await payOne(run, bank, one);
    };
    const { retry } = await failing(bank, script);
    expect(await retry('pay c5')).toBe('failed');
    expect(await retry()).toBe('completed');
    expect(bank.done('pay')).toEqual(SIX);
  });
});

describe('100 items, of which the second failed', () => {
  const all = customers(100);
  const paid = all.filter((one) => one !== 'c2');

  async function diverged() {
    const bank = new Bank(['look up c2']);
    const started = await failing(bank, (run) => payEach(run, bank, all));
    expect(await started.retry()).toBe('diverged');
    expect(bank.done('pay')).toEqual(paid);
    return { bank, ...started };
  }

  test('stop, and each payment can be refunded after a crash', async () => {
    const { bank, engine } = await diverged();
    await engine.crash();
    await engine.compensate('run');
    await engine.runUntilIdle();
    expect(bank.refunds).toEqual(paid.toReversed());
    expect((await engine.status('run')).compensationErrors ?? []).toEqual([]);
  });

  test.each([
    ['renamed', byName],
    ['given args', byArgs],
  ])('repeat nothing if their calls are %s and they are retried again', async (_, naming) => {
    const { bank, engine, retry } = await diverged();
    const before = bank.requests.length;
    await engine.crash({ workflows: [scripted((run) => payEach(run, bank, all, naming))] });
    expect(await retry()).toBe('diverged');
    expect(bank.requests).toHaveLength(before);
  });

  test('can be rerun once they have been refunded', async () => {
    const { bank, engine } = await diverged();
    await engine.compensate('run');
    await engine.runUntilIdle();
    await engine.rerun('run');
    expect((await engine.result('run')).receipts).toEqual(all.map((one) => `receipt ${one}`));
    expect(bank.done('pay')).toEqual([...paid, ...all]);
  });

  test('go on with args, and pay each once', async () => {
    const bank = new Bank(['look up c2']);
    const { engine, retry } = await failing(bank, (run) => payEach(run, bank, all, byArgs));
    expect(await retry()).toBe('completed');
    expect((await engine.result('run')).receipts).toEqual(all.map((one) => `receipt ${one}`));
    expect(bank.done('pay')).toEqual([...paid, 'c2']);
  });
});

describe('a second loop, after one that caught a failure', () => {
  const inTurn = async (items, work) => {
    for (const item of items) await work(item);
  };
  const atOnce = (items, work) => Promise.all(items.map(work));
  const twoLoops = (bank: Bank, each, choose) => async (run) => {
    const [found, errors] = [[], []];
    for (const one of SIX)
      await bank.call(run, 'look up', one).then(
        () => found.push(one),
        (error) => errors.push(error),
      );
    await each(choose(found), (one) => bank.call(run, 'pay', one));
    if (errors.length > 0) throw new AggregateError(errors);
  };

  test.each([
    ['in turn', inTurn, (found) => found],
    ['at once', atOnce, (found) => found],
    ['in turn, but for the first', inTurn, (found) => found.slice(1)],
    ['at once, but for the first', atOnce, (found) => found.slice(1)],
  ])('that pays those who were found %s stops before any key moves', async (_, each, choose) => {
    const bank = new Bank(['look up c2']);
    const { retry } = await failing(bank, twoLoops(bank, each, choose));
    const paid = bank.done('pay');
    expect(await retry()).toBe('diverged');
    expect(bank.done('pay')).toEqual(paid);
  });

  test.each([inTurn, atOnce])('that pays everyone goes on (%#)', async (each) => {
    const bank = new Bank(['look up c2']);
    const { retry } = await failing(
      bank,
      twoLoops(bank, each, () => SIX),
    );
    expect(await retry()).toBe('completed');
    expect(bank.done('pay').toSorted()).toEqual(SIX);
  });
});
