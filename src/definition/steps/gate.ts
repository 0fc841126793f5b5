import type { Gate } from '../../../machines/plan.js';
import { rule } from '../../contract/options.js';
import type { GateStep } from '../definition.js';
import { type Draft, peekOption, placeStep } from '../draft.js';
import { key, readDefinitionOptions, schema, stepName } from '../rules.js';
import { readTimeout, TIMEOUT_RULES } from '../timeout.js';

const GATES = {
  waitForApproval: 'approval',
  waitForInput: 'input',
  waitForDecision: 'decision',
} satisfies Record<string, Gate>;

const RULES = {
  name: stepName,
  resultKey: key,
  ...TIMEOUT_RULES,
  schema,
  prompt: rule<unknown>('anything', () => true),
};

export function gateStep(draft: Draft, method: keyof typeof GATES, options: unknown): GateStep {
  const { name, naming, where } = placeStep(draft, method, peekOption(options, 'resultKey'), options);
  const given = readDefinitionOptions(options, RULES, where);
  const gate = GATES[method];
  return {
    kind: 'gate',
    name,
    naming,
    gate,
    resultKey: given.resultKey ?? gate,
    schema: given.schema,
    prompt: given.prompt,
    ...readTimeout(given, where),
  };
}
