import { types } from 'node:util';
import { WaitstateError } from '../../contract/errors.js';
import { ID_HINT, toId } from '../../contract/ids.js';
import { SCHEDULE_TAG } from '../../contract/tags.js';
import { escapeControls, quote, show } from '../../contract/text.js';
import type { DispatchCommand } from '../../rules/commands.js';
import { isolated } from '../../rules/isolation.js';
import { literalIdsOf } from '../../rules/literal-ids.js';
import { isRefusal } from '../../rules/refusals.js';
import type { Registry } from '../../rules/registry.js';
import { dayOfTick } from '../../rules/schedules/days.js';
import { describeThrown } from '../../rules/thrown.js';
import { admitInput } from '../../rules/values.js';
import type { Soon } from '../../rules/work.js';
import { awaiting, type Work } from '../../rules/work.js';
import { Postponed } from '../commands/checked.js';
import { dispatch, programFor, withCheckedInput } from '../commands/dispatch.js';
import type { Environment } from '../environment.js';
import type { RunFactory } from '../runs/create.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';
import type { Sweeps } from '../sweeps/sweeps.js';
import { Warnings } from '../warnings.js';
import type { Schedule } from './options.js';

// The ticks behind it are waiting.
const SCHEMA_TIMEOUT_MS = 60_000;

export interface StarterParts {
  readonly registry: Registry;
  readonly environment: Environment;
  readonly scheduler: Scheduler;
  readonly runs: WorkingSet;
  readonly factory: RunFactory;
  readonly sweeps: Sweeps;
}

/** Turns one schedule's ticks into runs. Whatever is wrong with a tick is a warning, and costs only that tick. */
export class Starter {
  readonly #warnings: Warnings;

  constructor(private readonly parts: StarterParts) {
    this.#warnings = new Warnings('WAITSTATE_SCHEDULE', parts.environment);
  }

  /** Undefined if the schedule's function fails. */
  idOf(schedule: Schedule, at: number): string | undefined {
    try {
      const given = ask(schedule, 'id', at);
      const id = toId(given);
      if (id !== undefined) return id;
      throw new WaitstateError('invalid_id', `"id" must give ${ID_HINT}, but gave ${show(given)}.`);
    } catch (error) {
      return this.#report(schedule, at, error);
    }
  }

  isTaken(id: string): boolean {
    const { runs } = this.parts;
    return runs.expected.has(id) || runs.damaged.unlessMet(() => runs.peek(id) === undefined) !== true;
  }

  /** Undefined if the input fails. It may pause, and calls `onPause` before it does. */
  *prepare(
    schedule: Schedule,
    at: number,
    id: string,
    onPause: () => void,
  ): Work<DispatchCommand | undefined> {
    const { registry, sweeps } = this.parts;
    const { name, workflow, definition } = schedule;
    const version = definition?.version;
    try {
      const program = programFor(registry, { workflow, version });
      const input = admitInput(workflow, ask(schedule, 'input', at), program.limits);
      const literals = definition && literalIdsOf(definition);
      const tags = { [SCHEDULE_TAG]: name };
      const pinned = { workflow, version: program.definition.version };
      const asked = withCheckedInput(registry, {
        type: 'dispatch',
        ...pinned,
        id,
        input,
        literals,
        priority: 0,
        tags,
      });
      if (asked instanceof Postponed) onPause();
      const command = asked instanceof Postponed ? yield* awaiting(this.#inTime(asked)) : asked;
      while (sweeps.hasAny(id, 'erase')) yield (resume) => sweeps.afterAll(id, resume, 'erase');
      return { ...command, isChecked: true };
    } catch (error) {
      return this.#report(schedule, at, error);
    }
  }

  /** For what `prepare` has just given, if its id is still free. Then it does not yield. */
  start(command: DispatchCommand): Soon<unknown> {
    return dispatch(this.parts, command);
  }

  #inTime({ command }: Postponed): Promise<DispatchCommand> {
    return new Promise((resolve, reject) => {
      const cancel = this.parts.scheduler.alarms.after(SCHEMA_TIMEOUT_MS, () =>
        reject(new WaitstateError('timeout', 'The schema of the input did not answer within a minute.')),
      );
      (command as Promise<DispatchCommand>).then(resolve, reject).finally(cancel);
    });
  }

  #report({ name }: Schedule, at: number, error: unknown): undefined {
    if (!isRefusal(error)) throw error;
    const problem = `Schedule ${quote(name)} skipped its tick at ${new Date(at).toISOString()}: ${error.message}`;
    this.#warnings.emit(problem);
    return undefined;
  }
}

function ask(schedule: Schedule, option: 'id' | 'input', at: number): unknown {
  const give = schedule[option];
  let given: unknown;
  try {
    given = isolated(() => give({ at: new Date(at), date: dayOfTick(schedule.timing, at) }));
  } catch (thrown) {
    const { message } = describeThrown(thrown);
    throw new WaitstateError('invalid_input', `${quote(option)} threw: ${escapeControls(message)}`);
  }
  if (!types.isPromise(given)) return given;
  given.catch(() => {});
  throw new WaitstateError('invalid_input', `${quote(option)} gave a promise. Do what takes time in a step.`);
}
