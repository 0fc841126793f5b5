type Link = (n: number) => string;

/** Each link reads what the one before wrote, so a state that had decayed to `any` or `never` would show. */
const FAN_OUTS_AND_WAITS: Link[] = [
  (n) => `.step('add ${n}', async ({ total }) => ({ list${n}: [total], _own${n}: total }))`,
  (n) => `.forEach('list${n - 1}', (item) => ({ half${n}: item / 2 }))`,
  (n) => `.startWorkflows('list${n - 2}', child, { groupKey: 'group${n}', resultKey: 'ids${n}' })`,
  (n) => `.waitForWorkflowGroup('group${n - 1}', { mode: 'any' })`,
  (n) => `.waitForWorkflows('ids${n - 2}', { resultKey: 'all${n}' })`,
  (n) =>
    `.step('maybe ${n}', ({ results }) => (results.winner ? { won${n}: results.winner.output.half${n - 4} } : undefined))`,
  (n) => `.startAgents('list${n - 6}', child, { input: (item) => ({ item }) })`,
  () => `.waitForAgents()`,
  (n) => `.waitForWorkflows(({ childId }) => ({ named${n}: childId }))`,
  (n) => `.step('sum ${n}', (state) => ({ total: state.named${n - 1}.doubled + state._own${n - 9} }))`,
];

const SIGNALS_AND_CONTROL: Link[] = [
  (n) =>
    `.step('route ${n}', ({ total }) => (total > 1 ? jumpTo('last', { why${n}: total }) : { _own${n}: total, item: total }), { branches: ['last'], compensate: (state) => state._own${n}.toFixed() })`,
  (n) =>
    `.parallel({ a: (state) => ({ left${n}: state._own${n - 1} }), b: async ({ total }) => ({ total }) })`,
  (n) => `.runWorkflow(child, { input: (state) => ({ item: state.left${n - 1} }), resultKey: 'ran${n}' })`,
  () => `.runWorkflow(child, { timeout: 1, onTimeout: 'continue' })`,
  (n) => `.waitForSignal('count ${n}', { schema: counted, correlationKey: 'total' })`,
  (n) => `.waitForSignals(['a${n}', 'b${n}'], { schema: counted, mode: 'any' })`,
  () => `.waitForDecision({ schema: counted })`,
  (n) => `.waitForWorkflow('childId', { mode: 'settled', resultKey: 'ended${n}' })`,
  (n) => `.delay((state) => state.ran${n - 6}.doubled + state.decision.data.total)`,
  (n) => `.repeatUntil('route ${n - 9}', (state) => state.ended${n - 2}.status === 'completed')`,
];

/** The compiler's worst case: every step gives the same key a new type. */
const REWRITES: Link[] = [
  (n) => `.step('rewrite ${n}', ({ total }) => ({ value: { v${n}: total }, key${n}: total }))`,
];

export const LONG_CHAINS = {
  'signals, gates, jumps and children': (length: number) => chainSource(SIGNALS_AND_CONTROL, length, '_own0'),
  'handlers, fan-outs and waits': (length: number) => chainSource(FAN_OUTS_AND_WAITS, length, '_own0'),
  'steps that each retype a key': (length: number) => chainSource(REWRITES, length, 'key0'),
};

function chainSource(links: Link[], length: number, earlyKey: string): string {
  const steps = Array.from({ length }, (_, n) => links[n % links.length]?.(n));
  return `
import { jumpTo, type StateOf, type WorkflowId, workflow } from 'waitstate';
import { z } from 'zod';

const counted = z.object({ total: z.number() });

const child = workflow<{ item: number }>('child').step('double', ({ item }) => ({ doubled: item * 2 }));

const chain = workflow<{ total: number; childId: WorkflowId<typeof child> }>('chain')
  ${steps.join('\n  ')}
  .step('last', (state) => ({ early: state.${earlyKey} }));

workflow<{ chainId: WorkflowId<typeof chain> }>('waiter')
  .waitForWorkflow('chainId')
  .step('read', ({ early }) => ({ text: early.toFixed() }));

declare const state: StateOf<typeof chain>;
// @ts-expect-error the first step's key is still a number
state.early satisfies string;
// @ts-expect-error an unknown key is still an error
state.unknown;
`;
}

/** A function that adds its steps to any workflow that has the keys they read. */
export function longPiece(length: number): string {
  const steps = Array.from({ length }, (_, n) => FAN_OUTS_AND_WAITS[n % FAN_OUTS_AND_WAITS.length]?.(n));
  return `
import { type Workflow, type WorkflowId, workflow } from 'waitstate';

export const child = workflow<{ item: number }>('child').step('double', ({ item }) => ({ doubled: item * 2 }));

type Needed = { total: number; childId: WorkflowId<typeof child> };

export const piece = <Input extends object, State extends Needed, Groups>(
  before: Workflow<Input, State, Groups>,
  show: (state: State) => string,
) => before
  ${steps.slice(0, 10).join('\n  ')}
  .step('before a key is retyped', (state) => ({ shown: show(state) }))
  ${steps.slice(10).join('\n  ')}
  .step('last', (state) => ({ early: state._own0 }));

piece(workflow<Needed>('chain'), String).step('check', (state) => {
  state.early.toFixed();
  // @ts-expect-error the first step's key is still a number
  state.early satisfies string;
});
`;
}
