import { setImmediate } from 'node:timers/promises';
import type { Engine, RunStatus } from 'waitstate';

type Calls = (engine: Engine, id: string) => Promise<unknown>;

export interface StoredRun {
  /** Its workflow's name, a slash and a label. */
  id: string;
  input?: object;
  before?: Calls;
  /** Takes it from its dispatch to where it is stored. */
  prepare?: Calls;
  status: RunStatus;
  /** What the restoring process does for it, after retrying or resuming it. */
  finish?: Calls;
  /** Part of its result, or the code that `result` rejects with. */
  outcome: object | string;
}

export const VALUES = {
  nothing: undefined,
  empty: null,
  flags: [true, false],
  numbers: [0, -1, 1.5, 2 ** 53 - 1, 1e300],
  text: 'naïve 茶 🍵 \0',
  dates: [new Date(Date.UTC(2001, 1, 3, 4, 5, 6, 7)), new Date(-1)],
  bigints: [1n, -(2n ** 100n)],
  bytes: new Uint8Array([0, 127, 255]),
  map: new Map<unknown, unknown>([[1, { nested: new Set(['a', 2n]) }]]),
  set: new Set([new Date(0)]),
};
const LARGE = 'x'.repeat(1100);

/** Resolves once the run has this status. It takes turns of the event loop, as the clock stands still. */
export async function reach(engine: Engine, id: string, status: RunStatus): Promise<void> {
  const giveUpAt = performance.now() + 30_000;
  for (;;) {
    const run = await engine.status(id);
    if (run?.status === status) return;
    if (performance.now() > giveUpAt)
      throw new Error(`${id} is not ${status}: ${JSON.stringify(run?.error)}`);
    await setImmediate();
  }
}

const atGate =
  (...calls: ('approve' | 'reject' | 'cancel' | 'pause')[]): Calls =>
  async (engine, id) => {
    await reach(engine, id, 'waiting_for_signal');
    for (const call of calls) await engine[call](id);
  };
const approveTimes =
  (times: number, last: Calls = async () => {}): Calls =>
  async (engine, id) => {
    for (let time = 0; time < times; time++) await atGate('approve')(engine, id);
    await last(engine, id);
  };
const signals =
  (...names: string[]): Calls =>
  async (engine, id) => {
    for (const name of names) await engine.signal(id, name, `${name} data`, { idempotencyKey: name });
  };

/** Answers each open gate, by its id, with its own prompt. */
const answerGates: Calls = async (engine, id) => {
  const run = await engine.status(id);
  for (const { waitType, gateId, prompt } of run.waits ?? [run])
    if (gateId) await engine[waitType === 'input' ? 'submitInput' : 'approve'](id, prompt, { gateId });
};

const hang = { how: 'hang' };
const fail = { how: 'fail' };
const redone = { first: 'old', work: 'new' };
const items = { results: { results: [{ output: 'old' }, { output: 'new' }, { output: 'new' }] } };
const signalled = { a: 'a data', b: 'b data', early: 'early data' };

/** In the order of dispatch. The dispatch of `step/late` and the answer to `gate/waiting` are in the inbox. */
const SINCE_FORMAT_1: StoredRun[] = [
  { id: 'step/completed', input: VALUES, status: 'completed', outcome: { work: 'old' } },
  { id: 'step/running', input: hang, status: 'running', outcome: redone },
  { id: 'step/failed', input: fail, status: 'failed', outcome: redone },
  { id: 'forEach/running', input: { items: ['pass', 'hang', 'pass'] }, status: 'running', outcome: items },
  { id: 'forEach/failed', input: { items: ['pass', 'fail', 'pass'] }, status: 'failed', outcome: items },
  { id: 'parallel/running', input: hang, status: 'running', outcome: { a: 'old', b: 'new' } },
  { id: 'parallel/failed', input: fail, status: 'failed', outcome: { a: 'old', b: 'new' } },
  {
    id: 'start/paused',
    input: { items: ['pass'] },
    prepare: atGate('pause', 'approve'),
    status: 'paused',
    outcome: { work: 'new' },
  },
  {
    id: 'start/failed',
    input: { ...fail, items: ['pass'] },
    prepare: atGate('approve'),
    status: 'failed',
    outcome: { work: 'new' },
  },
  {
    id: 'heirs/waiting',
    input: { items: ['pass', 'hang'], shared: LARGE },
    status: 'waiting_for_workflows',
    outcome: { shared: LARGE, heirs: ['old', 'new'].map((era) => [LARGE, era]) },
  },
  {
    id: 'wait/waiting',
    input: { ids: ['step/completed', 'step/running', 'step/late'] },
    status: 'waiting_for_workflows',
    outcome: {
      results: { 'step/completed': VALUES, 'step/running': redone, 'step/late': { shared: 'queued' } },
    },
  },
  {
    id: 'wait/failed',
    input: { ids: ['step/failed'] },
    status: 'failed',
    outcome: { results: { 'step/failed': redone } },
  },
  {
    id: 'wait/itself',
    input: { ids: ['wait/itself'] },
    status: 'waiting_for_workflows',
    outcome: 'deadlock',
  },
  { id: 'literal/waiting', status: 'waiting_for_workflows', outcome: { result: redone } },
  { id: 'child/waiting', input: hang, status: 'waiting_for_workflows', outcome: { child: redone } },
  { id: 'child/failed', input: fail, status: 'failed', outcome: { child: redone } },
  {
    id: 'signal/waiting',
    prepare: signals('early', 'a'),
    status: 'waiting_for_signal',
    finish: signals('b'),
    outcome: signalled,
  },
  {
    id: 'signal/failed',
    input: fail,
    status: 'failed',
    finish: signals('a', 'b', 'early'),
    outcome: signalled,
  },
  {
    id: 'gate/waiting',
    status: 'waiting_for_signal',
    outcome: { approval: 'yes' },
  },
  { id: 'gate/failed', prepare: atGate('reject'), status: 'failed', finish: atGate('approve'), outcome: {} },
  { id: 'gate/cancelled', prepare: atGate('cancel'), status: 'cancelled', outcome: 'cancelled' },
  { id: 'delay/sleeping', status: 'sleeping', outcome: { first: 'old' } },
  { id: 'delay/failed', input: fail, status: 'failed', outcome: { first: 'old' } },
  {
    // It has one of its ten passes left, and would need three.
    id: 'loop/paused',
    prepare: approveTimes(8, atGate('pause', 'approve')),
    status: 'paused',
    finish: approveTimes(1),
    outcome: 'limit_exceeded',
  },
  {
    id: 'loop/failed',
    prepare: approveTimes(10),
    status: 'failed',
    finish: approveTimes(2),
    outcome: { passes: 12 },
  },
  { id: 'deadline/waiting', status: 'waiting_for_signal', outcome: 'deadline_exceeded' },
  { id: 'backoff/running', status: 'running', outcome: { attempt: 2 } },
  { id: 'key/failed', status: 'failed', outcome: redone },
  { id: 'queue/completed', status: 'completed', outcome: { work: 'old' } },
  { id: 'queue/running', status: 'running', outcome: redone },
  { id: 'failing/undoing', prepare: atGate('reject'), status: 'compensating', outcome: 'rejected' },
  { id: 'cancelling/undoing', prepare: atGate('cancel'), status: 'compensating', outcome: 'cancelled' },
  {
    id: 'blocked/blocked',
    prepare: atGate(),
    status: 'blocked',
    finish: (engine, id) => engine.submitInput(id, 7),
    outcome: { first: 'old', input: 7 },
  },
];

const SINCE_FORMAT_2: StoredRun[] = [
  { id: 'stream/waiting', status: 'waiting_for_workflows', outcome: { first: 'old' } },
  { id: 'keyed/completed', input: { how: 'pass' }, status: 'completed', outcome: { work: 'old' } },
  { id: 'keyed/limited', input: { how: 'pass' }, status: 'running', outcome: redone },
  { id: 'keyed/held', input: { how: 'hold' }, status: 'running', outcome: redone },
  {
    id: 'stopped/queued',
    before: (engine) => engine.pauseQueue('stopped'),
    status: 'running',
    finish: (engine) => engine.resumeQueue('stopped'),
    outcome: redone,
  },
  {
    id: 'chunks/waiting',
    status: 'waiting_for_signal',
    finish: atGate('approve'),
    outcome: { a: 'b'.repeat(1100), b: 'b'.repeat(1100) },
  },
  {
    id: 'prompt/waiting',
    status: 'waiting_for_signal',
    finish: answerGates,
    outcome: { input: { era: 'old' } },
  },
  {
    id: 'script/waiting',
    prepare: (engine, id) => engine.signal(id, 'go', { n: 1 }),
    status: 'waiting_for_signal',
    async finish(engine, id) {
      await engine.signal(id, 'go', { n: 2 });
      await answerGates(engine, id);
    },
    outcome: {
      earlier: 'old',
      saved: 'old',
      caught: ['step_failed', 'caught'],
      waited: [
        { era: 'old' },
        undefined,
        { outcome: 'approved' },
        { n: 2 },
        undefined,
        'new',
        'new',
        { one: 'new', other: 'old' },
      ],
    },
  },
  { id: 'calls/running', status: 'running', outcome: { works: ['old', 'new', 2, 'new', 'new'] } },
  { id: 'calls/failed', input: fail, status: 'failed', outcome: { works: ['old', 'new'] } },
  {
    id: 'undos/waiting',
    input: { how: 'later' },
    status: 'waiting_for_signal',
    finish: atGate('cancel'),
    outcome: 'cancelled',
  },
  {
    id: 'undos/undoing',
    input: { how: 'begun' },
    prepare: atGate('cancel'),
    status: 'compensating',
    outcome: 'cancelled',
  },
];

const crowd = Array.from({ length: 17 }, (_, n) => `wait/crowd-${n}`);

const SINCE_FORMAT_3: StoredRun[] = [
  {
    id: 'large/waiting',
    status: 'waiting_for_signal',
    finish: answerGates,
    outcome: { text: 'old'.repeat(100) },
  },
  {
    // A record holds the first signal, and a part the second.
    id: 'signal/taken',
    async prepare(engine, id) {
      await signals('a')(engine, id);
      await engine.signal(id, 'b', 'b'.repeat(200));
    },
    status: 'waiting_for_signal',
    finish: signals('early'),
    outcome: { ...signalled, b: 'b'.repeat(200) },
  },
  // More dependents than one row lists, and more dependencies than a record holds.
  ...crowd.map(
    (id): StoredRun => ({
      id,
      input: { ids: ['large/waiting'] },
      status: 'waiting_for_workflows',
      outcome: { results: { 'large/waiting': { first: 'old', text: 'old'.repeat(100) } } },
    }),
  ),
  {
    id: 'race/wide',
    input: { ids: ['large/waiting', ...crowd, ...SINCE_FORMAT_1.slice(0, 16).map(({ id }) => id)] },
    status: 'completed',
    outcome: { first: 'old' },
  },
];

/** The process that wrote the store died while this one's children were being started. */
export const FAN_OUT: StoredRun = {
  id: 'heirs/starting',
  input: { items: Array(7).fill('pass'), shared: 'small' },
  status: 'running',
  outcome: { heirs: Array(7).fill(['small', 'new']) },
};

export function runsOf(format: number): StoredRun[] {
  if (format === 1) return SINCE_FORMAT_1;
  return [...SINCE_FORMAT_1, ...SINCE_FORMAT_2, ...(format > 2 ? SINCE_FORMAT_3 : []), FAN_OUT];
}
