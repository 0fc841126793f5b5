import type { Random } from '../../random.js';
import type { Graph } from './graph.js';

/** One filter for each index, about some run of the graph. */
export function filtersFor({ all }: Graph, random: Random): object[] {
  const some = () => random.pick(all);
  const team = { team: random.pick(['red', 'blue']) };
  const [created, changed] = [new Date(some().createdAt), new Date(some().updatedAt)];
  return [
    { tags: team },
    { tags: { ...team, node: 'n1' } },
    { parentId: some().parentId ?? 'n0' },
    { dependsOn: random.pick(['n0', 'n1', some().id]) },
    { dependencyOf: some().parentId ?? 'n2' },
    { waitType: 'approval' },
    { createdAfter: created },
    { createdBefore: created, tags: team },
    { finishedAfter: changed },
    { finishedBefore: changed },
    { status: ['failed', 'cancelled'] },
  ];
}
