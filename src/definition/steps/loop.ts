import { countOrInfinity } from '../../contract/options.js';
import { quote } from '../../contract/text.js';
import type { LoopStep, Selector } from '../definition.js';
import { type Draft, placeStep } from '../draft.js';
import { callback, invalidDefinition, readArgument, readDefinitionOptions, stepName } from '../rules.js';

const RULES = { name: stepName, maxIterations: countOrInfinity };

const condition = callback<Selector>('(state) => boolean');

export function loopStep(
  draft: Draft,
  method: 'repeatUntil' | 'repeatWhile',
  givenTarget: unknown,
  predicate: unknown,
  options: unknown,
): LoopStep {
  const { name, naming, where } = placeStep(draft, method, givenTarget, options);
  const given = readDefinitionOptions(options, RULES, where);
  const target = readArgument(givenTarget, stepName, `${where}: the step to go back to`);
  if (!draft.steps.some((step) => step.name === target)) {
    throw invalidDefinition(
      where,
      `no earlier step is named ${quote(target)}. Name the step that each pass begins at.`,
    );
  }
  return {
    kind: 'loop',
    name,
    naming,
    target,
    predicate: readArgument(predicate, condition, `${where}: the predicate`),
    repeatsOn: method === 'repeatWhile',
    maxIterations: given.maxIterations ?? Infinity,
  };
}
