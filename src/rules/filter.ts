import type { WaitType } from '../contract/finding.js';
import type { RunStatus } from '../contract/statuses.js';
import type { Tags } from '../contract/tags.js';

export const WAIT_TYPES: readonly WaitType[] = ['workflow', 'signal', 'approval', 'input', 'decision'];

/** A `RunFilter` that has been checked and copied. It can be checked again, as it is when it comes from the inbox. */
export interface Filter {
  readonly status?: readonly RunStatus[];
  readonly workflow?: string;
  readonly tags?: Tags;
  readonly parentId?: string;
  readonly dependsOn?: string;
  readonly dependencyOf?: string;
  readonly idContains?: string;
  readonly waitType?: readonly WaitType[];
  readonly errorCode?: readonly string[];
  readonly createdAfter?: Date;
  readonly createdBefore?: Date;
  readonly finishedAfter?: Date;
  readonly finishedBefore?: Date;
}

/** The earliest and latest creation of some runs, and then their earliest and latest finish, if any has finished. */
export type Span = readonly number[];

export function asksForFinish({ finishedAfter, finishedBefore }: Filter): boolean {
  return (finishedAfter ?? finishedBefore) !== undefined;
}

export function asksForTime(filter: Filter): boolean {
  return asksForFinish(filter) || (filter.createdAfter ?? filter.createdBefore) !== undefined;
}

/** Whether any of those runs may have the times that the filter asks for. For one run, that is exact. */
export function overlaps(filter: Filter, span: Span): boolean {
  return (
    reaches(span[0], span[1], filter.createdAfter, filter.createdBefore) &&
    reaches(span[2], span[3], filter.finishedAfter, filter.finishedBefore)
  );
}

function reaches(first = Infinity, last = -Infinity, from?: Date, to?: Date): boolean {
  return (from === undefined || last >= from.getTime()) && (to === undefined || first < to.getTime());
}
