import assert from 'node:assert/strict';
import { readBulkCommand } from '../../../../src/client/filters.js';
import { readRerun } from '../../../../src/client/rerun.js';
import { dryRunReading } from '../../../../src/connect/dry-run.js';
import { plannedRerun } from '../../../../src/connect/queued.js';
import { sourceOf } from '../../../../src/connect/reader.js';
import { isRefusal } from '../../../../src/rules/refusals.js';
import { NO_LIMITS } from '../../../../src/state/measure.js';
import { wasRefused } from '../../../../src/store/run-record.js';
import { Store } from '../../../../src/store/store.js';
import type { Untyped } from '../../kinds/kind.js';
import type { Surroundings } from '../../surroundings.js';
import type { Saved } from '../ledger.js';
import type { Call } from '../operator.js';
import { entryOf, type Outside, placesIn } from './code.js';
import { Effect, type Measure } from './effects.js';
import { filtersFor } from './filters.js';
import type { Graph } from './graph.js';
import type { Excuses } from './laws.js';
import type { GraphScenario, Move } from './scenario.js';

/** A call, and what it must do if nothing else is going on. */
export interface Intention extends Call {
  readonly effect: Effect;
  /** The codes that it may be refused with, even then. */
  readonly refusals?: readonly string[];
  /** The runs whose ids its sender is given, even if it is queued. */
  readonly promised?: readonly { id: string }[];
  readonly isRepeatable?: boolean;
  /** A connection waits for the rest after the inbox has answered. */
  readonly isAnsweredEarly?: boolean;
  /** The part of its effect that its answer does not wait for. */
  readonly follows?: Measure;
  /** Once it has had its effect. `result` is that of a first attempt that was answered. */
  check?(after: Graph, result: Untyped): void;
}

export interface Situation {
  readonly world: Surroundings;
  readonly scenario: GraphScenario;
  readonly outside: Outside;
  readonly excuses: Excuses;
  readonly graph: Graph;
  /** Not used by any other move of the trial. */
  readonly key: string;
}

/** Undefined if no run is fit for the move. */
type Planner = (situation: Situation, move: Move) => Intention | undefined;

const isFailed = (one: Saved) => one.status === 'failed';
const isCancellable = ({ isFinished, status }: Saved) => !isFinished && status !== 'compensating';
const describe = (...parts: unknown[]) =>
  parts.map((part) => (typeof part === 'string' ? part : JSON.stringify(part))).join(' ');

/** Mostly an early one, which has more downstream. */
function choose({ world, graph }: Situation, isFit: (run: Saved) => unknown): Saved | undefined {
  const fit = graph.all.filter(isFit);
  const early = fit.filter(({ id, parentId }) => /^n[01]$/.test(parentId ?? id));
  return world.random.pick(early.length > 0 && world.random.chance(0.5) ? early : fit);
}

function chooseFilter({ world, graph }: Situation, isFit: (run: Saved) => boolean) {
  if (graph.all.length === 0) return undefined;
  const filters = filtersFor(graph, world.random).map((filter) => ({
    filter,
    matches: graph.matching(filter),
  }));
  return world.random.pick(filters.filter(({ matches }) => matches.some(isFit)));
}

function startingPoint({ world: { random }, graph, key }: Situation, run: Saved) {
  const node = graph.nodeOf(run);
  return { ...(node && random.chance(0.5) && { from: random.pick(placesIn(node)) }), patch: { note: key } };
}

function checkStart(original: Saved, run: Saved, { from, patch }: Untyped): void {
  assert.equal(run.state.note, patch.note, 'its patch was lost');
  // A fork may begin at a later step, which is then its first.
  if (original.state.prepared === undefined || original.forkedFrom) return;
  const isKept = run.state.prepared === original.state.prepared;
  assert.equal(isKept, from !== undefined, 'it went back to the wrong step');
}

/** One that waits for a run which is left to go on may finish before the cancel comes to it. */
function cancelling(graph: Graph, runs: readonly Saved[]): Effect {
  const due = runs.filter(isCancellable);
  const spared = graph.all.filter((run) => !run.isFinished && !due.includes(run) && graph.nodeOf(run));
  const racing = graph.reach(spared).filter((run) => due.includes(run));
  return new Effect(graph).add('cancelled', racing, 0).add('cancelled', due);
}

const below = (graph: Graph, roots: readonly Saved[]) => graph.reach(roots, (one) => [one.parentId]);

/** A script's retry is refused if children that it might wait for went with it. */
const mayBeDoomed = ({ record }: Saved) => record.kind === 'script' && record.hasBoundChildren;

function checkCounts(effect: Effect, matches: readonly Saved[], isExact: boolean): Intention['check'] {
  return (after, result) => {
    if (!result) return;
    assert.equal(result.matched, matches.length, 'it miscounted its matches');
    const changed = matches.filter(({ id }) => effect.timesOf('sent back', id, after) > 0);
    if (isExact) assert.equal(result.changed, changed.length, 'it miscounted its changes');
  };
}

export const PLANNERS: Record<Move['type'], Planner> = {
  dispatchMany({ world: { random }, scenario, graph }) {
    const isFirst = graph.all.length === 0;
    const nodes = scenario.nodes
      .slice(0, isFirst ? scenario.early : undefined)
      .filter(({ id }) => !graph.runs.has(id));
    if (nodes.length === 0) return undefined;
    const entries: object[] = [];
    for (const node of nodes) entries.splice(random.int(0, entries.length), 0, entryOf(node));
    const conflicts = !isFirst && random.chance(0.3);
    if (conflicts) entries.push({ workflow: 'n1', id: 'n0' });
    return {
      what: describe(
        'dispatchMany',
        entries.map(({ id }: Untyped) => id),
      ),
      send: (client) => client.dispatchMany(entries),
      effect: new Effect(graph).add('created', conflicts ? [] : nodes),
      refusals: conflicts ? ['id_conflict'] : [],
      promised: nodes,
      isRepeatable: true,
      isAnsweredEarly: true,
    };
  },

  rerun(situation, { isWide }) {
    const { world, graph, outside, excuses, key } = situation;
    const run = choose(situation, ({ isFinished }) => isFinished);
    if (!run) return undefined;
    const options = { ...startingPoint(situation, run), dependents: isWide, idempotencyKey: key };
    if (world.random.chance(0.2)) outside.broken.add(run.tags?.node as string);
    else outside.broken.delete(run.tags?.node as string);
    if (!isWide) excuses.rerunAlone([run.id]);
    if (options.from) excuses.rerunMidway(run.id);
    const call = {
      what: describe('rerun', run.id, options),
      send: (client) => client.rerun(run.id, options),
    };
    let ids: string[];
    try {
      ({ ids } = plannedRerun(
        sourceOf(new Store(world.disk.open())),
        readRerun(run.id, options, NO_LIMITS),
      ) as Untyped);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return { ...call, effect: new Effect(graph), refusals: [error.code] };
    }
    // The dry run says which go back. That it leaves none out is the law against mixing.
    const planned = graph.reach([run]).filter(({ id }) => ids.includes(id));
    // One that was itself sent back may be of a pass that an earlier rerun discarded.
    const orphans = graph.all.filter(
      (one) => one.parentId === run.id && isCancellable(one) && one.count('retried') === 0,
    );
    const isFromStart = !options.from && !run.forkedFrom;
    return {
      ...call,
      effect: new Effect(graph).add('sent back', planned).add('cancelled', isFromStart ? orphans : []),
      isRepeatable: true,
      isAnsweredEarly: true,
      follows: 'cancelled',
      check(after, result) {
        if (result) assert.deepEqual(result.ids, ids, 'it differs from its dry run');
        if (ids.length > 2) world.count('a rerun took several dependents');
        checkStart(run, after.runs.get(run.id) as Saved, options);
      },
    };
  },

  retry(situation, { isWide }) {
    const { graph, outside } = situation;
    const run = choose(situation, isFailed);
    if (!run) return undefined;
    outside.broken.delete(run.tags?.node as string);
    const isRetriable = (one: Saved) => isFailed(one) && !one.record.wasCompensated;
    const blamed = (one: Saved) => (isRetriable(one) && one.error?.dependencies?.map(({ id }) => id)) || [];
    const reached = isWide ? graph.reach([run]).filter(isRetriable) : [run];
    return {
      what: describe('retry', run.id, { dependents: isWide }),
      send: (client) => client.retry(run.id, { dependents: isWide }),
      effect: new Effect(graph)
        .add('sent back', isWide ? graph.reach([run], blamed) : [run])
        .add('sent back', reached, 0),
      refusals: [
        ...(run.record.wasCompensated ? ['compensated'] : []),
        ...(wasRefused(run.record) ? ['no_history'] : []),
        ...(reached.some(mayBeDoomed) ? ['wait_unsatisfiable'] : []),
      ],
      isAnsweredEarly: true,
    };
  },

  fork(situation) {
    const { graph, key } = situation;
    const run = choose(situation, (one) => graph.nodeOf(one));
    if (!run) return undefined;
    const options = { ...startingPoint(situation, run), id: `fork-${key}` };
    return {
      what: describe('fork', run.id, options),
      send: (client) => client.fork(run.id, options),
      effect: new Effect(graph).add('created', [options]),
      refusals: run.status === 'completed' && !run.forkedFrom ? [] : ['no_history', 'compensated'],
      promised: [options],
      isRepeatable: true,
      check(after) {
        const fork = after.runs.get(options.id) as Saved;
        assert.equal(fork.forkedFrom, run.id);
        assert.deepEqual(after.runs.get(run.id)?.timeline, run.timeline, 'it touched the original');
        checkStart(run, fork, options);
      },
    };
  },

  compensate(situation) {
    const { graph, outside } = situation;
    const run = choose(
      situation,
      (one) => isFailed(one) && !one.record.wasCompensated && one.record.context.undos > 0,
    );
    if (!run) return undefined;
    return {
      what: describe('compensate', run.id),
      send: (client) => client.compensate(run.id),
      effect: new Effect(graph).add('compensated', [run]),
      isRepeatable: true,
      check(after) {
        const { status, error } = after.runs.get(run.id) as Saved;
        assert.deepEqual([status, error], ['failed', run.error], 'it lost its failure');
        assert.ok(outside.undone.has(run.state.prepared), 'its step was not undone');
      },
    };
  },

  cancel(situation, { isWide }) {
    const { graph } = situation;
    const reached = (run: Saved) => (isWide ? below(graph, [run]) : [run]);
    const run =
      choose(situation, (one) => graph.nodeOf(one) && reached(one).some(isCancellable)) ??
      choose(situation, isCancellable);
    if (!run) return undefined;
    return {
      what: describe('cancel', run.id, { descendants: isWide }),
      send: (client) => client.cancel(run.id, { descendants: isWide }),
      effect: new Effect(graph).add('cancelled', reached(run).filter(isCancellable)),
    };
  },

  cancelMany(situation, { isWide }) {
    const { graph } = situation;
    const { filter, matches } = chooseFilter(situation, isCancellable) ?? {};
    if (!matches) return undefined;
    const effect = cancelling(graph, isWide ? below(graph, matches) : matches);
    return {
      what: describe('cancelMany', filter, { descendants: isWide }),
      send: (client) => client.cancelMany(filter, { descendants: isWide }),
      effect,
      check: checkCounts(effect, matches, false),
    };
  },

  retryMany(situation, { isWide }) {
    const { graph, outside, world } = situation;
    const { filter, matches } = chooseFilter(situation, isFailed) ?? {};
    if (!matches) return undefined;
    if (world.random.chance(0.7)) outside.broken.clear();
    const due = matches.filter(
      (run) => isFailed(run) && !run.record.wasCompensated && !wasRefused(run.record),
    );
    const reached = (run: Saved) => (isWide ? graph.reach([run]).filter(isFailed) : [run]);
    const effect = new Effect(graph);
    // A rerun of its parent may have discarded the step that started it.
    const mayBeReplaced = (run: Saved) => graph.parentOf(run)?.record.sentBack !== undefined;
    // A dependent of several matches is retried for each that it fails for want of.
    const mostOf = (run: Saved) => due.filter((one) => reached(one).includes(run)).length;
    for (const run of due)
      effect.add(
        'sent back',
        [run],
        reached(run).some(mayBeDoomed) || mayBeReplaced(run) ? 0 : 1,
        mostOf(run),
      );
    for (const run of due.flatMap(reached)) effect.add('sent back', [run], 0, mostOf(run));
    return {
      what: describe('retryMany', filter, { dependents: isWide }),
      send: (client) => client.retryMany(filter, { dependents: isWide }),
      effect,
      check: checkCounts(effect, matches, !isWide),
    };
  },

  rerunMany(situation, { isWide }) {
    const { world, graph, excuses } = situation;
    const { filter, matches } = chooseFilter(situation, ({ isFinished }) => isFinished) ?? {};
    if (!matches) return undefined;
    if (!isWide) excuses.rerunAlone();
    const step = dryRunReading(readBulkCommand('rerunMany', filter, { dependents: isWide }, NO_LIMITS));
    let forecast = step(sourceOf(new Store(world.disk.open())));
    while (!forecast) forecast = step(sourceOf(new Store(world.disk.open())));
    // The dry run says which are skipped. That no dependent is left behind is the law against mixing.
    const skipped = new Map(forecast.refusals.map(({ id, code }) => [id, code]));
    const due = matches.filter(({ id }) => !skipped.has(id));
    for (const { id, parentId, forkedFrom, isFinished, record } of matches) {
      if (!isFinished || parentId || forkedFrom || isWide) continue;
      // A run that never began has no input to begin from.
      if (wasRefused(record)) assert.equal(skipped.get(id), 'no_history', `${id} is rerun from nothing`);
      else assert.ok(!skipped.has(id), `${id} is skipped for no reason`);
    }
    const reached = isWide ? graph.reach(due) : due;
    const others = reached.filter((run) => !due.includes(run));
    const effect = new Effect(graph)
      // A match that rests on another through a run that does not match may run twice.
      .add(
        'sent back',
        graph.reach(others).filter((run) => due.includes(run) && !run.forkedFrom),
        1,
        2,
      )
      .add(
        'sent back',
        due.filter((one) => !one.forkedFrom),
      )
      .add('sent back', reached, 0, isWide ? 2 : 1);
    return {
      what: describe('rerunMany', filter, { dependents: isWide }),
      send: (client) => client.rerunMany(filter, { dependents: isWide }),
      effect,
      check(after, result) {
        checkCounts(effect, matches, !isWide)?.(after, result);
        if (!result) return;
        assert.deepEqual(result, forecast, 'it differs from its dry run');
        const moved = after.all.filter(({ id }) => effect.timesOf('sent back', id, after) > 0);
        assert.equal(
          result.changed + result.alsoChanged,
          moved.length,
          'it miscounted the runs that went back',
        );
      },
    };
  },

  approve(situation) {
    const run = choose(situation, (one) => one.status === 'waiting_for_signal');
    if (!run) return undefined;
    return {
      what: describe('approve', run.id),
      send: (client) => client.approve(run.id),
      effect: new Effect(situation.graph),
    };
  },
};
