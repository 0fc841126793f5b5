import assert from 'node:assert/strict';
import { readListOptions } from '../../../../src/client/filters.js';
import { sourceOf } from '../../../../src/connect/reader.js';
import { Store } from '../../../../src/store/store.js';
import { pageReading } from '../../../../src/views/finding/page.js';
import type { Surroundings } from '../../surroundings.js';
import type { Saved } from '../ledger.js';
import { makerOf, type Outside } from './code.js';
import { filtersFor } from './filters.js';
import type { Graph } from './graph.js';

const resultOf = (run: Saved | undefined) => (run?.status === 'completed' ? run.state.value : undefined);

/** Keeps track of the old results that a run may rightly hold. */
export class Excuses {
  readonly #values = new Set<string>();
  readonly #midway = new Set<string>();
  /** The runs that this round has rerun without their dependents. */
  #alone: (readonly string[] | undefined)[] = [];

  /** Without ids, it may have been any. */
  rerunAlone(ids?: readonly string[]): void {
    this.#alone.push(ids);
  }

  rerunMidway(id: string): void {
    this.#midway.add(id);
  }

  endRound({ runs }: Graph, { values }: Outside): void {
    for (const value of values) {
      const id = makerOf(value);
      const isReplaced = resultOf(runs.get(id)) !== value;
      if (isReplaced && this.#alone.some((ids) => ids?.includes(id) ?? true)) this.#values.add(value);
    }
    this.#alone = [];
  }

  covers(run: Saved, value: string): boolean {
    // Nothing sends back a cancelled run, nor a fork for what it was given, and a later step does not wait again.
    const wasPassedOver = run.cancels > 0 && this.#midway.has(run.id);
    return this.#values.has(value) || wasPassedOver || run.forkedFrom !== undefined;
  }
}

/** Holds whenever the engine has come to rest. Checks with `node:assert`. */
type Law = (rest: { world: Surroundings; before: Graph; after: Graph; excuses: Excuses }) => void;

const nothingIsMixed: Law = ({ after, excuses }) => {
  for (const run of after.all)
    for (const value of (resultOf(run) && run.state.used) ?? []) {
      const isPresent = resultOf(after.runs.get(makerOf(value))) === value;
      assert.ok(isPresent || excuses.covers(run, value), `${run.id} holds the old result ${value}`);
    }
};

const searchesEqualScans: Law = ({ world, after }) => {
  for (const filter of after.all.length > 0 ? filtersFor(after, world.random) : []) {
    const found: string[] = [];
    let cursor: string | undefined;
    do {
      const step = pageReading(readListOptions({ ...filter, limit: 3, cursor }));
      let page = step(sourceOf(new Store(world.disk.open())));
      while (!page) page = step(sourceOf(new Store(world.disk.open())));
      found.push(...page.runs.map(({ id }) => id));
      cursor = page.cursor;
    } while (cursor !== undefined);
    const scanned = after.matching(filter).map(({ id }) => id);
    if (found.length > 0) world.count(`found by ${Object.keys(filter)[0]}`);
    assert.equal(
      found.join(),
      scanned.join(),
      `list ${JSON.stringify(filter)} gives ${found}, but a scan ${scanned}`,
    );
  }
};

const boundChildrenGoAlong: Law = ({ world, after }) => {
  for (const run of after.all) {
    const parent = after.parentOf(run);
    if (!parent?.isFinished || parent.status === 'completed') continue;
    const isBound = run.workflow.endsWith('elper')
      ? after.nodeOf(parent)?.cancelWithParent
      : parent.workflow === 'slowHelper';
    // One that was itself sent back may have started again since.
    if (!isBound || run.count('retried') > 0) continue;
    assert.ok(run.isFinished, `${run.id} outlived its parent ${parent.id}`);
    if (run.cancels > 0) world.count('cancelled with its parent');
  }
};

const waitsEnd: Law = ({ after }) => {
  for (const run of after.all) {
    const { status, error } = run;
    const missing = error?.dependencies?.find((one) => one.status === 'missing');
    assert.equal(missing, undefined, `${run.id} did not find ${missing?.id}, which came with it`);
    if (run.isFinished || status === 'waiting_for_signal') continue;
    const hasReason = after.needsOf(run).some((id) => after.runs.get(id)?.isFinished === false);
    assert.ok(
      status === 'waiting_for_workflows' && hasReason,
      `${run.id} is stuck: ${status} at ${run.step}`,
    );
  }
};

const pastsStand: Law = ({ before, after }) => {
  for (const { id, past, state, status } of before.all) {
    const run = after.runs.get(id);
    assert.deepEqual(run?.past.slice(0, past.length), past, `the saved past of ${id} changed`);
    const isAtRest = status === 'completed' && run.count('retried') === before.runs.get(id)?.count('retried');
    if (isAtRest)
      assert.deepEqual([run.past, run.state], [past, state], `${id} went on after it had finished`);
  }
};

export const LAWS: readonly Law[] = [
  nothingIsMixed,
  searchesEqualScans,
  boundChildrenGoAlong,
  waitsEnd,
  pastsStand,
];
