import { rule } from '../../contract/options.js';
import { quote } from '../../contract/text.js';
import { isPlainObject } from '../../state/state.js';
import type { Handler, ParallelStep } from '../definition.js';
import { type Draft, placeStep } from '../draft.js';
import { key, patchHandler, readArgument, readDefinitionOptions, stepName } from '../rules.js';
import { RUNNING_RULES, readRunning } from '../running.js';

const RULES = { name: stepName, ...RUNNING_RULES };

const branches = rule<object>(
  'an object of one or more handlers, { name: (state, ctx) => patch }',
  (value) => isPlainObject(value) && Object.keys(value).length > 0,
);

export function parallelStep(draft: Draft, written: unknown, options: unknown): ParallelStep {
  const { name, naming, where } = placeStep(draft, 'parallel', undefined, options);
  const given = readDefinitionOptions(options, RULES, where);
  const handlers = new Map<string, Handler>();
  for (const [branch, handler] of Object.entries(readArgument(written, branches, `${where}: the branches`))) {
    handlers.set(
      readArgument(branch, key, `${where}: a branch's name`),
      readArgument(handler, patchHandler, `${where}: branch ${quote(branch)}`),
    );
  }
  return { kind: 'parallel', name, naming, handlers, ...readRunning(given, draft, where) };
}
