import { isRunDamage } from '../rules/refusals.js';

/** Undefined if it meets a run whose rows cannot be read. */
export function unlessDamaged<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (!isRunDamage(error)) throw error;
    return undefined;
  }
}
