import type { Filter } from '../rules/filter.js';

/** Shared with the page, in the order in which it offers them. */
export const FILTER_LABELS: Readonly<Record<keyof Filter, string>> = {
  finishedAfter: 'Finished after',
  finishedBefore: 'Finished before',
  createdAfter: 'Started after',
  createdBefore: 'Started before',
  tags: 'Tag',
  idContains: 'Id contains',
  errorCode: 'Error code',
  parentId: 'Child of',
  dependsOn: 'Depends on',
  dependencyOf: 'Dependency of',
  waitType: 'Waits for',
  status: 'Status',
  workflow: 'Workflow',
};
