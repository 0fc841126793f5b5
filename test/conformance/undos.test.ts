import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { Gate, gates } from '../support/gates.js';
import { codeOf, eventually, failure, listening, until } from '../support/until.js';
import { conformance } from './suite.js';

const ONCE = { maxAttempts: 1, backoff: 0 };
const SAGA = { ...ONCE, compensateOnFailure: true };
const decline = () => Promise.reject(new NonRetryableError('declined'));

/** `refunded` lists the `charge` that each undo saw. */
function refunds() {
  const refunded = [];
  return { refunded, compensate: ({ charge }) => void refunded.push(charge) };
}

/** The two ways to declare one handler, called `pay`. */
const KINDS = [
  ['a step', (flow, handler, options) => flow.step('pay', handler, options)],
  [
    "a script's step",
    (flow, handler, options) =>
      flow.script('script', (state, run) => run.step('pay', (ctx) => handler(state, ctx), options)),
  ],
] as const;

/** Gives each attempt a gate of its own, counting from 0, which it waits at whatever happens to its signal. */
function attempts() {
  const gate = gates();
  let count = 0;
  return { gate, handler: (state, ctx) => gate(count++).stubbornHandler(state, ctx) };
}

async function undone(client, id: string, status = 'cancelled') {
  expect((await until(client, id, status)).compensationErrors ?? []).toEqual([]);
}

async function cancel(client, id: string) {
  await client.cancel(id);
  await undone(client, id);
}

conformance('a handler that succeeds late', (open, testWith) => {
  test.each(KINDS)('%s is undone after its timeout, and the run waits for that', async (_, add) => {
    const { refunded, compensate } = refunds();
    const { gate, handler } = attempts();
    const flow = add(workflow('order', SAGA), handler, { compensate, timeout: 20 });
    const { client } = await open(flow);
    const { id } = await until(client, await client.dispatch(flow), 'compensating');
    gate(0).open({ charge: 'late' });
    await undone(client, id, 'failed');
    expect(refunded).toEqual(['late']);
  });

  test.each(KINDS)('%s that fails after its timeout is neither undone nor listed', async (_, add) => {
    const { refunded, compensate } = refunds();
    const { gate, handler } = attempts();
    const flow = add(workflow('order', SAGA), handler, { compensate, timeout: 20 });
    const { client } = await open(flow);
    const { id } = await until(client, await client.dispatch(flow), 'compensating');
    gate(0).fail();
    await undone(client, id, 'failed');
    expect(refunded).toEqual([]);
  });

  test.each(KINDS)('%s is undone once for its key, and a retry does not wait for it', async (_, add) => {
    const { refunded, compensate } = refunds();
    const { gate, handler } = attempts();
    const flow = add(workflow('order', ONCE), handler, { compensate, timeout: 200 }).waitForApproval();
    const { client } = await open(flow);
    gate(1).open({ charge: 'one' });
    const id = await client.dispatch(flow);
    await failure(client, id);
    await client.retry(id);
    await listening(client, id);
    gate(0).open({ charge: 'one' });
    await cancel(client, id);
    expect(gate(1).calls[0].idempotencyKey).toBe(gate(0).calls[0].idempotencyKey);
    expect(refunded).toEqual(['one']);
  });

  test.each(KINDS)('%s that was in flight at a retry is undone, though the retry fails', async (_, add) => {
    const { refunded, compensate } = refunds();
    const { gate, handler } = attempts();
    const flow = add(workflow('order', ONCE), handler, { compensate, timeout: 200 });
    const { client } = await open(flow);
    gate(1).fail();
    const id = await client.dispatch(flow);
    await failure(client, id);
    await client.retry(id);
    await until(client, id, { status: 'failed', error: { code: 'step_failed' } });
    gate(0).open({ charge: 'first' });
    await client.compensate(id);
    await undone(client, id, 'failed');
    expect(refunded).toEqual(['first']);
  });

  test.each(KINDS)('%s that was in flight at a rerun is undone, as is the new one', async (_, add) => {
    const { refunded, compensate } = refunds();
    const { gate, handler } = attempts();
    const flow = add(
      workflow('order', ONCE).script('earlier', async () => {}),
      handler,
      { compensate },
    ).waitForApproval();
    const { client } = await open(flow);
    gate(1).open({ charge: 'new' });
    const id = await client.dispatch(flow);
    await gate(0).reached();
    await client.rerun(id, { interrupt: true });
    await listening(client, id);
    gate(0).open({ charge: 'old' });
    await cancel(client, id);
    expect(refunded).toEqual(['new', 'old']);
  });

  for (const [kind, add] of KINDS)
    testWith('dependents', `${kind} that was in flight when a dependency was rerun is undone`, async () => {
      const { refunded, compensate } = refunds();
      const { gate, handler } = attempts();
      const quote = workflow('quote').step('price', () => {});
      const waiter = workflow('order', ONCE).waitForWorkflow({ id: 'quote' });
      const flow = add(waiter, handler, { compensate }).waitForApproval();
      const { client } = await open(quote, flow);
      gate(1).open({ charge: 'new' });
      await client.dispatch(quote, {}, { id: 'quote' });
      const id = await client.dispatch(flow);
      await gate(0).reached();
      await client.rerun('quote', { dependents: true });
      await listening(client, id);
      gate(0).open({ charge: 'old' });
      await cancel(client, id);
      expect(refunded).toEqual(['new', 'old']);
    });

  /** The winner returns once the loser's handler has begun. */
  function race(loser: Gate, compensate) {
    const winner = () => loser.reached().then(() => ({ charge: 'winner' }));
    return workflow('order', ONCE).script('race', async (_, run) => {
      await Promise.race([
        run.step('slow', (ctx) => loser.stubbornHandler({}, ctx), { compensate }),
        run.step('fast', winner, { compensate }),
      ]);
    });
  }

  test('the loser of a race is undone', async () => {
    const { refunded, compensate } = refunds();
    const loser = new Gate();
    const flow = race(loser, compensate).waitForApproval();
    const { client } = await open(flow);
    const { id } = await listening(client, await client.dispatch(flow));
    await client.cancel(id);
    await until(client, id, 'compensating');
    loser.open({ charge: 'loser' });
    await undone(client, id);
    expect(refunded.sort()).toEqual(['loser', 'winner']);
  });

  test('a run completes without waiting for the loser of a race', async () => {
    const { refunded, compensate } = refunds();
    const loser = new Gate();
    const flow = race(loser, compensate);
    const { run } = await open(flow);
    await run(flow);
    loser.open({ charge: 'loser' });
    expect(refunded).toEqual([]);
  });

  test("a step in flight beside a script's failure, and again after a retry, is undone once", async () => {
    const { refunded, compensate } = refunds();
    const [payment, check] = [new Gate(), new Gate()];
    const flow = workflow('order', ONCE)
      .script('script', async (_, run) => {
        const paid = run.step('pay', (ctx) => payment.stubbornHandler({}, ctx), { compensate });
        await Promise.race([paid, run.step('check', (ctx) => check.handler({}, ctx))]);
      })
      .waitForApproval();
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await payment.reached();
    check.fail();
    await failure(client, id);
    check.shut();
    await client.retry(id);
    await payment.reached(2);
    check.open();
    await listening(client, id);
    payment.open({ charge: 'one' });
    await cancel(client, id);
    expect(refunded).toEqual(['one']);
  });
});

conformance('a forEach or parallel that is cut short', (open) => {
  function items(options = {}, flowOptions: object = SAGA) {
    const gate = gates();
    const seen = [];
    const flow = workflow('order', flowOptions).forEach(
      'items',
      (item, state, ctx) => gate(item).stubbornHandler(state, ctx),
      {
        ...options,
        compensate: ({ results }) => void seen.push(results.results.map(({ output }) => output)),
      },
    );
    const reached = () => Promise.all([...'abc'].map((item) => gate(item).reached()));
    return { flow, gate, seen, reached, input: { items: [...'abc'] } };
  }

  test('a failed forEach is undone once, with the items that succeeded before and after the failure', async () => {
    const { flow, gate, seen, reached, input } = items();
    const { client } = await open(flow);
    gate('a').open('A');
    const id = await client.dispatch(flow, input);
    await reached();
    gate('b').fail();
    await until(client, id, 'compensating');
    expect(seen).toEqual([]);
    gate('c').open('C');
    await undone(client, id, 'failed');
    expect(seen).toEqual([['A', 'C']]);
  });

  test('a cancelled forEach is undone with the items that succeeded', async () => {
    const { flow, gate, seen, reached, input } = items();
    const { client } = await open(flow);
    gate('a').open('A');
    const id = await client.dispatch(flow, input);
    await reached();
    await client.cancel(id);
    gate('b').open('B');
    gate('c').fail();
    await undone(client, id);
    expect(seen).toEqual([['A', 'B']]);
  });

  test('it is not undone if no item succeeded', async () => {
    const { flow, gate, seen, input } = items();
    const { client } = await open(flow);
    for (const item of input.items) gate(item).fail();
    await undone(client, await client.dispatch(flow, input), 'failed');
    expect(seen).toEqual([]);
  });

  test.each([
    [{ mode: 'any' }, 'a'],
    [{ mode: 'quorum', quorum: 2 }, 'ab'],
  ])('the late losers of %j are undone with the winners', async (mode, winners) => {
    const { flow, gate, seen, reached, input } = items(mode);
    const whole = flow.waitForApproval();
    const { client } = await open(whole);
    const id = await client.dispatch(whole, input);
    await reached();
    for (const item of winners) gate(item).open(item.toUpperCase());
    await listening(client, id);
    await client.cancel(id);
    for (const item of input.items) gate(item).open(item.toUpperCase());
    await undone(client, id);
    expect(seen).toEqual([['A', 'B', 'C']]);
  });

  test('a forEach that a retry has completed is undone once', async () => {
    const { flow, gate, seen, reached, input } = items({}, ONCE);
    const whole = flow.waitForApproval();
    const { client } = await open(whole);
    gate('a').open('A');
    const id = await client.dispatch(whole, input);
    await reached();
    gate('b').fail();
    await failure(client, id);
    gate('b').shut();
    gate('b').open('B');
    gate('c').open('C');
    await client.retry(id);
    await listening(client, id);
    await cancel(client, id);
    expect(seen).toEqual([['A', 'B', 'C']]);
  });

  test('a failed parallel is undone once, and sees only the patches of the branches that succeeded', async () => {
    const gate = gates();
    const seen = [];
    const flow = workflow('order', SAGA).parallel(
      {
        flight: gate('flight').stubbornHandler,
        hotel: gate('hotel').handler,
        car: gate('car').stubbornHandler,
      },
      { compensate: (state) => void seen.push({ ...state }) },
    );
    const { client } = await open(flow);
    gate('flight').open({ flight: 'F' });
    const id = await client.dispatch(flow, { guest: 'Ada' });
    await gate('car').reached();
    gate('hotel').fail();
    await until(client, id, 'compensating');
    gate('car').open({ car: 'C' });
    await undone(client, id, 'failed');
    expect(seen).toEqual([{ guest: 'Ada', flight: 'F', car: 'C' }]);
  });

  test("in a loop, a failed branch does not show the undo its previous pass's patch", async () => {
    const seen = [];
    const flow = workflow('order', SAGA)
      .step('next', ({ night = 0 }) => ({ night: night + 1 }))
      .parallel(
        {
          table: ({ night }) => ({ table: `T${night}` }),
          room: ({ night }) => (night < 3 ? { room: `R${night}`, note: 'booked' } : decline()),
        },
        { compensate: ({ table, room, note }) => void seen.push([table, room, note]) },
      )
      .repeatUntil('next', () => false);
    const { client } = await open(flow);
    await undone(client, await client.dispatch(flow, { note: 'none' }), 'failed');
    expect(seen).toEqual([
      ['T3', undefined, 'none'],
      ['T2', 'R2', 'booked'],
      ['T1', 'R1', 'booked'],
    ]);
  });
});

conformance('the child of a runWorkflow that timed out or failed', (open) => {
  const PARENTS = [
    ['a step', (flow, child, options) => flow.runWorkflow(child, options)],
    [
      'a call',
      (flow, child, options) =>
        flow.script('script', (_, run) => run.runWorkflow('child', child, {}, options), {
          children: [child],
        }),
    ],
  ] as const;

  async function timedOut(add) {
    const [own, parents] = [refunds(), refunds()];
    const child = workflow('child')
      .step('pay', () => ({ charge: 'one' }), { compensate: own.compensate })
      .waitForApproval();
    const flow = add(workflow('order', ONCE), child, { timeout: 20, compensate: parents.compensate });
    const { client } = await open(flow, child);
    const id = await client.dispatch(flow);
    expect((await failure(client, id)).code).toBe('wait_timeout');
    const childId = await eventually(async () => (await client.list({ workflow: 'child' })).runs[0].id);
    await listening(client, childId);
    return { client, id, childId, refunded: () => ({ byChild: own.refunded, byParent: parents.refunded }) };
  }

  test.each(PARENTS)('%s cancels it when the run begins to undo', async (_, add) => {
    const { client, id, childId, refunded } = await timedOut(add);
    await client.compensate(id);
    expect(await codeOf(client.result(childId))).toBe('cancelled');
    await undone(client, id, 'failed');
    expect(refunded()).toEqual({ byChild: ['one'], byParent: [] });
  });

  test.each(PARENTS)('%s undoes it if it has completed since', async (_, add) => {
    const { client, id, childId, refunded } = await timedOut(add);
    await client.approve(childId);
    await client.result(childId);
    await client.compensate(id);
    await undone(client, id, 'failed');
    expect(refunded()).toEqual({ byChild: [], byParent: ['one'] });
  });

  test.each(PARENTS)('%s undoes one that failed, and has been retried to its end since', async (_, add) => {
    const { refunded, compensate } = refunds();
    const payment = new Gate();
    const child = workflow('child', ONCE).step('pay', payment.handler);
    const flow = add(workflow('order', ONCE), child, { compensate });
    const { client } = await open(flow, child);
    payment.fail();
    const id = await client.dispatch(flow);
    await failure(client, id);
    payment.shut();
    payment.open({ charge: 'one' });
    await client.retry(payment.calls[0].id);
    await client.result(payment.calls[0].id);
    await client.compensate(id);
    await undone(client, id, 'failed');
    expect(refunded).toEqual(['one']);
  });
});

conformance('a retry that takes another path', (open) => {
  test('the call after a race with another winner is not made under a new key', async () => {
    const [first, second] = [new Gate(), new Gate()];
    const keys = [];
    const flow = workflow('order', ONCE).script('script', async (_, run) => {
      const asked = [first, second].map((gate) => run.step('ask', (ctx) => gate.handler({}, ctx)));
      const error = await Promise.race(asked).catch((error) => error);
      await run.step('charge', ({ idempotencyKey }) => void keys.push(idempotencyKey));
      if (error) throw error;
    });
    const { client } = await open(flow);
    first.fail();
    const id = await client.dispatch(flow);
    await failure(client, id);
    first.shut();
    second.open();
    await client.retry(id);
    expect(await failure(client, id)).toMatchObject({ code: 'diverged', call: 'charge' });
    expect(keys).toHaveLength(1);
  });

  test("a call in a loop's catch does not take the key of another item's, and its charge is still undone", async () => {
    const { refunded, compensate } = refunds();
    const fees = [];
    let declined = 'Ada';
    const flow = workflow('order', ONCE).script('script', async (_, run) => {
      for (const customer of ['Ada', 'Bob'])
        try {
          await run.step('pay', () => (customer === declined ? decline() : undefined));
        } catch (error) {
          await run.step('fee', () => ({ charge: `${customer} ${fees.push(customer)}` }), { compensate });
          throw error;
        }
    });
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    await failure(client, id);
    declined = 'Bob';
    await client.retry(id);
    expect(await failure(client, id)).toMatchObject({ code: 'diverged', call: 'fee' });
    await client.compensate(id);
    await undone(client, id, 'failed');
    expect([fees, refunded]).toEqual([['Ada'], ['Ada 1']]);
  });
});

conformance('an undo that gave up', (open) => {
  for (const status of ['cancelled', 'failed'])
    test.each(KINDS)(
      `compensate tries that of %s again, under the same key, in a ${status} run`,
      async (_, add) => {
        const { refunded, compensate } = refunds();
        const refund = new Gate();
        const reserved = workflow('order', SAGA).step('reserve', () => ({ charge: 'deposit' }), {
          compensate,
        });
        const flow = add(reserved, () => ({ charge: 'price' }), {
          compensate: (state, ctx) => refund.handler(state, ctx).then(() => compensate(state)),
        }).waitForApproval();
        const { client } = await open(flow);
        refund.fail(new Error('The bank is down.'));
        const { id } = await listening(client, await client.dispatch(flow));
        await (status === 'failed' ? client.reject(id) : client.cancel(id));
        const listed = {
          status,
          compensationErrors: [{ message: expect.stringContaining('The bank is down.') }],
        };
        await until(client, id, listed);

        await client.compensate(id);
        await refund.reached(2);
        await until(client, id, listed);

        refund.shut();
        refund.open();
        await client.restart();
        await client.compensate(id);
        await undone(client, id, status);
        expect(refunded).toEqual(['deposit', 'price']);
        expect(refund.calls).toHaveLength(3);
        expect(new Set(refund.calls.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
      },
    );
});
