import { countOrInfinity } from '../../contract/options.js';
import type { ForEachStep } from '../definition.js';
import { type Draft, placeStep } from '../draft.js';
import { MODE_RULES, readMode } from '../mode.js';
import { callback, key, readArgument, readDefinitionOptions, stepName } from '../rules.js';
import { RUNNING_RULES, readRunning } from '../running.js';

const RULES = {
  name: stepName,
  resultKey: key,
  ...MODE_RULES,
  concurrency: countOrInfinity,
  ...RUNNING_RULES,
};

const itemHandler = callback<ForEachStep['handler']>('(item, state, ctx) => output');

export function forEachStep(
  draft: Draft,
  itemsKey: unknown,
  handler: unknown,
  options: unknown,
): ForEachStep {
  const { name, naming, where } = placeStep(draft, 'forEach', itemsKey, options);
  const given = readDefinitionOptions(options, RULES, where);
  return {
    kind: 'forEach',
    name,
    naming,
    itemsKey: readArgument(itemsKey, key, `${where}: the items key`),
    handler: readArgument(handler, itemHandler, `${where}: the handler`),
    resultKey: given.resultKey ?? 'results',
    ...readMode(given, where),
    concurrency: given.concurrency ?? Infinity,
    ...readRunning(given, draft, where),
  };
}
