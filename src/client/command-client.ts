import type { BackfillResult } from '../contract/schedules.js';
import { machineOf } from '../definition/machine.js';
import { workflowName } from '../definition/rules.js';
import type { BulkCommand, Command, DispatchCommand } from '../rules/commands.js';
import type { Answer } from '../rules/gates.js';
import { literalIdsOf } from '../rules/literal-ids.js';
import { unknownWorkflow } from '../rules/refusals.js';
import { admitData, admitInput } from '../rules/values.js';
import type { ValueLimits } from '../state/measure.js';
import {
  readAnswerOptions,
  readCancelOptions,
  readDefinition,
  readDispatchOptions,
  readId,
  readQueueCommand,
  readRetryOptions,
  readSignalName,
  readSignalOptions,
} from './arguments.js';
import { readBulkCommand } from './filters.js';
import { readScheduleCommand } from './schedule-commands.js';

/** The calls that steer a run, for any host: each checks and copies its arguments into a command. */
export abstract class CommandClient {
  protected abstract checkOpen(): void;
  /** Resolves once the command has taken effect durably. With no engine to apply it yet, it gives nothing. */
  protected abstract submit(command: Command): Promise<unknown>;
  /** No tighter than those of any run, which its host applies. */
  protected abstract get dataLimits(): ValueLimits;

  cancel(id: unknown, options?: unknown): Promise<void> {
    return this.#steer(() => ({
      id: readId(id, 'cancel'),
      type: readCancelOptions(options).descendants ? 'cancelTree' : 'cancel',
    }));
  }

  cancelMany(filter: unknown, options?: unknown): Promise<unknown> {
    return this.#bulk('cancelMany', filter, options);
  }

  rerunMany(filter: unknown, options?: unknown): Promise<unknown> {
    return this.#bulk('rerunMany', filter, options);
  }

  retryMany(filter: unknown, options?: unknown): Promise<unknown> {
    return this.#bulk('retryMany', filter, options);
  }

  retry(id: unknown, options?: unknown): Promise<void> {
    return this.#steer(() => ({
      type: 'retry',
      id: readId(id, 'retry'),
      dependencies: false,
      ...readRetryOptions(options),
    }));
  }

  compensate(id: unknown): Promise<void> {
    return this.#steer(() => ({ type: 'compensate', id: readId(id, 'compensate') }));
  }

  pause(id: unknown): Promise<void> {
    return this.#steer(() => ({ type: 'pause', id: readId(id, 'pause') }));
  }

  resume(id: unknown): Promise<void> {
    return this.#steer(() => ({ type: 'resume', id: readId(id, 'resume') }));
  }

  pauseQueue(name: unknown): Promise<void> {
    return this.#steer(() => readQueueCommand('pauseQueue', name));
  }

  resumeQueue(name: unknown): Promise<void> {
    return this.#steer(() => readQueueCommand('resumeQueue', name));
  }

  pauseSchedule(name: unknown): Promise<void> {
    return this.#steer(() => readScheduleCommand('pauseSchedule', name));
  }

  resumeSchedule(name: unknown): Promise<void> {
    return this.#steer(() => readScheduleCommand('resumeSchedule', name));
  }

  async backfill(name: unknown, options: unknown): Promise<BackfillResult> {
    this.checkOpen();
    const result = await this.submit(readScheduleCommand('backfill', name, options));
    return (result as BackfillResult | undefined) ?? { ids: [], queued: true };
  }

  signal(id: unknown, name: unknown, data?: unknown, options?: unknown): Promise<void> {
    return this.#steer(() => ({
      type: 'signal',
      id: readId(id, 'signal'),
      name: readSignalName(name),
      idempotencyKey: readSignalOptions(options, data).idempotencyKey,
      data: admitData('signal', data, this.dataLimits),
    }));
  }

  approve(id: unknown, data?: unknown, options?: unknown): Promise<void> {
    return this.#answer('approve', id, data, options);
  }

  reject(id: unknown, data?: unknown, options?: unknown): Promise<void> {
    return this.#answer('reject', id, data, options);
  }

  submitInput(id: unknown, data?: unknown, options?: unknown): Promise<void> {
    return this.#answer('submitInput', id, data, options);
  }

  protected submitBulk(command: BulkCommand): Promise<unknown> {
    return this.submit(command);
  }

  /** For a client that has no definitions of its own. The host finds the one that is named. */
  protected readDispatch(
    workflow: unknown,
    input: unknown,
    options: unknown,
    newId: () => string,
  ): DispatchCommand & { readonly id: string } {
    const { id = newId(), ifExists, priority, tags } = readDispatchOptions(options);
    const definition = typeof workflow === 'string' ? undefined : readDefinition(workflow, 'dispatch');
    // Some mistakes in a definition show only when its machine is built.
    if (definition) machineOf(definition);
    const name = definition?.name ?? (workflow as string);
    if (workflowName.parse(name) === undefined) throw unknownWorkflow(name);
    return {
      type: 'dispatch',
      workflow: name,
      version: definition?.version,
      id,
      input: admitInput(name, input, { ...this.dataLimits, ...definition?.limits }),
      literals: definition && literalIdsOf(definition),
      priority,
      tags,
      ...(ifExists && { ifExists }),
    };
  }

  #answer(type: Answer, id: unknown, data: unknown, options: unknown): Promise<void> {
    return this.#steer(() => {
      const runId = readId(id, type);
      const { step, gateId, idempotencyKey } = readAnswerOptions(options, type, data);
      return { type, id: runId, step, gateId, idempotencyKey, data: admitData(type, data, this.dataLimits) };
    });
  }

  async #bulk(type: BulkCommand['type'], filter: unknown, options: unknown): Promise<unknown> {
    this.checkOpen();
    return this.submitBulk(readBulkCommand(type, filter, options, this.dataLimits));
  }

  async #steer(read: () => Command): Promise<void> {
    this.checkOpen();
    await this.submit(read());
  }
}
