import { setImmediate } from 'node:timers/promises';
import { readCodecs, readDefinition } from '../client/arguments.js';
import type { BlockedRun, CheckDeployOptions } from '../contract/deploy.js';
import { CEILINGS, DEFAULT_LIMITS } from '../contract/limits.js';
import { object, readOptions, readValue, rule, text } from '../contract/options.js';
import { isFinished, RUN_STATUSES } from '../contract/statuses.js';
import { systemEnvironment } from '../engine/environment.js';
import { DryReplay } from '../engine/kinds/script/dry-replay.js';
import { visitOf } from '../engine/kinds/script/visits.js';
import { isSameList } from '../rules/items.js';
import { isRunDamage } from '../rules/refusals.js';
import { type Program, Registry } from '../rules/registry.js';
import { callKey } from '../rules/script/calls.js';
import { drain, TURN } from '../rules/work.js';
import { Codecs } from '../state/codecs.js';
import { unfinishedBranchesOf } from '../store/branches.js';
import type { Database } from '../store/database.js';
import { openSharedDatabase } from '../store/open.js';
import type { Relative } from '../store/relation.js';
import type { RunRecord } from '../store/run-record.js';
import type { Store } from '../store/store.js';
import { Search } from '../views/finding/search.js';
import { Reader } from './reader.js';

// Replays overlap, since each may wait for timers of its own. These bound what they hold together.
const MAX_REPLAY_BYTES = 32 * 2 ** 20;
const BYTES_PER_REPLAY = 8192;
const BYTES_PER_CALL = 512;

const workflowList = rule<readonly unknown[]>('an array of workflows', Array.isArray);

/** Gives the unfinished runs of a store, live or stopped, that this code would block, oldest first. It changes nothing. */
export async function checkDeploy(options: CheckDeployOptions): Promise<BlockedRun[]> {
  const read = readOptions(options, { path: text, workflows: workflowList, codecs: object }, 'checkDeploy');
  const path = readValue(read.path, text, 'checkDeploy: option "path"');
  const workflows = readValue(read.workflows, workflowList, 'checkDeploy: option "workflows"');
  const codecs = new Codecs(readCodecs(read.codecs, 'checkDeploy'));
  // Only the engine knows its limits and queues.
  const limits = { ...DEFAULT_LIMITS, ...CEILINGS, maxItems: Infinity, codecs };
  const registry = new Registry(limits, { has: () => true });
  registry.replace(
    Array.from(workflows, (one, index) => readDefinition(one, `checkDeploy: workflows[${index}]`)),
  );
  const database = await openSharedDatabase(path, { readOnly: true });
  return new DeployCheck(database, registry).run().finally(() => database.close());
}

class DeployCheck {
  readonly #environment = systemEnvironment();
  readonly #blocked: [sequence: number, run: BlockedRun][] = [];
  readonly #replays = new Set<Promise<void>>();
  #replayBytes = 0;
  #replayEnded = (): void => {};

  constructor(
    private readonly database: Database,
    private readonly registry: Registry,
  ) {}

  async run(): Promise<BlockedRun[]> {
    const search = new Search({ status: RUN_STATUSES.filter((status) => !isFinished(status)) });
    const unchecked: Relative[] = [];
    const reader = new Reader(this.database);
    while (!search.isDone || unchecked.length > 0) {
      reader.read(({ store }) => {
        // A live engine may have begun another edition since the last read.
        const planned = new Set<Program>();
        if (unchecked.length === 0)
          for (const { id, sequence } of search.step(store)) unchecked.push({ id, sequence });
        while (unchecked.length > 0 && this.#replayBytes < MAX_REPLAY_BYTES)
          this.#check(store, unchecked.pop() as Relative, planned);
      });
      await setImmediate();
      while (this.#replayBytes > MAX_REPLAY_BYTES * 0.75)
        await new Promise<void>((resolve) => {
          this.#replayEnded = resolve;
        });
    }
    await Promise.all(this.#replays);
    return this.#blocked.sort(([a], [b]) => a - b).map(([, run]) => run);
  }

  #check(store: Store, { id, sequence }: Relative, planned: Set<Program>): void {
    const { registry } = this;
    let record: RunRecord | undefined;
    const report = (reason: string): void => {
      const { workflow, version, step } = record ?? {};
      this.#blocked.push([sequence, { id, workflow, version, step, reason }]);
    };
    try {
      record = store.runs.get(id);
      if (record?.sequence !== sequence || isFinished(record.status)) return;
      const program = registry.get(record.workflow, record.version);
      if (program && planned.size < planned.add(program).size)
        registry.succeed(program.definition, store.plans.get(record.workflow, record.version));
      const key = registry.newListOf(record);
      if (key !== undefined && isSameList(store.states.of(record), record.itemsKey as string, key))
        record.itemsKey = key;
      const reason = registry.whyStopped(record, unfinishedBranchesOf(store, record));
      if (reason === undefined) this.#replay(store, record, program as Program, report);
      else report(reason);
    } catch (error) {
      if (!isRunDamage(error)) throw error;
      report(error.message);
    }
  }

  /** Reads all of the run's rows before it returns, and large values again as the script comes to them. */
  #replay(store: Store, record: RunRecord, program: Program, report: (reason: string) => void): void {
    this.registry.follow(record);
    const { id, kind, script } = record;
    const step = program.steps.get(record.step as string);
    if (kind !== 'script' || step?.kind !== 'script' || script?.visit !== visitOf(record)) return;
    const environment = this.#environment;
    const state = store.states.of(record);
    const limits = { ...program.limits, maxCalls: program.limits.maxCalls + script.places };
    const dry = new DryReplay(
      { store, environment, scheduler: { alarms: { afterRealTime: environment.after } } },
      { id, program: { ...program, limits }, step, state },
    );
    const { replay } = dry;
    const open = [...store.calls.openOf(record)];
    drain(replay.start(record, open));
    let bytes = BYTES_PER_REPLAY + state.sizeBytes;
    for (const { ended } of replay.unmade())
      bytes += BYTES_PER_CALL + (ended && 'value' in ended.ending ? ended.ending.sizeBytes : 0);

    const openKeys = new Set(open.map(callKey));
    // Only a handler or a message could take it past a new call.
    const isDone = (): boolean =>
      replay.unmade().next().done === true || replay.unsaved.values().some(({ key }) => !openKeys.has(key));
    const finish = async (): Promise<void> => {
      try {
        for (const pause of dry.goOn(isDone))
          if (pause === TURN) await new Promise<void>(environment.defer);
          else if (typeof pause === 'function') await new Promise<void>(pause);
        if (replay.conflict) report(replay.conflict);
      } finally {
        replay.execution.abort();
        // The script hears of that a turn later, and only then lets go of what it holds.
        await setImmediate();
        this.#replayBytes -= bytes;
        this.#replayEnded();
      }
    };
    this.#replayBytes += bytes;
    const replaying = finish();
    this.#replays.add(replaying);
    // One that rejects stays, for `run` to throw.
    replaying.then(
      () => this.#replays.delete(replaying),
      () => {},
    );
  }
}
