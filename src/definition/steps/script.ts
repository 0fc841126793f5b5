import { rule } from '../../contract/options.js';
import { definitionOf } from '../built.js';
import type { Definition, ScriptStep } from '../definition.js';
import { type Draft, placeNamed } from '../draft.js';
import { callback, list, readArgument, readDefinitionOptions, readDistinct } from '../rules.js';

const RULES = {
  children: rule<unknown>(
    'an array of workflows, or a function that returns one',
    (value) => Array.isArray(value) || typeof value === 'function',
  ),
};

const workflowOnly = { expected: 'a workflow made by workflow()', parse: definitionOf };

export function scriptStep(draft: Draft, givenName: unknown, script: unknown, options: unknown): ScriptStep {
  const { name, naming, where } = placeNamed(draft, givenName, `a script's name`);
  const { children = [] } = readDefinitionOptions(options, RULES, where);
  return {
    kind: 'script',
    name,
    naming,
    script: readArgument(
      script,
      callback<ScriptStep['script']>('(state, run) => patch'),
      `${where}: the script`,
    ),
    children: typeof children === 'function' ? (children as () => unknown) : readChildren(children, where),
  };
}

/** A function is called only now, so that it can name a workflow that was not yet defined. */
export function childrenOf({ name, children }: ScriptStep): readonly Definition[] {
  return typeof children === 'function'
    ? readChildren(children(), `Script ${JSON.stringify(name)}`)
    : children;
}

function readChildren(given: unknown, where: string): Definition[] {
  const what = `${where}, children`;
  return readDistinct(readArgument(given, list('workflows'), what), workflowOnly, what);
}
