import type { Schema } from '../../definition/definition.js';
import type { Command } from '../../rules/commands.js';
import { checkAgainst } from '../../rules/schemas.js';
import { asRejection } from '../../rules/values.js';
import type { Codecs } from '../../state/codecs.js';
import { copyOut } from '../../state/copy.js';

/** A timer waits this long for the schema of a call that came before it. */
export const SCHEMA_PATIENCE_MS = 5000;

/** A command whose schema has yet to answer. No job waits for that: whoever sent it sends what this gives. */
export class Postponed {
  constructor(readonly command: Promise<Command>) {
    // Its sender may be refused first, by close().
    command.catch(() => {});
  }
}

interface Check<Checked> {
  readonly schema: Schema | undefined;
  /** Opens the message, and names the value in it. */
  readonly where: string;
  readonly what: string;
  readonly value: unknown;
  readonly codecs: Codecs;
  /** Takes in the schema's output. May throw a `StepFailure`. */
  take(output: unknown): Partial<Checked>;
}

/** The command with its schema's output in place of what was sent. */
export function checked<Checked extends Command & { isChecked?: boolean }>(
  command: Checked,
  { schema, where, what, value, codecs, take }: Check<Checked>,
): Checked | Postponed {
  if (schema === undefined || command.isChecked) return command;
  const refuse = (failure: unknown): never => {
    throw asRejection(where, failure);
  };
  try {
    const result = checkAgainst(
      schema,
      what,
      () => copyOut(value, codecs),
      (output) => ({
        ...command,
        isChecked: true,
        ...take(output),
      }),
    );
    return result instanceof Promise ? new Postponed(result.catch(refuse)) : result;
  } catch (failure) {
    return refuse(failure);
  }
}
