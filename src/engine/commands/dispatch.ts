import { quote } from '../../contract/text.js';
import type { DispatchCommand } from '../../rules/commands.js';
import { literalIdsOf } from '../../rules/literal-ids.js';
import { unknownWorkflow } from '../../rules/refusals.js';
import type { Program, Registry } from '../../rules/registry.js';
import { claimantOf, conflictOver, inputDigestOf } from '../../rules/taken-ids.js';
import { admitObject } from '../../rules/values.js';
import type { Pause, Soon } from '../../rules/work.js';
import { andThen, pausing } from '../../rules/work.js';
import type { RunFactory } from '../runs/create.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Sweeps } from '../sweeps/sweeps.js';
import { checked, Postponed } from './checked.js';

// A digest costs as much as storing the input, and is seldom wanted. So a large input is kept instead.
const MAX_DIGESTED_BYTES = 16 * 1024;

interface Parts {
  readonly registry: Registry;
  readonly runs: WorkingSet;
  readonly factory: RunFactory;
  readonly sweeps: Sweeps;
}

export function dispatch(parts: Parts, sent: DispatchCommand): Soon<string | Postponed> {
  const { registry, runs, factory } = parts;
  const { workflow, id, priority, tags, trace } = sent;
  const obstacle = id === undefined ? undefined : obstacleTo(parts, id);
  if (obstacle) return andThen(pausing(obstacle), () => dispatch(parts, sent));
  const existing = id === undefined ? undefined : runs.peek(id);
  const conflict =
    existing && conflictOver(existing.id, runs.store.states.ownerOfId(existing), claimantOf(sent));
  if (conflict) throw conflict;
  if (existing) return existing.id;
  const command = withCheckedInput(registry, sent);
  if (command instanceof Postponed) return command;

  const { definition } = programFor(registry, command);
  const { version, deadlineMs } = definition;
  const literals = command.literals ?? literalIdsOf(definition);
  const keepsInput =
    definition.keepsHistory &&
    command.inputDigest === undefined &&
    command.input.sizeBytes > MAX_DIGESTED_BYTES;
  const inputDigest = keepsInput ? undefined : inputDigestOf(command);
  return factory.create(
    { workflow, version, deadlineMs, literals, priority, tags, trace, inputDigest, keepsInput },
    id,
    command.input,
  );
}

function obstacleTo({ runs, sweeps }: Parts, id: string): Pause | undefined {
  // The rows of a pruned run with this id are still being deleted.
  if (sweeps.hasAny(id, 'erase')) return (resume) => sweeps.afterAll(id, resume, 'erase');
  return runs.expected.has(id) ? runs.expected.until(id) : undefined;
}

export function withCheckedInput(registry: Registry, sent: DispatchCommand): DispatchCommand | Postponed {
  const { definition, limits } = programFor(registry, sent);
  if (definition.input === undefined) return sent;
  return checked(sent, {
    schema: definition.input,
    where: `Workflow ${quote(sent.workflow)}`,
    what: 'the input',
    value: sent.input.values,
    codecs: limits.codecs,
    take: (output) => ({ input: admitObject('the input', output, limits), inputDigest: inputDigestOf(sent) }),
  });
}

export function programFor(
  registry: Registry,
  { workflow, version }: Pick<DispatchCommand, 'workflow' | 'version'>,
): Program {
  const program = version === undefined ? registry.latest(workflow) : registry.get(workflow, version);
  if (program === undefined) throw unknownWorkflow(workflow);
  return program;
}
