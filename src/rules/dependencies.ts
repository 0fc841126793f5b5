import type { Mode } from '../../machines/plan.js';
import type { FaultyDependency, RunError } from '../contract/errors.js';
import { ID_HINT, toId } from '../contract/ids.js';
import type { Limits } from '../contract/limits.js';
import { quote, show } from '../contract/text.js';
import type { WaitStep } from '../definition/definition.js';
import type { Layer } from '../state/layers.js';
import { isPlainObject, valueAt } from '../state/state.js';
import type { View } from '../state/views.js';
import { StepFailure, select } from './failure.js';
import { type Aliases, childId, originalName } from './identity.js';
import { idsAt, type LiteralIds } from './literal-ids.js';
import { checkWidth, readKey, readQuorum } from './reading.js';
import { isInstance } from './thrown.js';
import type { Soon, Work } from './work.js';
import { andThen } from './work.js';

/** A dependency that cannot complete, with what is known of why. */
export interface Fault extends FaultyDependency {
  readonly step: string | undefined;
  readonly error: RunError | undefined;
  /** Its place in the order of finishes. Infinity for a missing run. */
  readonly order: number;
}

/** What a wait read when its step was reached. */
export interface Dependencies {
  /** In the order given, without duplicates. */
  readonly ids: readonly string[];
  /** Set when a function gave the ids by name. */
  readonly names: readonly (readonly [name: string, id: string])[] | undefined;
  readonly mode: Mode;
  readonly quorum: number | undefined;
  /** The ids that no run had then. They stay missing for this wait. */
  readonly missing: readonly string[];
  /** With `ifMissing: 'wait'`: an id that no run has is unfinished instead. */
  readonly awaitsMissing: boolean;
  /** Higher for a wait that began later. */
  readonly order: number;
  /** When its time is up. */
  readonly endsAt?: number | undefined;
  /** Among its run's waits. */
  readonly number: number;
  /** Set if `ids` are only the winners of an earlier pass, which it waits for again. */
  readonly allIds?: readonly string[] | undefined;
  readonly groupKey?: string | undefined;
  /** Failures that it counted, of runs that were retried too late for it to hear. */
  readonly faults?: readonly Fault[] | undefined;
}

export type ListedDependencies = Omit<Dependencies, 'missing' | 'order' | 'number'>;

/** All but those that were missing when the wait began. */
export function linkedDependencies(dependencies: Dependencies | undefined): string[] {
  const missing = new Set(dependencies?.missing);
  return dependencies?.ids.filter((id) => !missing.has(id)) ?? [];
}

/** Whether a finished run finished in time for the wait. */
export function isInTime(
  run: { finishOrder: number; finishedAsOf: number | undefined; updatedAt: number },
  { order, endsAt = Infinity }: Dependencies,
): boolean {
  return run.finishOrder < order || (run.finishedAsOf ?? run.updatedAt) <= endsAt;
}

/** The children that one start step began. Their ids are `<prefix>-0` to `<prefix>-<count - 1>`. */
export interface StartedGroup {
  readonly groupKey: string;
  readonly step: string;
  readonly prefix: string;
  readonly count: number;
}

export interface WaitingRun {
  readonly state: Layer;
  readonly view: View;
  readonly aliases: Aliases | undefined;
  readonly groups: readonly StartedGroup[];
  readonly literals: LiteralIds | undefined;
  readonly limits: Required<Limits>;
}

const IDS_PER_STEP = 16;

interface Listed extends Pick<Dependencies, 'names'> {
  /** Reading on may throw a `StepFailure`. */
  readonly ids: Iterable<string>;
}

export function readDependencies(step: WaitStep, run: WaitingRun): Soon<ListedDependencies> {
  const { ids, names } = listDependencies(step, run);
  if (Array.isArray(ids) && ids.length <= IDS_PER_STEP) return listed(step, run, fewDistinctOf(ids), names);
  return andThen(distinctOf(ids), (distinct) => listed(step, run, distinct, names));
}

function fewDistinctOf(ids: readonly string[]): string[] {
  const distinct: string[] = [];
  for (const id of ids) if (!distinct.includes(id)) distinct.push(id);
  // With no room to spare.
  return distinct.slice();
}

function* distinctOf(ids: Iterable<string>): Work<string[]> {
  const distinct = new Set<string>();
  let count = 0;
  for (const id of ids) {
    distinct.add(id);
    if (++count % IDS_PER_STEP === 0) yield;
  }
  return [...distinct];
}

function listed(
  step: WaitStep,
  run: WaitingRun,
  ids: readonly string[],
  names: Listed['names'],
): ListedDependencies {
  checkWidth('the wait', ids.length, run.limits);
  const quorum = readQuorum(step.quorum, run.view);
  return {
    ids,
    names,
    mode: step.mode,
    quorum,
    awaitsMissing: step.ifMissing === 'wait',
    groupKey: step.source.from === 'group' ? step.source.groupKey : undefined,
  };
}

function listDependencies({ source, single, name }: WaitStep, run: WaitingRun): Listed {
  switch (source.from) {
    case 'literal':
      return { ids: idsAt(run.literals, originalName(run.aliases, name)) ?? source.ids, names: undefined };
    case 'group':
      return { ids: groupMembers(source.groupKey, run.groups), names: undefined };
    case 'key': {
      const value = valueAt(run.state.values, source.key);
      const ids = single ? [value] : value;
      const isUsual = Array.isArray(ids) && ids.length <= IDS_PER_STEP && ids.every(isId);
      return isUsual ? { ids, names: undefined } : listKey(source.key, single, run);
    }
    case 'call':
      return readSelected('its second argument', source.given, single);
    case 'selector': {
      const selected = select('the source function', () => source.select(run.view()));
      try {
        return readSelected(`the source function's result`, selected, single);
      } catch (thrown) {
        // What the function returned may have getters.
        throw isInstance(thrown, StepFailure) ? thrown : StepFailure.fromThrown(thrown);
      }
    }
  }
}

const isId = (value: unknown): value is string => typeof value === 'string' && toId(value) !== undefined;

/** For a list that is long, has numbers, or may be wrong. */
function listKey(key: string, single: boolean, run: WaitingRun): Listed {
  const literal = single ? `{ id: ${quote(key)} }` : `[${quote(key)}]`;
  const value = readKey(run.state, key, ` To wait for the run with that id, write ${literal}.`);
  const what = `state key ${quote(key)}`;
  return { ids: single ? [readId(what, value)] : readIds(what, value), names: undefined };
}

function readSelected(what: string, selected: unknown, single: boolean): Listed {
  if (single) return { ids: [readId(what, selected)], names: undefined };
  if (!isPlainObject(selected)) return { ids: [...readIds(what, selected)], names: undefined };
  const names = Object.entries(selected).map(
    ([name, id]) => [name, readId(`${quote(name)} in ${what}`, id)] as const,
  );
  return { ids: names.map(([, id]) => id), names };
}

function* readIds(what: string, value: unknown): Iterable<string> {
  if (!Array.isArray(value)) {
    throw new StepFailure('invalid_state', `${what} must be an array of ids, but is ${show(value)}.`);
  }
  for (const [index, entry] of value.entries())
    yield toId(entry) ?? readId(`entry ${index} of ${what}`, entry);
}

function readId(what: string, value: unknown): string {
  const id = toId(value);
  if (id !== undefined) return id;
  throw new StepFailure('invalid_state', `${what} must be ${ID_HINT}, but is ${show(value)}.`);
}

function* groupMembers(groupKey: string, groups: readonly StartedGroup[]): Iterable<string> {
  const started = groups.filter((group) => group.groupKey === groupKey);
  if (started.length === 0) {
    const cause = 'The step that starts it was skipped, or added after the run had passed its place.';
    throw new StepFailure('invalid_state', `this run has not started the group ${quote(groupKey)}. ${cause}`);
  }
  for (const { prefix, count } of started)
    for (let index = 0; index < count; index++) yield childId(prefix, index);
}
