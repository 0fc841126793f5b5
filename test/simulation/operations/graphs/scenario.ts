import type { Setup } from '../../host.js';
import { Random } from '../../random.js';
import { generateSetup, type Route } from '../operator.js';

/** One run of the graph, which has a workflow to itself. */
export interface Node {
  readonly id: string;
  readonly from: readonly string[];
  readonly mode: 'all' | 'any' | 'quorum' | 'settled';
  readonly isScript: boolean;
  /** It parks at an approval, so that some runs are unfinished while the engine rests. */
  readonly isGated: boolean;
  /** Children that it does not wait for. Each starts one of its own. */
  readonly helpers: number;
  readonly cancelWithParent: boolean;
  readonly failsIn: 'child' | 'combine';
  readonly isBroken: boolean;
  readonly team: string;
}

const TYPES = [
  ...['rerun', 'rerun', 'rerun', 'retry', 'retry', 'fork', 'compensate', 'cancel', 'cancel'],
  ...['retryMany', 'cancelMany', 'rerunMany', 'rerunMany', 'dispatchMany', 'approve'],
] as const;

export interface Move {
  readonly type: (typeof TYPES)[number];
  readonly route: Route;
  /** With `dependents` or `descendants`. */
  readonly isWide: boolean;
  /** If it is safe to repeat, it is sent again when its answer is lost. */
  readonly repeats: boolean;
  /** Since the start of its round. */
  readonly delay: number;
}

/** It begins with the engine at rest, so the effect of a lone move can be foretold. Several moves race. */
export interface Round {
  readonly moves: readonly Move[];
  readonly restartAfter: number | undefined;
}

export interface GraphScenario extends Setup {
  readonly hasOutage: boolean;
  readonly nodes: readonly Node[];
  /** So many nodes are dispatched at the start. */
  readonly early: number;
  readonly rounds: readonly Round[];
}

export function generateGraph(seed: number): GraphScenario {
  const random = new Random(`graph ${seed}`);
  const [gates, breaks] = [random.pick([0, 0.2, 0.5]), random.pick([0, 0.2, 0.5])];
  // One failure that spreads far, and is then retried, would be rare otherwise.
  const hasOutage = random.chance(0.15);
  const nodes = random.list(
    3,
    7,
    (index): Node => ({
      id: `n${index}`,
      from:
        index === 0
          ? []
          : [...new Set(random.list(index === 1 ? 0 : 1, 3, () => `n${random.int(0, index - 1)}`))],
      mode: random.pick(hasOutage ? ['all', 'any', 'quorum'] : ['all', 'all', 'any', 'quorum', 'settled']),
      isScript: random.chance(0.35),
      isGated: !hasOutage && random.chance(gates),
      helpers: random.pick([0, 0, 0, 0, 1, 3]),
      cancelWithParent: random.chance(0.6),
      failsIn: random.pick(['child', 'combine']),
      isBroken: hasOutage ? index === 0 : random.chance(breaks),
      team: random.pick(['red', 'blue']),
    }),
  );
  const move = (type: Move['type'], delay = 0): Move => ({
    type,
    route: random.pick(['direct', 'direct', 'inbox']),
    isWide: random.chance(0.75),
    repeats: random.chance(0.5),
    delay,
  });
  const round = (moves: Move[]): Round => ({
    moves,
    restartAfter: random.chance(0.15) ? random.int(0, 20) : undefined,
  });
  const race = () => random.list(2, 4, () => move(random.pick(TYPES), random.pick([0, random.int(0, 60)])));
  return {
    ...generateSetup(seed, random),
    hasOutage,
    nodes,
    early: random.pick([nodes.length, random.int(2, nodes.length)]),
    rounds: [
      round([move('dispatchMany')]),
      ...(hasOutage ? [round([move(random.pick(['retry', 'retry', 'retryMany']))])] : []),
      ...random.list(2, 5, () => round(random.chance(0.3) ? race() : [move(random.pick(TYPES))])),
    ],
  };
}
