import { isDeepStrictEqual } from 'node:util';
import { quote } from '../contract/text.js';
import type { Definition, Step } from './definition.js';
import { schema } from './rules.js';

type Fields = Readonly<Record<string, unknown>>;

/** How a message names the fields that are not spelt like an option. */
const FIELD_LABELS: Readonly<Record<string, string>> = {
  retry: 'maxAttempts or backoff',
  single: 'kind',
  gate: 'kind',
  repeatsOn: 'kind',
  deadlineMs: 'deadline',
  keepsHistory: 'history',
  timeoutMs: 'timeout',
  attemptTimeoutMs: 'timeout',
  handlers: 'branch name, order or function object',
  branches: 'list of branches',
  signals: 'list of signals',
  until: 'duration',
  limits: 'set of limits',
};

/**
 * A short phrase naming the first difference. Undefined when either definition can serve the other's
 * runs: the same steps, options, function objects and schema objects, whatever their literal ids.
 */
export function differenceBetween(a: Definition, b: Definition): string | undefined {
  if (a === b) return undefined;
  if (a.name !== b.name) return `one is named ${quote(a.name)} and the other ${quote(b.name)}`;
  if (a.version !== b.version) return `one is version ${a.version} and the other version ${b.version}`;
  const field = differingField({ ...a, steps: undefined }, { ...b, steps: undefined });
  if (field !== undefined) return `one has a different ${field}`;
  for (const [index, step] of a.steps.entries()) {
    const other = b.steps[index];
    const difference = other === undefined ? onlyInOne(step) : differenceBetweenSteps(step, other);
    if (difference !== undefined) return difference;
  }
  const extra = b.steps[a.steps.length];
  return extra === undefined ? undefined : onlyInOne(extra);
}

function onlyInOne(step: Step): string {
  return `only one has the step ${quote(step.name)}`;
}

function differenceBetweenSteps(a: Step, b: Step): string | undefined {
  if (a.name !== b.name) return `one has the step ${quote(a.name)} where the other has ${quote(b.name)}`;
  const field = differingField(comparableFields(a), comparableFields({ ...b, naming: a.naming }));
  if (field !== undefined) return `step ${quote(a.name)} has a different ${field}`;
  const [ours, theirs] = [childOf(a), childOf(b)];
  const inChild = ours && theirs && differenceBetween(ours, theirs);
  return inChild === undefined ? undefined : `in the child of step ${quote(a.name)}, ${inChild}`;
}

function differingField(ours: Fields, theirs: Fields): string | undefined {
  for (const field of Object.keys({ ...ours, ...theirs })) {
    const [a, b] = [ours[field], theirs[field]];
    // Two schemas may look alike and still close over different values.
    const areSchemas = schema.parse(a) !== undefined && schema.parse(b) !== undefined;
    if (areSchemas ? a === b : isDeepStrictEqual(a, b)) continue;
    if (areSchemas) return `schema object as its ${field}`;
    if (typeof a === 'function' && typeof b === 'function') return `function object as its ${field}`;
    return FIELD_LABELS[field] ?? field;
  }
  return undefined;
}

/** Every field counts unless it is set aside here, so a new option cannot be overlooked. */
function comparableFields(step: Step): Fields {
  const child = childOf(step);
  if (child) return { ...step, child: [child.name] };
  // As a list, because the order of the branches decides how their patches merge.
  if (step.kind === 'parallel') return { ...step, handlers: [...step.handlers] };
  if (step.kind === 'wait' && step.source.from === 'literal') return { ...step, source: 'literal' };
  if (step.kind === 'wait' && step.source.from === 'selector') return { ...step, source: step.source.select };
  return { ...step };
}

function childOf(step: Step): Definition | undefined {
  return 'child' in step && typeof step.child !== 'string' ? step.child : undefined;
}
