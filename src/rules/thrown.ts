import { RetryAfterError, type ThrownError } from '../contract/errors.js';
import { show } from '../contract/text.js';
import { cut, fieldsOf } from './error-fields.js';

const MAX_CAUSES = 5;
const MAX_TEXT_LENGTH = 16_384;

/** What can be kept of anything that user code throws. Never throws itself. */
export function describeThrown(thrown: unknown, causesLeft: number = MAX_CAUSES): ThrownError {
  const message = readProperty(thrown, 'message');
  const omitted = isInstance(thrown, RetryAfterError) ? ['retryAfter', 'holdQueue'] : [];
  const fields = typeof thrown === 'object' ? fieldsOf(thrown, omitted) : undefined;
  const kept = fields && { fields };
  if (typeof message !== 'string') {
    return { name: 'Error', message: clip(typeof thrown === 'string' ? thrown : show(thrown)), ...kept };
  }
  const [name, stack, code, cause] = ['name', 'stack', 'code', 'cause'].map((key) =>
    readProperty(thrown, key),
  );
  const described: ThrownError = {
    name: typeof name === 'string' ? clip(name) : 'Error',
    message: clip(message),
    ...kept,
  };
  if (typeof stack === 'string') described.stack = clip(stack);
  if (typeof code === 'string') described.code = clip(code);
  if (typeof code === 'number') described.code = code;
  if (cause !== undefined && causesLeft > 0) described.cause = describeThrown(cause, causesLeft - 1);
  return described;
}

/** `instanceof`, which a revoked proxy would make throw. */
export function isInstance<Instance>(
  thrown: unknown,
  type: abstract new (...parameters: never[]) => Instance,
): thrown is Instance {
  try {
    return thrown instanceof type;
  } catch {
    return false;
  }
}

export function clip(text: string, maxLength: number = MAX_TEXT_LENGTH): string {
  return cut(text, maxLength);
}

export function readProperty(thrown: unknown, key: string): unknown {
  try {
    return (thrown as Record<string, unknown> | null | undefined)?.[key];
  } catch {
    return undefined;
  }
}
