import { DEFAULT_LIMITS } from '../../contract/limits.js';
import { oneOf, rule } from '../../contract/options.js';
import { quote } from '../../contract/text.js';
import { BUILT_IN_CODECS } from '../../state/codecs.js';
import { admit } from '../../state/layers.js';
import { CODEC_ADVICE, Refusal } from '../../state/measure.js';
import { isPlainObject, type State } from '../../state/state.js';
import type { Schema, SignalStep } from '../definition.js';
import { type Draft, peekOption, placeStep } from '../draft.js';
import { MODE_RULES, readMode } from '../mode.js';
import {
  invalidDefinition,
  key,
  list,
  readArgument,
  readDefinitionOptions,
  readDistinct,
  schema,
  signalName,
  stepName,
} from '../rules.js';
import { readTimeout, TIMEOUT_RULES } from '../timeout.js';

const RULES = {
  name: stepName,
  resultKey: key,
  ...MODE_RULES,
  mode: oneOf('all', 'any', 'quorum'),
  ...TIMEOUT_RULES,
  schema,
  match: rule<State>('a plain object', isPlainObject),
  correlationKey: key,
};

export function signalStep(
  draft: Draft,
  method: 'waitForSignal' | 'waitForSignals',
  names: unknown,
  options: unknown,
): SignalStep {
  const single = method === 'waitForSignal';
  const { name, naming, where } = placeStep(
    draft,
    method,
    single ? names : peekOption(options, 'resultKey'),
    options,
  );
  const given = readDefinitionOptions(options, RULES, where);
  const signals = single
    ? [readArgument(names, signalName, `${where}: the signal's name`)]
    : readNames(names, where);
  checkOneSchema(draft, signals, given.schema, where);
  return {
    kind: 'signal',
    name,
    naming,
    signals,
    single,
    resultKey: given.resultKey,
    ...readMode(given, where, signals.length, 'signals'),
    ...readTimeout(given, where),
    schema: given.schema,
    match: given.match && readMatch(given.match, draft, where),
    correlationKey: given.correlationKey,
  };
}

function readNames(names: unknown, where: string): string[] {
  const written = readArgument(names, list('signal names'), `${where}: the signals`);
  if (written.length === 0)
    throw invalidDefinition(where, 'the list of signals is empty. Name at least one.');
  return readDistinct(written, signalName, where);
}

/** A signal is checked when it is sent, before anyone knows which step will take it. */
function checkOneSchema(draft: Draft, signals: string[], ours: Schema | undefined, where: string): void {
  for (const step of draft.steps) {
    if (step.kind !== 'signal' || step.schema === ours) continue;
    const shared = step.signals.find((signal) => signals.includes(signal));
    if (shared === undefined) continue;
    throw invalidDefinition(
      where,
      `step ${quote(step.name)} also waits for the signal ${quote(shared)}, with a different "schema". ` +
        'Give both the same schema object, or use two signal names.',
    );
  }
}

function readMatch(match: State, draft: Draft, where: string): State {
  try {
    return admit(match, { ...DEFAULT_LIMITS, ...draft.limits, codecs: BUILT_IN_CODECS }).values;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // Codecs belong to an engine, and a definition is made without one.
    const advice =
      'Codecs do not apply here: for a class, keep the value in the state and use "correlationKey".';
    throw invalidDefinition(where, `option "match" ${error.message.replace(CODEC_ADVICE, advice)}`);
  }
}
