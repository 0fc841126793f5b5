import { WaitstateError } from '../contract/errors.js';

/** A refusal of what a person typed. */
export function mistake(message: string): WaitstateError {
  return new WaitstateError('invalid_argument', message);
}
