import { duration, type OptionRule } from '../../contract/options.js';
import type { DelayStep, Selector } from '../definition.js';
import { type Draft, placeStep } from '../draft.js';
import { readArgument, readDefinitionOptions, stepName } from '../rules.js';

const durationOrSelector: OptionRule<DelayStep['until']> = {
  ...duration,
  expected: `(state) => Date, or ${duration.expected}`,
  parse: (value) => (typeof value === 'function' ? (value as Selector) : duration.parse(value)),
};

export function delayStep(draft: Draft, until: unknown, options: unknown): DelayStep {
  const { name, naming, where } = placeStep(draft, 'delay', undefined, options);
  readDefinitionOptions(options, { name: stepName }, where);
  return {
    kind: 'delay',
    name,
    naming,
    until: readArgument(until, durationOrSelector, `${where}: the delay`),
  };
}
