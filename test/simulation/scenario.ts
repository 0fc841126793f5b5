import type { EngineOptions } from '../../src/contract/api.js';
import { type Behaviour, generateBehaviour } from './conduct.js';
import { KINDS } from './kinds/index.js';
import type { Place, Untyped } from './kinds/kind.js';
import { Random } from './random.js';

export interface StepSpec {
  readonly kind: string;
  /** Unique in its scenario. */
  readonly name: string;
  /** Earlier steps that no deploy may remove, and no jump skip. */
  readonly uses?: readonly string[];
  /** The deploy that lacks this step, if one does. */
  absentFrom?: number;
  /** It leads to `target`, not to the next step, while the run has made fewer than `until` ticks. */
  detour?: { readonly target: string; readonly until: number };
  /** How its undo behaves, if it has one. */
  readonly undo?: Behaviour;
  readonly [option: string]: Untyped;
}

export interface WorkflowSpec {
  readonly steps: readonly StepSpec[];
  readonly deadline: number | undefined;
  readonly compensateOnFailure: boolean;
  readonly onCancel: Behaviour | undefined;
  /** The deploy that lacks the whole workflow, if one does. */
  absentFrom?: number;
}

export type Errand =
  | 'cancel'
  | 'retry'
  | 'retryUpstream'
  | 'inspect'
  | 'prune'
  | 'pause'
  | 'resume'
  | 'poke'
  | 'pauseQueue'
  | 'resumeQueue';

export type Action = { readonly at: number } & (
  | { type: 'dispatch'; workflow: string; id: string | undefined; priority: number }
  | { type: Errand }
  | { type: 'register' | 'restart'; edition: number }
);

export interface Limit {
  readonly concurrency: number;
  readonly rateLimit?: { readonly limit: number; readonly per: number };
}

/** Plain data: all that a seed decides before anything runs. */
export interface Scenario {
  readonly seed: number;
  readonly options: Pick<EngineOptions, 'durability' | 'workingSet' | 'concurrency' | 'snapshotInterval'> & {
    readonly retention: number | undefined;
    readonly queues: Record<string, Limit & { perKey: Limit }>;
  };
  readonly busyness: number;
  /** Mostly tiny, so that a sweep over a few runs spans many commits. */
  readonly batchSize: number;
  readonly workflows: Readonly<Record<string, WorkflowSpec>>;
  /** In order of time. */
  readonly script: readonly Action[];
}

const FEATURES = [
  'compensation',
  'cycles',
  'deadlines',
  'jumps',
  'lostWorkflows',
  'pauses',
  'queues',
  'retention',
  'stepTimeouts',
  'waitOptions',
] as const;
export type Feature = (typeof FEATURES)[number];

type Has = Place['has'];
type Root = { readonly id: string; readonly workflow: string };

const SCRIPT_MS = 120;
const SAGA_KINDS = ['script', 'script', 'forEach', 'forEach', 'parallel', 'child', 'child'];

/**
 * Any four seeds in a row cover both durability modes, each with both sizes of working set. A seed uses only
 * some kinds and features, so that those meet often in a short scenario. A saga has undos, and mostly steps that
 * a run may leave unfinished.
 */
export function generateScenario(seed: number, isSaga = false): Scenario {
  const random = new Random(`scenario ${seed}`);
  const features = FEATURES.filter(
    (feature) => random.chance(0.35) || (isSaga && feature === 'compensation'),
  );
  const has: Has = (feature) => features.includes(feature);
  const names = random.list(2, 3, (index) => `w${index}`);
  const roots = random.list(2, 4, (index) => ({
    id: `r${index}`,
    workflow: names.at(-1 - (index % names.length)) as string,
  }));
  const workflows = generateWorkflows(random, has, names, roots, isSaga);

  // Calls and deploys then come close enough to race with each other.
  const isStormy = random.chance(0.25);
  const anyTime = () => random.int(0, SCRIPT_MS);
  const dispatch = (at: number, root: Root, id: string | undefined) =>
    ({ type: 'dispatch', at, workflow: root.workflow, id, priority: random.int(0, 1) }) as const;
  const errands = (most: number, types: Errand[]) =>
    random.list(most / 4, most * (isStormy ? 4 : 1), () => ({ type: random.pick(types), at: anyTime() }));
  const isPoked = Object.values(workflows).some(({ steps }) => steps.some(({ kind }) => KINDS[kind].poke));
  const script: Action[] = [
    // Mostly dependencies first.
    ...roots.map((root) => dispatch(random.int(0, 6) + 4 * names.indexOf(root.workflow), root, root.id)),
    ...random.list(0, isStormy ? 6 : 2, () => {
      const root = random.pick(roots);
      return dispatch(anyTime(), root, random.pick([root.id, root.id, undefined]));
    }),
    ...errands(8, ['cancel', 'retry', 'retry', 'retryUpstream', 'inspect', 'prune']),
    ...errands(has('compensation') ? 4 : 0, ['cancel']),
    ...errands(has('pauses') ? 8 : 0, ['pause', 'pause', 'resume']),
    ...errands(has('queues') ? 4 : 0, ['pauseQueue', 'resumeQueue', 'resumeQueue']),
    ...errands(isPoked ? 8 : 0, ['poke']),
    ...generateDeploys(random, has, Object.values(workflows), isStormy),
  ];

  const limit = (most: number): Limit => ({
    concurrency: random.int(1, most),
    rateLimit: random.pick([undefined, ...[5, 30].map((per) => ({ limit: random.int(1, most + 1), per }))]),
  });
  return {
    seed,
    options: {
      ...generateOptions(seed, random),
      retention: has('retention') ? random.pick([1, 40]) : undefined,
      queues: has('queues') ? { shared: { ...limit(2), perKey: limit(1) } } : {},
    },
    busyness: random.pick([0, 0.3, 1]),
    batchSize: random.pick([1, 1, 2, 3, 256]),
    workflows,
    script: script.sort((a, b) => a.at - b.at),
  };
}

/** The engine's options that every family of scenarios varies. */
export function generateOptions(seed: number, random: Random) {
  return {
    durability: seed % 2 === 0 ? 'step' : 'periodic',
    workingSet: seed % 4 < 2 ? undefined : 1,
    concurrency: random.pick([1, 2, undefined, undefined]),
    snapshotInterval: random.pick([1, 10, undefined]),
  } as const;
}

function generateWorkflows(random: Random, has: Has, names: string[], roots: Root[], isSaga: boolean) {
  // Waits are where runs meet, so they come up more often.
  const kinds = isSaga
    ? ['step', ...SAGA_KINDS]
    : ['step', 'wait', 'wait', ...Object.keys(KINDS).filter(() => random.chance(0.4))];
  if (has('jumps')) kinds.push('step', 'loop');
  if (has('compensation')) kinds.push('step');
  // A script holds all the other kinds.
  if (kinds.includes('script')) kinds.push('script');

  const workflows: Record<string, WorkflowSpec> = {};
  for (const workflow of names) {
    const lowerWorkflows = Object.keys(workflows);
    const awaitable = roots.filter((root) => has('cycles') || root.workflow in workflows).map(({ id }) => id);
    const steps: StepSpec[] = [];
    for (const length = random.int(1, 3) + lowerWorkflows.length; steps.length < length; ) {
      const kind = random.pick(kinds);
      const name = `${workflow}.${kind}${steps.length}`;
      const spec = KINDS[kind].generate(random, {
        name,
        has,
        earlierSteps: steps,
        lowerWorkflows,
        awaitable,
      });
      if (spec) steps.push({ kind, name, ...spec });
    }
    if (has('jumps')) addJumps(random, steps);
    workflows[workflow] = {
      steps,
      deadline: has('deadlines') ? random.pick([20, 60, 150, undefined]) : undefined,
      compensateOnFailure: has('compensation') && random.chance(0.6),
      onCancel: has('compensation') && random.chance(0.4) ? generateBehaviour(random) : undefined,
    };
  }
  return workflows;
}

function addJumps(random: Random, steps: StepSpec[]): void {
  for (const [from, step] of steps.entries()) {
    const to = random.int(0, steps.length - 1);
    const skipsUsed = steps.slice(from + 1, to).some((skipped) => isUsed(steps, skipped));
    if (step.kind === 'step' && !skipsUsed && random.chance(0.5))
      step.detour = { target: steps[to].name, until: random.int(2, 4) };
  }
}

function isUsed(steps: readonly StepSpec[], { name }: StepSpec): boolean {
  return steps.some(({ uses, detour }) => uses?.includes(name) || detour?.target === name);
}

/** Each edition edits every handler. A step that edition 0 lacks is inserted; the last edition has them all. */
function generateDeploys(random: Random, has: Has, workflows: WorkflowSpec[], isStormy: boolean): Action[] {
  const count = has('lostWorkflows') ? random.int(2, 3) : random.pick([0, 1, 2, 2, 3]);
  for (const { steps } of count > 0 ? workflows : [])
    for (const step of steps)
      if (!step.detour && !isUsed(steps, step) && random.chance(0.5))
        step.absentFrom = random.int(random.int(0, 1), count) % count;
  if (has('lostWorkflows')) random.pick(workflows).absentFrom = random.int(1, count - 1);

  const editions = Array.from({ length: count }, (_, index) => index + 1);
  if (isStormy) editions.unshift(...random.list(0, 12, () => random.int(0, count)));
  let at = 0;
  return editions.map((edition) => {
    at += random.chance(0.2) ? 0 : random.int(1, SCRIPT_MS / Math.max(editions.length, 3));
    // Only a restart can take a workflow away.
    const mustRestart = workflows.some(({ absentFrom }) => absentFrom === edition);
    return { type: mustRestart ? 'restart' : random.pick(['register', 'register', 'restart']), at, edition };
  });
}
