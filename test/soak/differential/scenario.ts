// A scenario is data, so that each release builds it with its own builder. It leaves out what the changelog says has
// changed on purpose: undos of work that is cut short, signals without data, and calls that share a name.
import { Random } from '../../simulation/random.js';

export const ROOTS = ['a', 'b', 'c', 'd', 'e', 'f'];
export const SIGNALS = ['red', 'green', 'blue'];

export type Scenario = ReturnType<typeof generate>;
export type Action = Scenario['actions'][number];

/** To the millisecond, so that two timers are hardly ever due together, and their order is nobody's choice. */
const someTime = (random: Random): number => random.int(1000, 30_000);

function modeOf(random: Random, modes = ['all', 'any', 'quorum', 'settled']) {
  const mode = random.pick(modes);
  return mode === 'quorum' ? { mode, quorum: 2 } : { mode };
}

function limitOf(random: Random) {
  return random.chance(0.35)
    ? { timeout: someTime(random), onTimeout: random.pick(['fail', 'continue']) }
    : {};
}

const failuresOf = (random: Random): number => random.pick([0, 0, 0, 0, 1, 2, 3]);

function operationOf(random: Random, name: string, flow: number, hasUndos: boolean) {
  const kind = random.pick([
    ...(['step', 'step', 'delay', 'signal', 'gate', 'wait', 'wait'] as const),
    ...(flow > 0 ? (['child', 'children'] as const) : []),
  ]);
  const child = random.int(0, flow - 1);
  switch (kind) {
    case 'step':
      return { kind, name, failures: failuresOf(random), hasUndo: hasUndos && random.chance(0.7) };
    case 'delay':
      return { kind, name, ms: someTime(random) };
    case 'signal':
      return { kind, name, signal: random.pick(SIGNALS), options: limitOf(random) };
    case 'gate':
      return { kind, name, gate: random.pick(['Approval', 'Input', 'Decision']), options: limitOf(random) };
    case 'wait': {
      const ifMissing = random.pick(['wait', 'wait', undefined]);
      const options = {
        ...modeOf(random),
        ...limitOf(random),
        ifMissing,
        cancelRemaining: random.chance(0.2),
      };
      return { kind, name, options };
    }
    case 'child':
      return { kind, name, child, options: hasUndos ? {} : limitOf(random) };
    case 'children': {
      const options = { ...modeOf(random), ...limitOf(random), cancelRemaining: random.chance(0.3) };
      const lags = random.list(2, 3, () => someTime(random));
      return { kind, name, child, lags, cancelWithParent: random.chance(0.5), options };
    }
  }
}

function stepOf(random: Random, name: string, flow: number, hasUndos: boolean) {
  const kind = random.pick(['script', 'script', 'script', 'forEach', 'parallel', 'signals', ...Array(7)]);
  if (kind === 'forEach' || kind === 'parallel') {
    const failures = random.list(3, 3, () => failuresOf(random));
    return { kind, name, failures, options: kind === 'forEach' ? modeOf(random) : {} };
  }
  if (kind === 'signals')
    return { kind, name, options: { ...modeOf(random, ['all', 'any', 'quorum']), ...limitOf(random) } };
  if (kind !== 'script') return operationOf(random, name, flow, hasUndos);
  const groups = random.list(1, 3, (group) => {
    const join = random.pick(['all', 'race', 'allSettled']);
    const count = random.pick([1, 1, 2, 3]);
    // Only a call that is alone cannot be cut short by its neighbours.
    const calls = random.list(count, count, (index) => {
      const call = operationOf(random, `${name}.${group}.${index}`, flow, hasUndos);
      return call.kind === 'step' && count > 1 ? { ...call, hasUndo: false } : call;
    });
    return { join, calls };
  });
  return { kind, name, groups };
}

function flowOf(random: Random, index: number) {
  const hasUndos = random.chance(0.4);
  return {
    name: `flow${index}`,
    options: {
      maxAttempts: random.int(1, 3),
      backoff: someTime(random),
      compensateOnFailure: hasUndos && random.chance(0.5),
      deadline: random.chance(0.15) ? 3 * someTime(random) : undefined,
    },
    steps: random.list(1, 4, (step) => stepOf(random, `s${step}`, index, hasUndos)),
    passes: random.pick([1, 1, 1, 2]),
  };
}

const OFTEN = ['advance', 'advance', 'advance', 'signal', 'signal', 'answer', 'answer', 'retry'] as const;
const SELDOM = [
  'cancel',
  'rerun',
  'rerun',
  'fork',
  'pause',
  'resume',
  'compensate',
  'restart',
  'restart',
] as const;

export function generate(seed: number) {
  const random = new Random(`differential ${seed}`);
  const flows = random.list(2, 4, (index) => flowOf(random, index));
  const undispatched = [...ROOTS];
  const actions = random.list(25, 40, (index) => {
    const id = index < 3 || random.chance(0.15) ? undispatched.shift() : undefined;
    const others = ROOTS.filter((other) => other !== id);
    const peers = random.list(2, 3, () => others.splice(random.int(0, others.length - 1), 1)[0]);
    return {
      type: id ? ('dispatch' as const) : random.pick(random.chance(0.65) ? OFTEN : SELDOM),
      ...(id && { id, flow: random.pick(flows).name, peers }),
      ms: someTime(random),
      /** Picks the run, and then the signal, the answer or the step, among those that there are by then. */
      choices: [random.next(), random.next()],
      isWide: random.chance(0.4),
    };
  });
  return { flows, actions, options: random.chance(0.4) ? { workingSet: 0 } : {} };
}
