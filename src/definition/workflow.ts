import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { WorkflowMachine } from '../../machines/workflow.js';
import { WaitstateError } from '../contract/errors.js';
import { ID_HINT, toId } from '../contract/ids.js';
import { readLimits } from '../contract/limits.js';
import { count, flag, object } from '../contract/options.js';
import { show } from '../contract/text.js';
import { remember } from './built.js';
import type { Step } from './definition.js';
import { type Draft, describeWorkflow } from './draft.js';
import { machineOf } from './machine.js';
import { DEFAULT_RETRY, RETRY_RULES, readRetry } from './retry.js';
import {
  effectHandler,
  readArgument,
  readDefinitionOptions,
  schema,
  timeLimit,
  workflowName,
} from './rules.js';
import { childStep } from './steps/child.js';
import { delayStep } from './steps/delay.js';
import { forEachStep } from './steps/for-each.js';
import { gateStep } from './steps/gate.js';
import { handlerStep } from './steps/handler.js';
import { loopStep } from './steps/loop.js';
import { parallelStep } from './steps/parallel.js';
import { scriptStep } from './steps/script.js';
import { signalStep } from './steps/signal.js';
import { startStep } from './steps/start.js';
import { waitStep } from './steps/wait.js';
import type { Workflow, WorkflowOptions } from './types.js';

export { definitionOf } from './built.js';

const RULES = {
  version: count,
  ...RETRY_RULES,
  limits: object,
  input: schema,
  deadline: timeLimit,
  compensateOnFailure: flag,
  onCancel: effectHandler,
  history: flag,
};

/** Begins a workflow whose `input` schema checks what is dispatched. Runs start from the schema's output. */
export function workflow<Input extends object, Start extends object>(
  name: string,
  options: WorkflowOptions<NoInfer<Start>> & { input: StandardSchemaV1<Input, Start> },
): Workflow<Input, Start>;
/**
 * Begins a workflow whose runs start from `Input`. Each method returns a new workflow and leaves this
 * one as it is. A mistake in the definition throws `invalid_definition` from the call that makes it.
 */
export function workflow<Input extends object = Record<never, never>>(
  name: string,
  options?: WorkflowOptions<NoInfer<Input>> & { input?: StandardSchemaV1<unknown, Input> },
): Workflow<Input>;
export function workflow(name: string, options?: unknown): unknown {
  const where = describeWorkflow(readArgument(name, workflowName, `A workflow's name`));
  const given = readDefinitionOptions(options, RULES, where);
  const limits = readLimits(given.limits, where, 'invalid_definition');
  const builder = new Builder({
    name,
    version: given.version ?? 1,
    limits,
    steps: [],
    input: given.input,
    deadlineMs: given.deadline,
    compensateOnFailure: given.compensateOnFailure ?? false,
    onCancel: given.onCancel,
    keepsHistory: given.history ?? true,
    retry: readRetry(given, DEFAULT_RETRY, where),
  });
  // The builder checks its arguments as unknown values; the state's type exists only in `Workflow`.
  return builder satisfies Record<keyof Workflow<object> & string, unknown>;
}

class Builder {
  readonly name: string;
  readonly version: number;
  readonly #draft: Draft;

  constructor(draft: Draft) {
    this.name = draft.name;
    this.version = draft.version;
    this.#draft = draft;
    remember(this, draft);
    Object.freeze(this);
  }

  get machine(): WorkflowMachine {
    return machineOf(this.#draft);
  }

  id(text: unknown): string {
    const id = toId(text);
    if (id !== undefined) return id;
    const where = describeWorkflow(this.name);
    throw new WaitstateError('invalid_id', `${where}: id() needs ${ID_HINT}, but got ${show(text)}.`);
  }

  step(name: unknown, handler: unknown, options?: unknown): Builder {
    return this.#with(handlerStep(this.#draft, name, handler, options));
  }

  script(name: unknown, script: unknown, options?: unknown): Builder {
    return this.#with(scriptStep(this.#draft, name, script, options));
  }

  forEach(itemsKey: unknown, handler: unknown, options?: unknown): Builder {
    return this.#with(forEachStep(this.#draft, itemsKey, handler, options));
  }

  startWorkflows(itemsKey: unknown, child: unknown, options?: unknown): Builder {
    return this.#with(startStep(this.#draft, 'startWorkflows', itemsKey, child, options));
  }

  startAgents(itemsKey: unknown, child: unknown, options?: unknown): Builder {
    return this.#with(startStep(this.#draft, 'startAgents', itemsKey, child, options));
  }

  waitForWorkflow(source: unknown, options?: unknown): Builder {
    return this.#with(waitStep(this.#draft, 'waitForWorkflow', source, options));
  }

  waitForWorkflows(source: unknown, options?: unknown): Builder {
    return this.#with(waitStep(this.#draft, 'waitForWorkflows', source, options));
  }

  waitForWorkflowGroup(groupKey: unknown, options?: unknown): Builder {
    return this.#with(waitStep(this.#draft, 'waitForWorkflowGroup', groupKey, options));
  }

  waitForAgents(options?: unknown): Builder {
    return this.#with(waitStep(this.#draft, 'waitForAgents', 'agentWorkflowIds', options));
  }

  waitForAgentGroup(groupKey: unknown, options?: unknown): Builder {
    return this.#with(waitStep(this.#draft, 'waitForAgentGroup', groupKey, options));
  }

  runWorkflow(child: unknown, options?: unknown): Builder {
    return this.#with(childStep(this.#draft, child, options));
  }

  parallel(handlers: unknown, options?: unknown): Builder {
    return this.#with(parallelStep(this.#draft, handlers, options));
  }

  waitForSignal(name: unknown, options?: unknown): Builder {
    return this.#with(signalStep(this.#draft, 'waitForSignal', name, options));
  }

  waitForSignals(names: unknown, options?: unknown): Builder {
    return this.#with(signalStep(this.#draft, 'waitForSignals', names, options));
  }

  waitForApproval(options?: unknown): Builder {
    return this.#with(gateStep(this.#draft, 'waitForApproval', options));
  }

  waitForInput(options?: unknown): Builder {
    return this.#with(gateStep(this.#draft, 'waitForInput', options));
  }

  waitForDecision(options?: unknown): Builder {
    return this.#with(gateStep(this.#draft, 'waitForDecision', options));
  }

  delay(until: unknown, options?: unknown): Builder {
    return this.#with(delayStep(this.#draft, until, options));
  }

  repeatUntil(step: unknown, predicate: unknown, options?: unknown): Builder {
    return this.#with(loopStep(this.#draft, 'repeatUntil', step, predicate, options));
  }

  repeatWhile(step: unknown, predicate: unknown, options?: unknown): Builder {
    return this.#with(loopStep(this.#draft, 'repeatWhile', step, predicate, options));
  }

  #with(step: Step): Builder {
    return new Builder({ ...this.#draft, steps: [...this.#draft.steps, step] });
  }
}
