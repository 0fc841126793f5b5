import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';

/** Epoch milliseconds, or a day, whose start only the schedule's time zone tells. */
export type Bound = number | string;

export type ScheduleCommand = {
  readonly schedule: string;
  /** It names no run. */
  readonly id?: undefined;
} & (
  | { readonly type: 'pauseSchedule' }
  | { readonly type: 'resumeSchedule' }
  | { readonly type: 'backfill'; readonly from: Bound; readonly to: Bound }
);

export function unknownSchedule(name: string): WaitstateError {
  const advice = 'Check the name, or add it to the option "schedules" of openEngine().';
  return new WaitstateError('invalid_argument', `There is no schedule ${quote(name)}. ${advice}`);
}

export function backwardRange(): WaitstateError {
  return new WaitstateError('invalid_argument', 'backfill: "from" is later than "to".');
}
