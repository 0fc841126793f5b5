import { getAdjacencyMap, getShortestPaths } from '@xstate/graph';
import { positionOf } from '../../../machines/position.js';
import { type Model, SUBJECT } from './model.js';
import { ADDED } from './rules.js';

const EXITS = ['step.succeeded', 'step.failed', 'cancel'];

export interface Step {
  readonly move: string;
  /** The machine's edges that the move leads along. The engine's actor must take these, and no others. */
  readonly edges: readonly string[];
  /** Those that a restart after the move adds. They lead back to the same place. */
  readonly restartEdges: readonly string[];
}

/** A machine state as text. The paths know no clock: a timer is set or not, and `status` shows the times. */
export function placeOf(snapshot): string {
  const { kind, step, phase, context } = positionOf(snapshot);
  const { attempt, wakeAt, tally, isPaused, pass, repeats, undos } = context;
  const counts = tally && Object.fromEntries(Object.entries(tally).sort());
  const timeless = { attempt, hasTimer: wakeAt !== undefined, counts, pass, repeats, undos };
  return `${step ?? kind ?? 'run'}.${phase}${isPaused ? ' (paused)' : ''} ${JSON.stringify(timeless)}`;
}

export function edgeOf(from: string, event: { type: string }, to: string): string {
  return `${from} --${event.type}--> ${to}`;
}

/** The events whose transitions an unobserved engine remembers. */
export const REMEMBERED_EVENTS = [
  'step.succeeded',
  'tally.counted',
  'dependency.completed',
  'item.succeeded',
  'undo.added',
  'script.parked',
  'call.decided',
];

export function eventOf(edge: string): string {
  return edge.match(/ --(\S+)--> /)[1];
}

export function isSuccess(edge: string): boolean {
  return eventOf(edge) === 'step.succeeded';
}

/**
 * The workflow's own machine, walked beside the facts. The machine alone would offer paths that no world
 * can follow, such as a retry that finds a completed dependency unfinished.
 */
function traversalOf(model: Model) {
  const { machine } = model.build({ hold: () => Promise.resolve(), undo() {} });
  const logic = {
    getInitialSnapshot: (scope) => ({
      snapshot: machine.getInitialSnapshot(scope),
      situation: model.opening,
    }),
    transition({ snapshot }, { turn: { events, restores, next } }, scope) {
      const heard: string[] = [];
      const hear = (event) => {
        const { step } = positionOf(snapshot);
        if (step === SUBJECT && EXITS.includes(event.type) && model.leavesWork?.(next)) hear(ADDED);
        if (event.type === 'step.succeeded' && model.compensable.includes(step)) hear(ADDED);
        const from = placeOf(snapshot);
        snapshot = machine.transition(snapshot, event, scope);
        const edge = edgeOf(from, event, placeOf(snapshot));
        if (heard.includes(edge)) throw new Error(`The machine never comes to rest: ${edge}`);
        heard.push(edge);
      };
      if (restores) {
        const { value, undos } = restores;
        const from = placeOf(snapshot);
        snapshot = machine.resolveState({ value, context: { ...snapshot.context, undos } });
        if (placeOf(snapshot) !== from) heard.push(edgeOf(from, { type: 'restored' }, placeOf(snapshot)));
      }
      events.forEach(hear);
      const answers = () => model.answers?.(positionOf(snapshot), next) ?? [];
      for (let more = answers(); more.length > 0; more = answers()) more.forEach(hear);
      const edges = heard.splice(0);
      model.afterRestart?.(positionOf(snapshot)).forEach(hear);
      return { snapshot, situation: next, edges, restartEdges: heard };
    },
  };
  const options = {
    events: ({ situation }) => model.turnsFrom(situation).map((turn) => ({ type: turn.name, turn })),
    serializeEvent: ({ type }) => type,
    serializeState: ({ snapshot, situation }) => JSON.stringify([placeOf(snapshot), model.key(situation)]),
    // Facts that grow without end would otherwise hang the suite.
    limit: 5000,
  };
  return { logic, options };
}

/** Every edge of the adjacency map, and paths that take them all. Shortest paths alone reach only every state. */
export function graphOf(model: Model): { edges: Set<string>; paths: Step[][] } {
  const { logic, options } = traversalOf(model);
  const adjacency = getAdjacencyMap(logic, options);
  const exitsOf = (state) => Object.values(adjacency[options.serializeState(state)].transitions);
  const taken = new Set();
  const untaken = (state) => exitsOf(state).find((exit) => !taken.has(exit));
  const paths: Step[][] = [];
  // The map has the answers already, and asking the machine again would double the time.
  const mapped = {
    ...logic,
    transition: (state, { type }) => exitsOf(state).find(({ event }) => event.type === type).state,
  };

  for (const { state: goal, steps } of getShortestPaths(mapped, options).reverse()) {
    while (untaken(goal)) {
      const path: Step[] = [];
      let state = steps[0].state;
      const take = (exit) => {
        taken.add(exit);
        state = exit.state;
        path.push({ move: exit.event.type, edges: state.edges, restartEdges: state.restartEdges });
      };
      for (const { event } of steps.slice(1))
        take(exitsOf(state).find((one) => one.event.type === event.type));
      while (untaken(state)) take(untaken(state));
      while (model.isNearEnd?.(state.situation)) take(exitsOf(state)[0]);
      paths.push(path);
    }
  }
  const exits = Object.values(adjacency).flatMap(({ transitions }) => Object.values(transitions));
  return { edges: new Set(exits.flatMap(({ state }) => [...state.edges, ...state.restartEdges])), paths };
}

/** Those of the paths that take a `step.succeeded` edge which none before them does. */
export function successPaths(paths: readonly Step[][]): Step[][] {
  const seen = new Set<string>();
  return paths.filter((path) => {
    const before = seen.size;
    for (const edge of path.flatMap(({ edges }) => edges).filter(isSuccess)) seen.add(edge);
    return seen.size > before;
  });
}

/** Few paths that take each edge between phases that `seen` lacks, whatever the counts. Adds those to it. */
export function novelPaths(paths: readonly Step[][], seen = new Set<string>()): Step[][] {
  const withoutCounts = ({ edges }: Step) => edges.map((edge) => edge.replace(/ \{\S*/g, ''));
  const candidates = paths.map((path) => ({ path, edges: [...new Set(path.flatMap(withoutCounts))] }));
  const gain = ({ path, edges }) => edges.filter((edge) => !seen.has(edge)).length / (path.length + 2);
  const chosen: Step[][] = [];
  for (;;) {
    const [best] = candidates.sort((a, b) => gain(b) - gain(a));
    if (best === undefined || gain(best) === 0) return chosen;
    chosen.push(best.path);
    for (const edge of best.edges) seen.add(edge);
  }
}
