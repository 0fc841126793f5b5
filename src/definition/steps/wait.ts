import { ID_HINT, toId } from '../../contract/ids.js';
import { flag, type OptionRule, oneOf } from '../../contract/options.js';
import { quote, show } from '../../contract/text.js';
import type { DependencySource, Selector, WaitStep } from '../definition.js';
import { type Draft, peekOption, placeStep } from '../draft.js';
import { MODE_RULES, readMode } from '../mode.js';
import {
  callback,
  invalidDefinition,
  key,
  readArgument,
  readDefinitionOptions,
  readDistinct,
  stepName,
} from '../rules.js';
import { readTimeout, TIMEOUT_RULES } from '../timeout.js';

interface WaitMethod {
  readonly readSource: (source: unknown, where: string, draft: Draft) => DependencySource;
  readonly single?: boolean;
  readonly resultKey?: string;
}

const METHODS = {
  waitForWorkflow: { readSource: readOne, single: true },
  waitForWorkflows: { readSource: readMany },
  waitForWorkflowGroup: { readSource: readGroup },
  waitForAgents: { readSource: readMany, resultKey: 'agentResults' },
  waitForAgentGroup: { readSource: readGroup, resultKey: 'agentResults' },
} satisfies Record<string, WaitMethod>;

const RULES = {
  name: stepName,
  resultKey: key,
  ...MODE_RULES,
  ...TIMEOUT_RULES,
  cancelRemaining: flag,
  select: callback<Selector>('(result) => value'),
  ifMissing: oneOf('fail', 'wait'),
};

const literalId: OptionRule<string> = { expected: ID_HINT, parse: toId };

export function waitStep(
  draft: Draft,
  method: keyof typeof METHODS,
  givenSource: unknown,
  options: unknown,
): WaitStep {
  const { readSource, single = false, resultKey: defaultKey }: WaitMethod = METHODS[method];
  // Never named from literal ids: definitions that differ only in those must have the same steps.
  const nameKey = typeof givenSource === 'string' ? givenSource : peekOption(options, 'resultKey');
  const { name, naming, where } = placeStep(draft, method, nameKey, options);
  const given = readDefinitionOptions(options, RULES, where);
  const source = readSource(givenSource, where, draft);
  const literalCount = source.from === 'literal' ? source.ids.length : undefined;
  const resultKey = given.resultKey ?? defaultKey;
  if (given.mode === 'settled' && resultKey === undefined) {
    throw invalidDefinition(
      where,
      `mode 'settled' needs option "resultKey". Set it to the state key for the outcomes.`,
    );
  }
  return {
    kind: 'wait',
    name,
    naming,
    source,
    single,
    resultKey,
    ...readMode(given, where, single ? 1 : literalCount),
    ...readTimeout(given, where),
    cancelRemaining: given.cancelRemaining ?? false,
    select: given.select,
    ifMissing: given.ifMissing ?? 'fail',
  };
}

function readOne(source: unknown, where: string): DependencySource {
  if (typeof source === 'object' && source !== null && 'id' in source) {
    return { from: 'literal', ids: [readArgument(source.id, literalId, `${where}: "id"`)] };
  }
  return readFromState(source, where, '{ id }, or (state) => id');
}

function readMany(source: unknown, where: string): DependencySource {
  if (!Array.isArray(source)) return readFromState(source, where, 'an array of ids, or (state) => ids');
  return { from: 'literal', ids: readDistinct(source, literalId, where) };
}

function readFromState(source: unknown, where: string, otherForms: string): DependencySource {
  if (typeof source === 'function') return { from: 'selector', select: source as Selector };
  if (typeof source === 'string')
    return { from: 'key', key: readArgument(source, key, `${where}: the source`) };
  throw invalidDefinition(where, `the source must be a state key, ${otherForms}, but got ${show(source)}.`);
}

function readGroup(source: unknown, where: string, draft: Draft): DependencySource {
  const groupKey = readArgument(source, key, `${where}: the group`);
  if (draft.steps.some((step) => step.kind === 'start' && step.groupKey === groupKey)) {
    return { from: 'group', groupKey };
  }
  throw invalidDefinition(
    where,
    `no earlier step starts the group ${quote(groupKey)}. ` +
      `Give startWorkflows or startAgents the option groupKey: ${quote(groupKey)} before this step.`,
  );
}
