import type { HandlerStep } from '../definition.js';
import { type Draft, placeNamed } from '../draft.js';
import { list, patchHandler, readArgument, readDefinitionOptions, readDistinct, stepName } from '../rules.js';
import { RUNNING_RULES, readRunning } from '../running.js';

const RULES = { ...RUNNING_RULES, branches: list('step names') };

export function handlerStep(
  draft: Draft,
  givenName: unknown,
  handler: unknown,
  options: unknown,
): HandlerStep {
  const { name, naming, where } = placeNamed(draft, givenName, `a step's name`);
  const given = readDefinitionOptions(options, RULES, where);
  return {
    kind: 'step',
    name,
    naming,
    handler: readArgument(handler, patchHandler, `${where}: the handler`),
    branches: readDistinct(given.branches ?? [], stepName, `${where}, branches`),
    ...readRunning(given, draft, where),
  };
}
