import type { Tally } from '../../../machines/tally.js';
import type { ChildStep, WaitStep } from '../../definition/definition.js';
import { type Dependencies, type Fault, isInTime } from '../../rules/dependencies.js';
import type { StepFailure } from '../../rules/failure.js';
import { unsatisfiable, waitTimedOut } from '../../rules/wait-failure.js';
import { WaitResults } from '../../rules/wait-results.js';
import type { Soon, Work } from '../../rules/work.js';
import type { Layer } from '../../state/layers.js';
import type { ValueLimits } from '../../state/measure.js';
import { MANY } from '../../store/dependents.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Chunk } from '../../store/states.js';
import type { Store } from '../../store/store.js';
import { type Standing, standingReader, standingsOf } from '../../views/waits.js';
import type { Environment } from '../environment.js';
import type { Leftovers } from '../runs/leftovers.js';
import type { Notices } from '../runs/notices.js';
import { isWide } from '../runs/open-waits.js';
import type { Peers } from '../runs/peers.js';
import type { RunStates } from '../runs/run-states.js';
import type { Transitions } from '../runs/transitions.js';
import type { UndoStack } from '../runs/undo-stack.js';
import type { WorkingSet } from '../runs/working-set.js';
import { WaitUse } from './remembered-waits.js';

export interface OutcomeParts {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly states: RunStates;
  readonly transitions: Transitions;
  readonly notices: Notices;
  readonly leftovers: Leftovers;
  readonly peers: Peers;
  readonly undos: UndoStack;
  readonly environment: Environment;
}

/** A wait that has been decided: a declared one, or the call of a script that has that key. */
export interface DecidedWait {
  readonly waiter: RunRecord;
  readonly step: WaitStep | ChildStep;
  readonly call?: string;
  readonly dependencies: Dependencies;
  readonly tally: Tally | undefined;
  /** The last outcome that it heard. */
  readonly seenOrder: number;
}

interface Gathered {
  readonly patch: Layer;
  /** The runs to cancel. */
  readonly remaining: readonly string[];
}

/** For a wait that is met. Undefined if a rerun has taken back a result that it counted. */
export function gatherResults(
  parts: OutcomeParts,
  wait: DecidedWait,
  limits: ValueLimits,
): Soon<Gathered | undefined> {
  const gathering = new Gathering(parts, wait, limits);
  if (isWide(wait.dependencies, parts.environment)) return gatherWide(parts, wait, gathering);
  try {
    for (const id of wait.dependencies.ids) gathering.look(id);
    return gathering.end(undefined);
  } finally {
    gathering.remember();
  }
}

function* gatherWide(
  { notices }: OutcomeParts,
  wait: DecidedWait,
  gathering: Gathering,
): Work<Gathered | undefined> {
  const reopened = new Set<string>();
  const unwatch = notices.watch((id, outcome) => void (outcome === 'reopened' && reopened.add(id)));
  try {
    for (const id of wait.dependencies.ids) yield gathering.look(id);
    return gathering.end(reopened);
  } finally {
    unwatch();
    gathering.remember();
  }
}

class Gathering {
  readonly #results: WaitResults;
  readonly #use: WaitUse;
  readonly #countedFault: ReturnType<typeof countedFaults>;
  readonly #standingOf: ReturnType<typeof standingReader>;
  readonly #remaining: string[] = [];
  #earliest: RunRecord | undefined;
  #uncounted: number;
  #hasRerun = false;
  #isStale = false;

  constructor(
    private readonly parts: OutcomeParts,
    private readonly wait: DecidedWait,
    limits: ValueLimits,
  ) {
    this.#results = new WaitResults(wait.step, wait.dependencies, limits);
    this.#use = new WaitUse(wait.waiter);
    this.#countedFault = countedFaults(parts, wait);
    this.#standingOf = standingReader(parts.runs, wait.waiter.id, wait.dependencies);
    this.#uncounted = wait.tally?.succeeded ?? 0;
  }

  look(id: string): void {
    const { waiter, step, dependencies } = this.wait;
    const next = this.#standingOf(id);
    const { standing, record } = next;
    const fault = this.#countedFault(id);
    const isCounted = !fault && wasCounted(next, this.wait);
    if (isCounted && standing === 'completed') {
      this.#uncounted--;
      if (dependencies.mode !== 'any') this.#add(record);
      else if (!this.#earliest || record.finishOrder < this.#earliest.finishOrder) this.#earliest = record;
    } else if (fault || isCounted) {
      this.#results.addFault(
        id,
        fault?.status ?? (standing as Fault['status']),
        fault ? fault.error : record?.error,
      );
      if (dependencies.mode === 'settled' && standing !== 'missing') this.#use.add(id, record);
    } else {
      this.#hasRerun ||= record?.sentBack !== undefined;
      if (standing === 'unfinished' && record && step.cancelRemaining && id !== waiter.id)
        this.#remaining.push(id);
    }
  }

  /** `reopened` are the runs whose results were taken back while it looked. */
  end(reopened: ReadonlySet<string> | undefined): Gathered | undefined {
    this.#isStale =
      (this.#hasRerun && this.#uncounted > 0) ||
      (reopened !== undefined && (reopened.has(this.#earliest?.id ?? '') || this.#use.includesAny(reopened)));
    if (this.#isStale) return undefined;
    if (this.#earliest) this.#add(this.#earliest);
    return { patch: this.#results.toPatch(), remaining: this.#remaining };
  }

  /** Also if a result is too large, since a rerun may mend that. */
  remember(): void {
    if (!this.#isStale) remember(this.parts.store, this.#use, this.wait, true);
  }

  #add(record: RunRecord): void {
    const { store } = this.parts;
    const { id, sequence } = this.wait.waiter;
    const own =
      record.chunks.length === 0 ? record.recent : store.states.ownOf(record, record, this.#chunksOf(record));
    const ownKeysOnly = this.#results.takesOwnKeys && record.parentId === id && record.sequence > sequence;
    this.#use.add(record.id, record);
    this.#results.add(record.id, ownKeysOnly ? own : store.states.of(record, own));
  }

  /** Undefined if they are not in memory. A large result that a crowd takes comes there if there is room, and stays. */
  #chunksOf(record: RunRecord): readonly Chunk[] | undefined {
    const { store, runs, states } = this.parts;
    const chunks = runs.get(record.id)?.chunks;
    if ((!chunks && runs.isFull) || store.waits.dependents.listOf(record.id) !== MANY) return chunks;
    const run = runs.admit(record);
    states.of(run);
    runs.rest(run);
    return run.chunks;
  }
}

/** Undefined if it was waiting for the winners of an earlier pass, and is now to be decided afresh. */
export function* faultOf(parts: OutcomeParts, wait: DecidedWait): Work<StepFailure | undefined> {
  const { waiter, dependencies } = wait;
  if (dependencies.allIds) return undefined;
  const countedFault = countedFaults(parts, wait);
  const use = new WaitUse(waiter);
  const faults: Fault[] = [];
  for (const { id, standing: status, record } of standingsOf(parts.runs, waiter.id, dependencies)) {
    const isFaulty = status !== 'completed' && status !== 'unfinished';
    const fault =
      countedFault(id) ??
      (isFaulty && {
        id,
        status,
        step: record?.step,
        error: record?.error,
        order: record?.finishOrder ?? Infinity,
      });
    if (fault) faults.push(fault);
    if (fault && record) use.add(id, record);
    yield;
  }
  remember(parts.store, use, wait, false);
  return unsatisfiable(dependencies, faults);
}

export function* timeoutOf({ store, runs }: OutcomeParts, wait: DecidedWait): Work<StepFailure> {
  const use = new WaitUse(wait.waiter);
  const remaining: string[] = [];
  for (const standing of standingsOf(runs, wait.waiter.id, wait.dependencies)) {
    const isRemaining = !wasCounted(standing, wait);
    if (isRemaining) remaining.push(standing.id);
    if (isRemaining && standing.record) use.add(standing.id, standing.record);
    yield;
  }
  remember(store, use, wait, false);
  return waitTimedOut(remaining.length === 0 ? 'enough results' : 'run', remaining);
}

function remember(
  store: Store,
  use: WaitUse,
  { dependencies, call, step }: DecidedWait,
  isMet: boolean,
): void {
  use.save(store, dependencies, { call, isMet, isChild: step.kind === 'child' });
}

/** One that finished after the wait was decided, or after its time was up, is no part of its outcome. */
function wasCounted({ standing, record }: Standing, { seenOrder, dependencies }: DecidedWait): boolean {
  if (standing === 'missing' || standing === 'unfinished') return standing === 'missing';
  return record.finishOrder <= seenOrder && isInTime(record, dependencies);
}

/** The failures that the wait counted, of runs that have been retried since. */
function countedFaults({ notices }: OutcomeParts, wait: DecidedWait): (id: string) => Fault | undefined {
  const counted = wait.dependencies.faults?.filter(({ order }) => order <= wait.seenOrder);
  const kept = counted && new Map(counted.map((fault) => [fault.id, fault]));
  return (id) => kept?.get(id) ?? notices.faultSeenBy(wait, id);
}
