import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { Bank, customers, payEach } from '../support/payments.js';
import { failure, listening, until } from '../support/until.js';
import { conformance } from './suite.js';

const scripted = (script, children = []) => workflow('scripted').script('think', script, { children });
const FOUR = customers(4);

conformance("a script's calls after a retry", (open) => {
  /** Runs the script until it has failed, then ends the outage and retries it. */
  async function retried(bank: Bank, script, children = []) {
    const flow = scripted(script, children);
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await failure(client, id);
    bank.down.clear();
    await client.restart();
    await client.retry(id);
    return { client, id };
  }

  test('a loop that takes another path fails before a call that may be for another item', async () => {
    const bank = new Bank(['look up c2']);
    const { client, id } = await retried(bank, (_, run) => payEach(run, bank, FOUR));
    const error = await failure(client, id);
    expect(error).toMatchObject({ code: 'diverged', step: 'think', call: 'pay' });
    expect(error.message).toMatch(/names of their own.*later runs.*compensate it, or rerun it/);
    expect(bank.done('pay')).toEqual(['c1', 'c3', 'c4']);
    expect(bank.mixUps).toEqual([]);

    await client.compensate(id);
    await until(client, id, 'failed');
    expect(bank.refunds).toEqual(['c4', 'c3', 'c1']);
  });

  test.each([
    ['args', (call, customer) => [call, { args: customer }]],
    ['names of their own', (call, customer) => [`${call} ${customer}`, {}]],
  ])('with %s it goes on, and pays each once', async (_, naming) => {
    const bank = new Bank(['look up c2']);
    const { client, id } = await retried(bank, (_, run) => payEach(run, bank, FOUR, naming));
    expect(await client.result(id)).toEqual({ receipts: FOUR.map((one) => `receipt ${one}`) });
    expect(bank.done('pay')).toEqual(['c1', 'c3', 'c4', 'c2']);
    expect(bank.mixUps).toEqual([]);
  });

  test('a loop whose passes make the same calls goes on', async () => {
    const bank = new Bank(['receipt c2']);
    const { client, id } = await retried(bank, (_, run) => payEach(run, bank, FOUR));
    expect(await client.result(id)).toEqual({ receipts: FOUR.map((one) => `receipt ${one}`) });
    expect(bank.done('pay')).toEqual(FOUR);
    expect(bank.mixUps).toEqual([]);
  });

  /** Each child notes that it began, and gives its input back. */
  function shipping() {
    const shipped = [];
    const ship = workflow('ship').step('ship', ({ to }) => ({ label: `to ${to}`, _count: shipped.push(to) }));
    return { ship, shipped };
  }

  /** Its fallback leads the first try to fail. */
  const addressOf = (run, bank: Bank) => bank.call(run, 'look up', 'home').catch(() => undefined);
  const failWithout = (address) => {
    if (!address) throw new NonRetryableError('no address');
  };

  test('a runWorkflow with another input starts a new child, and one with the same takes the old', async () => {
    const bank = new Bank(['look up home']);
    const { ship, shipped } = shipping();
    const script = async (_, run) => {
      const address = await addressOf(run, bank);
      const gift = await run.runWorkflow('gift', ship, { to: 'aunt' });
      const parcel = await run.runWorkflow('parcel', ship, { to: address ? 'home' : 'depot' });
      failWithout(address);
      return { labels: [gift.label, parcel.label] };
    };
    const { client, id } = await retried(bank, script, [ship]);
    expect(await client.result(id)).toEqual({ labels: ['to aunt', 'to home'] });
    expect(shipped).toEqual(['aunt', 'depot', 'home']);
  });

  test.each([
    ['startWorkflows', (run, ship, inputs) => run.startWorkflows('ship', ship, inputs)],
    [
      'startWorkflow',
      async (run, ship, inputs) => {
        const ids = [];
        for (const input of inputs) ids.push(await run.startWorkflow('ship', ship, input));
        return ids;
      },
    ],
  ])('%s starts children only for the inputs that are new', async (_, start) => {
    const bank = new Bank(['look up home']);
    const { ship, shipped } = shipping();
    const script = async (_, run) => {
      const address = await addressOf(run, bank);
      const places = address ? ['home', 'b', 'a', 'a', 'a'] : ['a', 'a', 'b', 'depot'];
      const inputs = places.map((to) => ({ to }));
      const ids = await start(run, ship, inputs);
      const labels = await run.waitForWorkflows('labels', ids, { select: ({ label }) => label });
      failWithout(address);
      return { labels: ids.map((id) => labels[id]), children: new Set(ids).size };
    };
    const { client, id } = await retried(bank, script, [ship]);
    expect(await client.result(id)).toEqual({
      labels: ['to home', 'to b', 'to a', 'to a', 'to a'],
      children: 5,
    });
    expect(shipped.toSorted()).toEqual(['a', 'a', 'a', 'b', 'depot', 'home']);
  });

  test('a start of another workflow with the same input is a new child', async () => {
    const bank = new Bank(['look up home']);
    const [post, courier] = ['post', 'courier'].map((by) => workflow(by).step('send', () => ({ by })));
    const script = async (_, run) => {
      const address = await addressOf(run, bank);
      const sent = await run.runWorkflow('send', address ? courier : post, {});
      failWithout(address);
      return sent;
    };
    const { client, id } = await retried(bank, script, [post, courier]);
    expect(await client.result(id)).toEqual({ by: 'courier' });
  });
});

conformance("what identifies a script's calls", (open) => {
  test('args may be any value of state, in any order of keys, and patched is true in a new run', async () => {
    const bank = new Bank();
    let isReplay = false;
    const flow = scripted(async (_, run) => {
      const fields = Object.entries({ at: new Date(5), amount: 10n, tags: new Set(['a']), none: null });
      const args = Object.fromEntries(isReplay ? fields.toReversed() : fields);
      const isPatched = await run.patched('fee');
      await bank.call(run, 'pay', 'c1', () => ['pay', { args }]);
      await run.waitForSignal('go');
      return { isPatched };
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await listening(client, id);
    isReplay = true;
    await client.restart();
    await client.signal(id, 'go');
    expect(await client.result(id)).toEqual({ isPatched: true });
    expect(bank.requests).toEqual(['pay c1']);
  });

  test.each([
    ['args that state cannot hold', (run) => run.step('pay', () => {}, { args: () => {} }), /"args"/],
    ['args on a wait', (run) => run.waitForSignal('go', { args: 1 }), /unknown option "args"/],
    ['patched with no name', (run) => run.patched(), /needs a name/],
    ['patched in a handler', (run) => run.step('pay', () => run.patched('fee')), /within the handler/],
  ])('refuses %s', async (_, call, message) => {
    const flow = scripted((_, run) => call(run));
    const { client } = await open(flow);
    expect((await failure(client, await client.dispatch(flow))).message).toMatch(message);
  });

  test.each(['fork', 'rerun'])(
    'a %s with a patch may change the args of the calls that it keeps',
    async (how) => {
      const bank = new Bank();
      const flow = scripted(async ({ customer }, run) => ({
        got: [
          await bank.call(run, 'look up', customer, (name, args) => [name, { args }]),
          await bank.call(run, 'pay', customer, (name, args) => [name, { args }]),
        ],
      }));
      const { client } = await open(flow);
      const id = await client.dispatch(flow, { customer: 'c1' });
      await client.result(id);
      const made = await client[how](id, { from: { step: 'think', call: 'pay' }, patch: { customer: 'c2' } });
      const next = how === 'fork' ? made : id;
      await until(client, next, 'completed');
      expect((await client.result(next)).got).toEqual(['look up c1', 'pay c2']);
      expect(bank.mixUps).toEqual([]);
    },
  );
});
