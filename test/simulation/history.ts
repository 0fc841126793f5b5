import assert from 'node:assert/strict';
import type { Writes } from '../../src/store/database.js';
import type { Intent } from '../../src/store/intents.js';
import { Store } from '../../src/store/store.js';
import { runsIn } from '../support/commits.js';
import type { Change } from './laws/change.js';
import { LAWS } from './laws/index.js';
import { checkPruned } from './laws/pruning.js';
import { SavedRun } from './saved-run.js';
import type { World } from './world.js';

/** Follows the disk from commit to commit, and holds each changed run to the laws. */
export class History {
  /** The runs on disk, by id. */
  readonly kept = new Map<string, SavedRun>();
  /** As of the last commit. */
  store: Store;
  /** These two remember pruned runs. */
  readonly #byPath = new Map<string, SavedRun>();
  readonly #byId = new Map<string, SavedRun>();
  readonly #owed = new Set<{ isAwaited: (intent: Intent) => boolean; check: () => void }>();

  constructor(private readonly world: World) {
    this.store = new Store(world.disk.open());
  }

  byPath(path: string): SavedRun | undefined {
    return this.#byPath.get(path);
  }

  latest(id: string): SavedRun | undefined {
    return this.#byId.get(id);
  }

  all(): SavedRun[] {
    return [...this.#byPath.values()];
  }

  /** The kinds of sweep that are saved half done, for code of this edition. */
  sweepsUnderWay(edition: number): Set<string> {
    const kinds = new Set<string>(Array.from(this.store.intents.all(), ([, { kind }]) => kind));
    if (this.store.notices().length > 0) kinds.add('wakeUp');
    const lost = [...this.kept.values()].filter(
      ({ spec, isFinished }) => spec.absentFrom === edition && !isFinished,
    );
    if (new Set(lost.map(({ status }) => status === 'blocked')).size > 1) kinds.add('deploy');
    return kinds;
  }

  /** Runs the check at the first commit that holds no such intent, which may be this one. */
  afterSweeps(isAwaited: (intent: Intent) => boolean, check: () => void): void {
    this.#owed.add({ isAwaited, check });
  }

  landed(writes: Writes): void {
    const { world } = this;
    const earlier = new Map(this.kept);
    const changes: Change[] = [];
    this.store = this.store.latest();
    const changed = runsIn(writes, this.store, this.kept.keys());
    const pruned: SavedRun[] = [];
    for (const id of changed) {
      const old = earlier.get(id);
      const run = this.#read(id);
      const before = old?.path === run?.path ? old : undefined;
      if (old && !before) pruned.push(old);
      if (run === undefined) continue;
      assert.ok(before || !this.#byPath.has(run.path), `${run.path} started twice`);
      this.#byId.set(id, run);
      this.#byPath.set(run.path, run);
      const events = run.timeline.slice(before?.timeline.length ?? 0);
      const completed = run.completed.slice(before?.completed.length ?? 0);
      changes.push({ world, before, run, events, completed, changed, earlier });
      const what = events.map(([type, , step]) => `${type} ${step ?? ''}`).join(', ');
      world.note('saved', `${id} ${run.status} ${run.step ?? ''} ${run.record.phase} [${what}]`);
    }
    for (const gone of pruned) world.check(`run ${gone.id}`, () => checkPruned(world, gone, earlier));
    for (const change of changes)
      for (const law of LAWS) world.check(`run ${change.run.id}`, () => law(change));
    const intents = Array.from(this.store.intents.all(), ([, intent]) => intent);
    for (const owed of this.#owed)
      if (!intents.some(owed.isAwaited) && this.#owed.delete(owed)) world.check('after a sweep', owed.check);
  }

  #read(id: string): SavedRun | undefined {
    const record = this.store.runs.get(id);
    const run =
      record &&
      new SavedRun(this.store, id, this.world.scenario.workflows[record.workflow], this.kept.get(id));
    if (run) this.kept.set(id, run);
    else this.kept.delete(id);
    return run;
  }
}
