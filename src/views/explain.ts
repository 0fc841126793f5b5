import type { Explanation } from '../contract/insight.js';
import type { Dependencies } from '../rules/dependencies.js';
import { isRunDamage, unknownRun } from '../rules/refusals.js';
import type { Work } from '../rules/work.js';
import { dependencyListsOf } from '../store/awaited-runs.js';
import type { RunRecord } from '../store/run-record.js';
import { type Circumstances, type Known, reasonOf } from './reasons.js';
import type { RunSource } from './source.js';
import { Unheard } from './unheard.js';
import { type ShownStanding, shownStandingsOf } from './waits.js';

const MAX_CAUSES = 5;
/** A chain shows this many runs at each end. */
const CHAIN_END = 3;
// Past either of these, only the first cause of each run is followed, so every branch still ends at a root cause.
const MAX_FORKS = 20;
const MAX_FORK_DEPTH = 5;

/** Dependencies that are alike, and the first of them. */
interface Group {
  readonly first: ShownStanding;
  count: number;
}

/** The tree stays small however wide or deep the waits are. */
export function* explanationOf(
  source: RunSource,
  id: string,
  circumstances: Circumstances,
): Work<Explanation> {
  const record = source.peek(id);
  if (record === undefined) throw unknownRun(id);
  const first = { id, standing: 'unfinished', record } as const;
  return yield* new Explainer(source, { ...circumstances, unheard: new Unheard(source.store) }).chainFrom(
    { first, count: 1 },
    0,
  );
}

class Explainer {
  readonly #seen = new Set<string>();
  #forks = 0;

  constructor(
    private readonly source: RunSource,
    private readonly known: Known,
  ) {}

  /** Follows single causes in a loop, so that only forks use the stack. */
  *chainFrom(start: Group, depth: number): Work<Explanation> {
    const shown: Explanation[] = [];
    let skipped = 0;
    for (let group: Group | undefined = start; group; ) {
      const visited: [Explanation, Group[]] = yield* this.#visit(group);
      const [node, groups] = visited;
      if (shown.push(node) > 2 * CHAIN_END) skipped += shown.splice(CHAIN_END, 1).length;
      const mayFork = groups.length > 1 && depth < MAX_FORK_DEPTH && this.#forks++ < MAX_FORKS;
      const followed: Group[] = groups.slice(0, mayFork ? MAX_CAUSES : 1);
      const omitted = groups.slice(followed.length).reduce((sum, { count }) => sum + count, 0);
      if (omitted > 0) node.omitted = omitted;
      for (const cause of mayFork ? followed : []) node.causes.push(yield* this.chainFrom(cause, depth + 1));
      group = mayFork ? undefined : followed[0];
    }
    if (skipped > 0) (shown[CHAIN_END] as Explanation).skipped = skipped;
    return shown.reduceRight((cause, node) => ({ ...node, causes: [cause] }));
  }

  /** Only damage to the run that was asked about is a refusal. */
  *#visit(group: Group): Work<[Explanation, Group[]]> {
    const isFirst = this.#seen.size === 0;
    const { id, record } = group.first;
    try {
      const node = this.#describe(group);
      return [node, node.reason === 'repeated' ? [] : yield* this.#causesOf(record)];
    } catch (error) {
      if (isFirst || !isRunDamage(error)) throw error;
      const first = { id, standing: 'damaged', record: undefined, problem: error.message } as const;
      return [this.#describe({ ...group, first }), []];
    }
  }

  #describe({ first, count }: Group): Explanation {
    const { id, standing, record } = first;
    const similar = count > 1 && { similar: count - 1 };
    if (first.standing === 'damaged')
      return { id, reason: 'blocked', message: first.problem, damaged: true, causes: [], ...similar };
    if (record === undefined) {
      const message = standing === 'missing' ? 'No run had this id.' : 'No run has this id yet. Dispatch it.';
      return { id, reason: 'missing', message, causes: [], ...similar };
    }
    const { workflow, status, step } = record;
    const reason = this.#seen.has(id)
      ? ({ reason: 'repeated', message: 'It is explained above.' } as const)
      : reasonOf(this.source, record, this.known);
    this.#seen.add(id);
    return { id, workflow, status, ...(step !== undefined && { step }), ...reason, causes: [], ...similar };
  }

  /** Those that need a person come first. */
  *#causesOf(run: RunRecord | undefined): Work<Group[]> {
    yield;
    const isCause = run && causeTest(run);
    if (!run || !isCause) return [];
    const groups = new Map<string, Group>();
    const lists = dependencyListsOf(this.source.store, run);
    const counted = lists.length > 1 ? new Set<string>() : undefined;
    for (const standing of standingsIn(this.source, run.id, lists)) {
      yield;
      if (!isCause(standing) || counted?.has(standing.id)) continue;
      counted?.add(standing.id);
      const { workflow, status, step, phase } = standing.record ?? {};
      const key = JSON.stringify([workflow, status, step, phase, standing.standing === 'damaged']);
      const group = groups.get(key) ?? { first: standing, count: 0 };
      groups.set(key, group);
      group.count++;
    }
    return [...groups.values()].sort((a, b) => Number(movesByItself(a)) - Number(movesByItself(b)));
  }
}

function* standingsIn(
  source: RunSource,
  id: string,
  lists: readonly Dependencies[],
): Generator<ShownStanding, void> {
  for (const list of lists) yield* shownStandingsOf(source, id, list);
}

/** Undefined for a run that no dependency holds up. */
function causeTest({
  status,
  kind,
  phase,
  error,
}: RunRecord): ((dependency: ShownStanding) => boolean) | undefined {
  const isParkedScript =
    kind === 'script' && phase === 'waiting' && status !== 'paused' && status !== 'blocked';
  if (status === 'waiting_for_workflows' || isParkedScript || error?.code === 'wait_timeout')
    return ({ standing }) => standing === 'unfinished' || standing === 'damaged';
  const blamed = error?.cycle ?? error?.dependencies?.map(({ id }) => id);
  if (blamed === undefined) return undefined;
  const ids = new Set(blamed);
  return ({ id }) => ids.has(id);
}

function movesByItself({ first: { record } }: Group): boolean {
  return record?.status === 'running' || record?.status === 'sleeping';
}
