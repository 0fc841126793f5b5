import { flag } from '../../contract/options.js';
import { childWorkflow } from '../built.js';
import type { StartStep } from '../definition.js';
import { type Draft, placeStep } from '../draft.js';
import { callback, key, readArgument, readDefinitionOptions, stepName } from '../rules.js';

const DEFAULTS = {
  startWorkflows: { resultKey: 'startedWorkflowIds', payloadKey: 'item' },
  startAgents: { resultKey: 'agentWorkflowIds', payloadKey: 'agentTask' },
};

const RULES = {
  name: stepName,
  resultKey: key,
  payloadKey: key,
  groupKey: key,
  inheritState: flag,
  cancelWithParent: flag,
  input: callback<NonNullable<StartStep['input']>>('(item, state) => input'),
};

export function startStep(
  draft: Draft,
  method: keyof typeof DEFAULTS,
  itemsKey: unknown,
  child: unknown,
  options: unknown,
): StartStep {
  const { name, naming, where } = placeStep(draft, method, itemsKey, options);
  const given = readDefinitionOptions(options, RULES, where);
  return {
    kind: 'start',
    name,
    naming,
    itemsKey: readArgument(itemsKey, key, `${where}: the items key`),
    child: readArgument(child, childWorkflow, `${where}: the child`),
    resultKey: given.resultKey ?? DEFAULTS[method].resultKey,
    payloadKey: given.payloadKey ?? DEFAULTS[method].payloadKey,
    groupKey: given.groupKey,
    inheritState: given.inheritState ?? true,
    cancelWithParent: given.cancelWithParent ?? false,
    input: given.input,
  };
}
