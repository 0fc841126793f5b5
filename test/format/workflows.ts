import { NonRetryableError, RetryAfterError, workflow } from 'waitstate';

/** `old` is the process that wrote the store, and `new` the one that restores it. */
export type Era = 'old' | 'new';

export const QUEUES = {
  metered: { rateLimit: { limit: 1, per: '1h' } },
  keyed: { perKey: { concurrency: 1, rateLimit: { limit: 1, per: '1h' } } },
  stopped: {},
};

/** Handlers return their era, so a result shows which work was read from the store and which was done again. */
export function workflowsOf(era: Era) {
  const hang = () => (era === 'old' ? new Promise<never>(() => {}) : era);
  const fail = (message = 'Broken.') => {
    if (era === 'old') throw new NonRetryableError(message);
    return era;
  };
  const act = (how: string) => (how === 'hang' ? hang() : how === 'fail' ? fail() : era);
  const orFail = <Value>({ how }: Input, value: Value) => {
    if (how === 'fail') fail();
    return value;
  };
  const base = (name: string, options = {}) =>
    workflow<Input>(name, options).step('first', () => ({ first: era }));
  const undone: string[] = [];
  const undo = (name: string, how: string) => async (state: object) => {
    await act(how);
    undone.push(`${name} ${JSON.stringify(state)}`);
  };
  const saga = (name: string) =>
    workflow<Input>(name, { compensateOnFailure: true, onCancel: undo(`${name} onCancel`, 'pass') })
      .step('a', () => ({ at: 'a' }), { compensate: undo(`${name} a`, 'pass') })
      .step('b', () => ({ at: 'b' }), { compensate: undo(`${name} b`, 'hang') })
      .step('c', () => ({ at: 'c' }), { compensate: undo(`${name} c`, 'fail') })
      .waitForApproval();

  const task = base('step').step('work', async ({ how }) => ({ work: await act(how) }));
  const speaker = workflow('speaker').step(
    'speak',
    async (_, { emit, attempt }) => {
      await emit(`${era} ${attempt}`);
      if (attempt === 1) throw new Error('Busy.');
      await hang();
    },
    { backoff: 0 },
  );
  const long = Array.from({ length: 40 }).reduce(
    (steps, _, n) =>
      steps.step(`write ${n}`, () => ({ by: era, text: String(n % 10).repeat(n < 3 ? 1100 : 1) })),
    base('long').waitForSignal('go', { name: 'go' }),
  );
  const workflows = [
    task,
    base('stream')
      .step('greet', (_, { emit }) => emit(era))
      .runWorkflow(speaker),
    base('forEach').forEach('items', (item) => act(item), { concurrency: 1 }),
    base('parallel').parallel({ a: () => ({ a: era }), b: async ({ how }) => ({ b: await act(how) }) }),
    base('start')
      .waitForApproval()
      .startWorkflows('items', task, { input: (how, state) => orFail(state, { how }), groupKey: 'all' })
      .waitForWorkflowGroup('all'),
    base('heirs')
      .startWorkflows('items', task, { payloadKey: 'how', groupKey: 'all' })
      .waitForWorkflowGroup('all', { resultKey: '_heirs' })
      .step('read', ({ _heirs }) => ({
        heirs: Object.values(_heirs).map(({ shared, work }) => [shared, work]),
      })),
    base('wait').waitForWorkflows('ids', { ifMissing: 'wait', resultKey: 'results' }),
    base('race').waitForWorkflows('ids', { mode: 'any', resultKey: 'results' }),
    long,
    base('literal').waitForWorkflow({ id: 'step/running' }, { resultKey: 'result' }),
    base('child').runWorkflow(task, { resultKey: 'child' }),
    base('signal')
      .waitForSignals(['a', 'b'], { mode: 'quorum', quorum: (state) => orFail(state, 2), timeout: '1 day' })
      .waitForSignal('early'),
    base('gate').waitForApproval(),
    base('delay').delay((state) => orFail(state, '1h')),
    base('loop')
      .step('count', ({ passes = 0 }) => ({ passes: passes + 1 }))
      .waitForApproval({ name: 'again' })
      .repeatUntil('count', ({ passes }) => passes === 12, { maxIterations: 10 }),
    base('deadline', { deadline: '1h' }).waitForInput(),
    base('backoff', { backoff: '1h' }).step('work', (_, { attempt }) => {
      if (attempt === 1) throw new Error('Busy.');
      return { attempt };
    }),
    base('key').step('work', (_, { idempotencyKey }) => ({ work: fail(idempotencyKey), idempotencyKey })),
    base('queue').step('work', () => ({ work: era }), { queue: 'metered' }),
    base('keyed').step(
      'work',
      ({ how }, { attempt }) => {
        if (how === 'hold' && attempt === 1) throw new RetryAfterError('Busy.', '1h', { holdQueue: true });
        return { work: era };
      },
      { queue: 'keyed', queueKey: ({ how }) => how },
    ),
    base('stopped').step('work', () => ({ work: era }), { queue: 'stopped' }),
    base('chunks')
      .step('a', () => ({ a: 'a'.repeat(1100) }), { compensate: undo('chunks a', 'pass') })
      .step('b', () => ({ a: 'b'.repeat(1100), b: 'b'.repeat(1100) }))
      .waitForApproval(),
    base('prompt').waitForInput({ prompt: { era } }),
    base('script')
      .script('earlier', async (_, run) => ({ earlier: await run.step('work', () => era) }))
      .script('waits', async (_, run) => {
        const saved = await run.step('saved', () => era);
        const caught = await run.step('caught', () => fail()).catch(({ code, call }) => [code, call]);
        const one = await run.startWorkflow('one', task, { how: 'hang' });
        const many = await run.startWorkflows('many', task, [{ how: 'pass' }]);
        const select = ({ work }) => work;
        const waited = await Promise.all([
          run.waitForApproval('approval', { prompt: { era } }),
          run.waitForInput('input', { timeout: '1 day' }),
          run.waitForDecision('decision'),
          run.waitForSignal('go', { match: { n: 2 } }),
          run.delay('delay', '1h'),
          run.runWorkflow('child', task, { how: 'hang' }, { select }),
          run.waitForWorkflow('run', one, { select }),
          run.waitForWorkflows('runs', { one, other: many[0] }, { select }),
        ]);
        return { saved, caught, waited };
      }),
    base('calls').script('steps', async ({ how }, run) => {
      const saved = await run.step('work', () => era);
      if (how === 'fail') return { works: [saved, await run.step('work', () => fail())] };
      const again = ({ attempt }) => (attempt === 1 ? Promise.reject(new Error('Busy.')) : attempt);
      const works = await Promise.all([
        saved,
        run.step('work', hang, { compensate: () => {} }),
        run.step('work', again, { backoff: '1h' }),
        ...['a', 'b'].map((queueKey) => run.step('work', () => era, { queue: 'stopped', queueKey })),
      ]);
      return { works };
    }),
    base('undos').script('book', async ({ how }, run) => {
      await run.step('seat', () => ({ seat: 1, era }), { compensate: undo(`undos ${how}`, 'hang') });
      await run.step('seat', () => ({ seat: 2, era }), { compensate: undo(`undos ${how}`, 'pass') });
      await run.waitForApproval('keep');
    }),
    base('large').script('read', async (_, run) => {
      const text = await run.step('fetch', () => era.repeat(100));
      await run.waitForApproval('keep');
      return { text };
    }),
    saga('failing'),
    saga('cancelling'),
    base('blocked').waitForInput(),
  ];
  return { workflows, undone };
}

interface Input {
  how?: string;
  items?: string[];
  ids?: string[];
  shared?: unknown;
  passes?: number;
}
