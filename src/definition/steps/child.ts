import { flag } from '../../contract/options.js';
import { childWorkflow, definitionOf } from '../built.js';
import type { ChildStep, Selector } from '../definition.js';
import { type Draft, placeStep } from '../draft.js';
import { callback, effectHandler, key, readArgument, readDefinitionOptions, stepName } from '../rules.js';
import { readTimeout, TIMEOUT_RULES } from '../timeout.js';

const RULES = {
  name: stepName,
  input: callback<Selector>('(state) => input'),
  resultKey: key,
  ...TIMEOUT_RULES,
  cancelRemaining: flag,
  cancelWithParent: flag,
  select: callback<Selector>('(result) => value'),
  compensate: effectHandler,
};

export function childStep(draft: Draft, child: unknown, options: unknown): ChildStep {
  const { name, naming, where } = placeStep(
    draft,
    'runWorkflow',
    definitionOf(child)?.name ?? child,
    options,
  );
  const given = readDefinitionOptions(options, RULES, where);
  return {
    kind: 'child',
    name,
    naming,
    child: readArgument(child, childWorkflow, `${where}: the child`),
    input: given.input,
    resultKey: given.resultKey,
    ...readTimeout(given, where),
    cancelRemaining: given.cancelRemaining ?? false,
    cancelWithParent: given.cancelWithParent ?? false,
    select: given.select,
    compensate: given.compensate,
  };
}
