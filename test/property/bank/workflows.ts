// Builds a plan's workflows. A piece of work is named `stage/lap/item/call`, as far as those apply.
import { workflow } from 'waitstate';
import type { Bank } from './bank.js';
import type { Plan, Scenario } from './scenario.js';

/** `logging` adds steps ahead of the others, and `reversed` turns round the items that have names or `args`. */
export type Release = 'first' | 'logging' | 'reversed';

const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);
const timeoutOf = ({ hasTimeout }) => (hasTimeout ? { timeout: '2s' as const } : {});
const optionsOf = (stage) => ({ maxAttempts: stage.maxAttempts, ...timeoutOf(stage) });
const RETRIES = { maxAttempts: 2, backoff: '1s' } as const;

export const quote = workflow('quote').step('price', () => {});

/** The steps whose handlers may be waiting for the bank. */
export const stepsOf = ({ stages }: Plan) => ['pay', ...stages.map((_, index) => `stage${index}`)];

export function workflowsOf({ plan, moves }: Scenario, bank: Bank, release: Release) {
  const isEverReversed = moves.some((move) => move.release === 'reversed');
  const child = childOf(plan.child, bank);
  let order = workflow('order', { ...RETRIES, compensateOnFailure: plan.compensateOnFailure })
    .waitForWorkflow({ id: 'quote' }, { name: 'quoted' })
    .step('lap', ({ lap = 0 }) => ({ lap: lap + 1 }));
  for (const [index, stage] of plan.stages.entries()) {
    const name = `stage${index}`;
    if (release === 'logging') order = order.step(`log ${name}`, () => {});
    order = STAGES[stage.kind](order, { ...stage, name, bank, child, release, isEverReversed });
  }
  // It never completes, since a completed run cannot be undone.
  return [quote, child, order.repeatUntil('lap', ({ lap }) => lap >= plan.laps).waitForSignal('never')];
}

export const inputOf = ({ stages }: Plan) =>
  Object.fromEntries(stages.map((stage, index) => [`stage${index} items`, upTo(stage.items ?? 0)]));

function childOf(plan: Plan['child'], bank: Bank) {
  const child = workflow('child', { ...RETRIES, compensateOnFailure: plan.compensateOnFailure }).step(
    'pay',
    async ({ work }, ctx) => ({ receipt: await bank.charge(work, ctx) }),
    { ...optionsOf(plan), compensate: ({ receipt }, ctx) => bank.refund(receipt, ctx.idempotencyKey) },
  );
  return plan.lingers ? child.delay('3s') : child;
}

const STAGES = {
  step: (flow, { name, bank, ...stage }) =>
    flow.step(name, async ({ lap }, ctx) => ({ [name]: await bank.charge(`${name}/${lap}`, ctx) }), {
      ...optionsOf(stage),
      compensate: (state, ctx) =>
        bank.refund(bank.check(state[name], `${name}/${state.lap}`), ctx.idempotencyKey),
    }),

  child: (flow, { name, bank, child, ...stage }) =>
    flow.runWorkflow(child, {
      name,
      ...timeoutOf(stage),
      input: ({ lap }) => ({ work: `${name}/${lap}` }),
      resultKey: name,
      compensate: (state, ctx) =>
        bank.refund(bank.check(state[name].receipt, `${name}/${state.lap}`), ctx.idempotencyKey),
    }),

  forEach: (flow, { name, bank, items, mode, concurrency, ...stage }) =>
    flow.forEach(`${name} items`, (item, { lap }, ctx) => bank.charge(`${name}/${lap}/${item}`, ctx), {
      name,
      ...optionsOf(stage),
      mode,
      ...(mode === 'quorum' && { quorum: Math.ceil(items / 2) }),
      concurrency,
      resultKey: name,
      async compensate(state, ctx) {
        for (const { item, output } of state[name].results)
          await bank.refund(
            bank.check(output, `${name}/${state.lap}/${item}`),
            `${ctx.idempotencyKey}/${item}`,
          );
      },
    }),

  parallel(flow, { name, bank, items, ...stage }) {
    const branch =
      (item) =>
      async ({ lap }, ctx) => ({
        [`${name}/${item}`]: await bank.charge(`${name}/${lap}/${item}`, ctx),
      });
    return flow.parallel(Object.fromEntries(upTo(items).map((item) => [`branch${item}`, branch(item)])), {
      name,
      ...optionsOf(stage),
      async compensate(state, ctx) {
        for (const item of upTo(items)) {
          const receipt = state[`${name}/${item}`];
          if (receipt)
            await bank.refund(
              bank.check(receipt, `${name}/${state.lap}/${item}`),
              `${ctx.idempotencyKey}/${item}`,
            );
        }
      },
    });
  },

  script: (flow, stage) =>
    flow.script(stage.name, ({ lap }, run) => script(stage, `${stage.name}/${lap}`, run), {
      children: [stage.child],
    }),
};

async function script(stage, place: string, run): Promise<void> {
  const { bank, child, naming, order, onError, release } = stage;

  // Other `args` never stop an undo, so a replay for one may give an item's receipt to the code of another.
  const mayBeSwapped = naming === 'args' && stage.isEverReversed;
  const check = (receipt, work: string) => (mayBeSwapped ? receipt : bank.check(receipt, work));

  async function call(kind: string, label: string, item: number | 'all') {
    const work = `${place}/${item}/${label}`;
    const name = naming === 'own' ? `${label} ${item}` : label;
    if (kind === 'delay') return run.delay(name, '2s');
    const args = naming === 'args' ? { args: item } : {};
    const compensate = (value, ctx) => bank.refund(check(value.receipt, work), ctx.idempotencyKey);
    const charge = async (ctx) => ({ receipt: await bank.charge(work, ctx) });
    const { receipt } = await (kind === 'child'
      ? run.runWorkflow(name, child, { work }, { ...timeoutOf(stage), ...args, compensate })
      : run.step(name, charge, { ...optionsOf(stage), ...args, compensate }));
    check(receipt, work);
  }

  const errors = [];
  async function serve(item: number) {
    if (release === 'logging' && order === 'in turn') await run.step('log item', () => {});
    try {
      for (const [index, kind] of stage.calls.entries()) await call(kind, `${kind}${index}`, item);
    } catch (error) {
      if (stage.chargesInCatch) await call('charge', 'fee', item);
      if (onError === 'throw') throw error;
      errors.push(error);
    }
  }

  if (release === 'logging') await run.step('log', () => {});
  const items = upTo(stage.items);
  if (release === 'reversed' && naming !== 'shared') items.reverse();
  if (order === 'in turn') for (const item of items) await serve(item);
  else await (order === 'race' ? Promise.race(items.map(serve)) : Promise.all(items.map(serve)));
  if (stage.closing !== 'nothing') await call(stage.closing, 'closing', 'all');
  if (onError === 'throw at the end' && errors.length > 0)
    throw new AggregateError(errors, 'Some items failed.');
}
