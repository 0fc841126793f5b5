import type { VNode } from 'preact';
import type { PendingCommand } from '../wire.js';
import { type Fields, queryOf } from './address.js';
import { useLive } from './live.js';
import { Card, Time } from './parts.js';

const WORDS: Partial<Record<string, string>> = {
  cancelTree: 'cancel, with the runs below',
  cancelMany: 'cancel all that match',
  retryMany: 'retry all that match',
  rerunMany: 'rerun all that match',
  pauseQueue: 'pause',
  resumeQueue: 'resume',
  pauseSchedule: 'pause',
  resumeSchedule: 'resume',
};

export function Pending({ commands }: { commands: PendingCommand[] }): VNode | null {
  if (commands.length === 0) return null;
  return (
    <Card
      title="Pending commands"
      aside="Not yet applied. An engine takes them in this order, and may refuse them"
      class="asking amber"
    >
      <ol>
        {commands.map(({ type, name, queue, schedule, at }, index) => (
          <li key={index}>
            <b>{WORDS[type] ?? type}</b> <bdi>{name ?? queue ?? schedule}</bdi>{' '}
            <span class="muted">{at && <Time at={at} />}</span>
          </li>
        ))}
      </ol>
    </Card>
  );
}

/** The same, for a view that does not come with them. */
export function PendingFor({ query }: { query: Fields }): VNode {
  const { data } = useLive<{ pending: PendingCommand[] }>(`pending${queryOf(query)}`);
  return <Pending commands={data?.pending ?? []} />;
}
