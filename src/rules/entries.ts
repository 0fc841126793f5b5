import { WaitstateError } from '../contract/errors.js';

/** Says which entry of a `dispatchMany` a refusal is about. Anything else is given back as it is. */
export function aboutEntry(index: number, thrown: unknown): unknown {
  if (!(thrown instanceof WaitstateError)) return thrown;
  const { code, message, id, path } = thrown;
  const problem = message.replace(/^dispatch: /, '');
  return new WaitstateError(code, `dispatchMany, entry ${index}: ${problem}`, { id, path, index });
}
