import { WaitstateError } from '../contract/errors.js';

export function unsupported(what: string, advice = 'Only the embedded engine offers it.'): WaitstateError {
  return new WaitstateError('unsupported', `${what} is not supported on Restate. ${advice}`);
}

const refusal = (call: string, advice?: string) => (): Promise<never> =>
  Promise.reject(unsupported(`${call}()`, advice));

/** The client's type lacks these, but code that was written for an engine may still call them. */
export const EMBEDDED_CALLS = {
  dispatchMany: refusal(
    'dispatchMany',
    `Dispatch the runs one by one, and let them wait with ifMissing: 'wait'.`,
  ),
  schedules: refusal('schedules'),
  pauseSchedule: refusal('pauseSchedule'),
  resumeSchedule: refusal('resumeSchedule'),
  backfill: refusal('backfill'),
  backup: refusal('backup'),
  prune: refusal('prune'),
  snapshot: refusal('snapshot'),
  stats: refusal('stats'),
  register: refusal('register', 'Register the workflow on each worker.'),
  close: refusal('close', 'A client holds nothing open, so leave the call out.'),
  stream: (): AsyncIterableIterator<never> => ({
    next: refusal('stream'),
    [Symbol.asyncIterator]() {
      return this;
    },
  }),
  on(): never {
    throw unsupported('on()');
  },
};
