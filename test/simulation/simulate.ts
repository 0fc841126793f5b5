import { Code } from './code.js';
import type { Crash, Host, Sabotage, Setup } from './host.js';
import { Random } from './random.js';
import { generateScenario, type Scenario } from './scenario.js';
import { Trial } from './trial.js';

const FATES = ['lost', 'unacknowledged'] as const;
const SHOWN_TRACE_LINES = Number(process.env.TRACE_LINES ?? 40);

export interface Simulation {
  readonly family?: Family;
  /** Gathers how often each thing happened. `crash points` counts the crashes that really took place. */
  readonly counts?: Record<string, number>;
  /** A longer scenario is played whole, but not crashed: the cost grows with the square of its length. */
  readonly maxCommits?: number;
  /** Plays only about this many of its crashed trials, to meet more scenarios in the same time. */
  readonly sample?: number;
  /** In place of a sample: whether to crash at a commit that leaves these kinds of sweep half done. */
  readonly aim?: (sweeps: string[]) => boolean;
  readonly sabotage?: Sabotage;
  readonly onTrial?: (trial: Host) => void;
}

/** The seed that `SEED=n` asks for, or else these. */
export function seedsOr<Seeds extends Iterable<number>>(seeds: Seeds): Seeds | number[] {
  const { SEED } = process.env;
  if (SEED === undefined) return seeds;
  if (!/^\d+$/.test(SEED)) throw new Error(`SEED must be a whole number, but is "${SEED}".`);
  return [Number(SEED)];
}

export function crashPointsIn({ durability, workingSet }: Setup['options']): string {
  return `crash points: ${durability}, working set ${workingSet ?? 'default'}`;
}

/** One kind of scenario. */
export interface Family {
  /** What `FAMILY=` calls it in the soak. */
  readonly name: string;
  /** The codes of the warnings that its scenarios bring about on purpose. */
  readonly warnings: readonly string[];
  generate(seed: number): Setup;
  /** Gives what makes each trial of the seed. */
  trialsOf(seed: number): (plan: Crash[], counts: Record<string, number>, sabotage?: Sabotage) => Host;
}

function workflowsOf(name: string, generate: (seed: number) => Scenario): Family {
  return {
    name,
    // Removing a step is meant to block runs, and each open would say so.
    warnings: ['WAITSTATE_BLOCKED'],
    generate,
    trialsOf(seed) {
      const code = new Code(generate(seed));
      return (...rest) => new Trial(code, ...rest);
    },
  };
}

/** Random workflows, whose runs only go forward. */
export const WORKFLOWS = workflowsOf('workflows', generateScenario);

/** The same, with much to undo. */
export const SAGAS = workflowsOf('sagas', (seed) => generateScenario(seed, true));

/** Plays a seed's scenario whole, then crashed both ways at each commit in turn. Throws at the first violation. */
export async function simulate(
  seed: number,
  {
    family = WORKFLOWS,
    counts = {},
    maxCommits = Infinity,
    sample = Infinity,
    aim,
    sabotage,
    onTrial,
  }: Simulation = {},
) {
  const newTrial = family.trialsOf(seed);
  const random = new Random(`crashes ${seed}`);
  const add = (what: string, amount: number) => {
    counts[what] = (counts[what] ?? 0) + amount;
  };
  const play = async (plan: Crash[]): Promise<Host> => {
    const trial = newTrial(plan, counts, sabotage);
    await withoutWarnings(family.warnings, () => trial.run());
    onTrial?.(trial);
    if (trial.world.violation) throw new Error(describeFailure(family, trial, plan));
    if (plan.length > 0 && trial.crashes === 0)
      throw new Error(`Seed ${seed} took another course on replay.`);
    add('trials', 1);
    add('crash points', trial.crashes);
    add('crash points soon after another', Math.max(0, trial.crashes - 1));
    add(crashPointsIn(trial.setup.options), trial.crashes);
    return trial;
  };

  const { commits, sweepsAt } = await play([]);
  if (commits > maxCommits) return;
  for (let commit = 1; commit <= commits; commit++) {
    for (const fate of FATES) {
      const inRecovery = random.list(0, 8, () => ({
        commit: random.pick([1, 1, 2, 3, 5]),
        fate: random.pick(FATES),
      }));
      // Drawn last, so that a sampled trial is one of those that its seed replays.
      const isSampled = random.chance(sample / commits / FATES.length);
      if (aim ? fate === 'unacknowledged' && aim(sweepsAt[commit] ?? []) : isSampled)
        await play([{ commit, fate }, ...inRecovery]);
    }
  }
}

function describeFailure({ name }: Family, { world, setup }: Host, plan: Crash[]): string {
  const { seed, options } = setup;
  return [
    world.violation,
    `Replay with: FAMILY=${name} SEED=${seed} npx tsx test/soak/simulation.ts (TRACE_LINES=1000 shows more)`,
    `Options: ${JSON.stringify(options)}`,
    `Crashes: ${plan.map(({ commit, fate }) => `commit ${commit} ${fate}`).join(', then ') || 'none'}`,
    ...world.trace.slice(-SHOWN_TRACE_LINES),
  ].join('\n');
}

async function withoutWarnings(codes: readonly string[], work: () => Promise<void>): Promise<void> {
  const { emitWarning } = process;
  process.emitWarning = (...warning) => {
    if (!codes.includes(warning[1]?.code ?? warning[2])) emitWarning(...warning);
  };
  try {
    await work();
  } finally {
    process.emitWarning = emitWarning;
  }
}
