import { needAt } from '../../../machines/position.js';
import { isFinished } from '../../contract/statuses.js';
import { isSameList } from '../../rules/items.js';
import type { Program, Registry } from '../../rules/registry.js';
import { statusAt } from '../../rules/status.js';
import type { Work } from '../../rules/work.js';
import { unfinishedBranchesOf } from '../../store/branches.js';
import type { Store } from '../../store/store.js';
import type { Kinds } from '../kinds/kind.js';
import type { Executor } from '../tasks/executor.js';
import { NO_TASKS } from '../tasks/task.js';
import type { Commits } from './commits.js';
import type { Events } from './events.js';
import type { Run } from './run.js';
import type { RunStates } from './run-states.js';
import type { Stragglers } from './stragglers.js';
import type { Supervisor } from './supervisor.js';
import type { Transitions } from './transitions.js';

interface Parts {
  readonly store: Store;
  readonly kinds: Kinds;
  readonly registry: Registry;
  readonly states: RunStates;
  readonly supervisor: Supervisor;
  readonly transitions: Transitions;
  readonly commits: Commits;
  readonly executor: Executor;
  readonly events: Events;
  readonly stragglers: Stragglers;
}

/** Gives a run the code that is registered now. That blocks it if its step has gone, and resumes it if it is back. */
export class Binder {
  constructor(private readonly parts: Parts) {}

  /** The run must be held. */
  bind(run: Run): Work | undefined {
    const { registry, supervisor } = this.parts;
    const { record } = run;
    run.revision = registry.revision;
    if (isFinished(record.status)) return undefined;
    this.#followList(run);
    const reason = registry.whyStopped(record, unfinishedBranchesOf(this.parts.store, record));
    const program = reason === undefined ? registry.get(record.workflow, record.version) : undefined;
    if (program && registry.isBehind(record)) {
      registry.follow(record);
      this.parts.commits.markDirty(run);
    }
    if (program !== run.program) {
      supervisor.release(run);
      // Handlers that are under way finish with the code that they began with.
      if (run.attempts.length === 0) {
        run.dropResident();
        run.tasks = NO_TASKS;
      }
      run.program = program;
      run.isDue = true;
    }
    if (reason === record.blockedReason) return undefined;
    if (program) return this.#unblock(run, program);
    this.#block(run, reason as string);
    return undefined;
  }

  /** An equal list under another key is no change. */
  #followList(run: Run): void {
    const { registry, states, commits } = this.parts;
    const { record } = run;
    const key = registry.newListOf(record);
    if (key === undefined || !isSameList(states.of(run), record.itemsKey as string, key)) return;
    record.itemsKey = key;
    commits.markDirty(run);
  }

  #block(run: Run, reason: string): void {
    const { executor, transitions, events } = this.parts;
    const { record } = run;
    if (needAt(record) === 'runHandler') record.mayHaveActed = run.hasHandlerBegun;
    record.arrival ??= record.tickets[0]?.arrival;
    if (record.kind === 'script') executor.withdraw(run);
    this.parts.stragglers.followAll(run);
    executor.stop(run, 'The step is no longer part of its workflow.');
    run.dropResident();
    if (record.status !== 'blocked') events.record(run, 'blocked');
    record.status = 'blocked';
    record.blockedReason = reason;
    transitions.touch(run);
  }

  /** It stays blocked until it has counted what it missed, so that a crash meanwhile makes it count again. */
  *#unblock(run: Run, program: Program): Work {
    const { kinds, supervisor, transitions, commits, events } = this.parts;
    const { record } = run;
    const step = program.steps.get(record.step as string) as never;
    const wasListening = record.phase === 'waiting' || record.kind === 'script';
    const recount = wasListening ? kinds[record.kind as keyof Kinds].recount : undefined;
    const counted = recount && (yield* recount({ run, program, step }));
    record.blockedReason = undefined;
    record.status = record.kind === undefined ? 'running' : statusAt(record);
    events.record(run, 'unblocked');
    transitions.touch(run);
    run.movesAsOf(record.updatedAt);
    // Its timers come back with the next commit.
    commits.hurry();
    run.isDue = true;
    if (counted) transitions.send(run, counted);
    if (record.phase !== '') return;
    // A child with no steps, which was started while its code was missing.
    supervisor.start(run, program.machine);
    transitions.follow(run);
  }
}
