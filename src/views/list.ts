import type { CensusGroup } from '../store/census.js';
import type { StatusRange } from '../store/status-index.js';
import { statusPrefix } from '../store/status-index.js';
import type { Store } from '../store/store.js';

/** The stretches of the index by status that hold any runs. */
export function statusRanges(store: Store, isWanted: (group: CensusGroup) => boolean): StatusRange[] {
  const groups = store.census.groups().filter(isWanted);
  return [...new Map(groups.map((group) => [statusPrefix(group), group])).values()];
}
