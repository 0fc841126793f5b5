import { quote } from '../../contract/text.js';
import type { DispatchCommand } from '../../rules/commands.js';
import { literalIdsOf } from '../../rules/literal-ids.js';
import { idConflict, unknownWorkflow } from '../../rules/refusals.js';
import { admitObject } from '../../rules/values.js';
import { createRun } from '../create.js';
import type { Host } from '../host.js';
import { checked, Postponed } from './checked.js';

export function dispatch(host: Host, sent: DispatchCommand): string | Postponed {
  const { workflow, version, id, priority, trace } = sent;
  const existing = id === undefined ? undefined : host.runs.peek(id);
  if (existing?.workflow === workflow) return existing.id;
  if (existing) throw idConflict(existing, workflow);
  const program =
    version === undefined ? host.registry.latest(workflow) : host.registry.get(workflow, version);
  if (program === undefined) throw unknownWorkflow(workflow);
  const { definition, limits } = program;
  const command = definition.input
    ? checked(sent, {
        schema: definition.input,
        where: `Workflow ${quote(workflow)}`,
        what: 'the input',
        value: sent.input.values,
        take: (output) => ({ input: admitObject('the input', output, limits) }),
      })
    : sent;
  if (command instanceof Postponed) return command;

  const nonce = host.environment.newId();
  const literals = command.literals ?? literalIdsOf(definition);
  createRun(host, { id: id ?? nonce, nonce, program, input: command.input, literals, priority, trace });
  return id ?? nonce;
}
