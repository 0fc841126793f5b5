import type { PlaceKind } from '../../../machines/position.js';
import type { WaitType } from '../../contract/finding.js';
import { isFinished } from '../../contract/statuses.js';
import { asksForFinish, asksForTime, type Filter, overlaps } from '../../rules/filter.js';
import type { CensusGroup } from '../../store/census.js';
import type { Relation, Relative } from '../../store/relation.js';
import { declaredGateName, tagName } from '../../store/search-index.js';
import type { Store } from '../../store/store.js';
import { statusRanges } from '../list.js';
import type { WaitTypes } from '../wait-types.js';
import { type Cursor, paged, sorted, union } from './cursors.js';

const WAITING_KINDS: Readonly<Record<WaitType, readonly (PlaceKind | undefined)[]>> = {
  workflow: ['wait', 'child', 'script'],
  signal: ['signal', 'script'],
  approval: ['gate', 'script'],
  input: ['gate', 'script'],
  decision: ['gate', 'script'],
};

const isGate = (type: WaitType): boolean => WAITING_KINDS[type].includes('gate');
const under = (relation: Pick<Relation, 'newest'>, name: string): Cursor =>
  paged((before, limit) => relation.newest(name, before, limit));

export interface Indexes {
  /** A run that matches is in each of these, and at least one gives its id. */
  readonly cursors: readonly Cursor[];
  /** Each run that they all have must have a record. */
  readonly vouch: boolean;
}

export function indexesFor(
  store: Store,
  filter: Filter,
  waitTypes: WaitTypes,
  dependencies: readonly Relative[] | undefined,
): Indexes {
  const { search } = store;
  const { tags = {}, parentId, dependsOn, waitType } = filter;
  const lists = Object.entries(tags).map(([key, value]) => under(search.tags, tagName(key, value)));
  if (dependencies) lists.push(sorted(dependencies));
  if (parentId !== undefined) lists.push(under(store.children, parentId));
  if (dependsOn !== undefined) lists.push(under(store.waits.dependents, dependsOn));
  const isByGate = waitType?.every(isGate);
  if (waitType && isByGate) {
    const declared = store.census
      .groups()
      .filter((group) => group.kind === 'gate' && mayHold(filter, group))
      .filter((group) => waitType.includes(waitTypes.gateAt(group) as WaitType));
    const names = new Set([...waitType, ...declared.map(declaredGateName)]);
    lists.push(union(Array.from(names, (name) => under(search.gates, name))));
  }

  const narrowsStatus =
    (filter.status ?? filter.workflow ?? filter.errorCode) !== undefined || isByGate === false;
  const vouch = narrowsStatus || lists.length === 0;
  if (vouch) {
    const ranges = statusRanges(store, (group) => mayHold(filter, group));
    lists.push(
      union(
        ranges.map((range) => paged((before, limit) => store.runs.statuses.newestIn(range, before, limit))),
      ),
    );
  }
  if (!asksForTime(filter)) return { cursors: lists, vouch };
  const seek = search.times.seeker((span) => overlaps(filter, span));
  return { cursors: [(atMost) => ({ sequence: seek(atMost) }), ...lists], vouch };
}

function mayHold(filter: Filter, { status, workflow, kind }: CensusGroup): boolean {
  if (filter.status?.includes(status) === false || (filter.workflow ?? workflow) !== workflow) return false;
  if (filter.errorCode && (status === 'completed' || status === 'cancelled')) return false;
  if (asksForFinish(filter) && !isFinished(status)) return false;
  return filter.waitType?.some((type) => status !== 'blocked' && WAITING_KINDS[type].includes(kind)) ?? true;
}
