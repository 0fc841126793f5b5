import type { VNode } from 'preact';
import type { Overview, RunRows } from '../wire.js';
import { type Fields, queryOf } from './address.js';
import { useLive } from './live.js';
import { count, Heading, Time } from './parts.js';
import { PendingFor } from './pending.js';
import { ActionButton } from './sending.js';
import { cursorIn, Head, Pager, RunTable } from './table.js';

export function QueuesPage({ overview, address }: { overview: Overview; address: Fields }): VNode {
  const queues = Object.entries(overview.queues);
  const { queue } = address;
  const { data } = useLive<RunRows>(queue && `queue${queryOf({ name: queue, cursor: cursorIn(address) })}`);
  return (
    <main class="stack">
      <Heading text="Queues" />
      {queues.length === 0 && <p class="card empty">The engine declares no queues.</p>}
      <div class="card table" hidden={queues.length === 0}>
        <table>
          <Head titles={['Queue', 'State', 'Running', 'Queued', 'Oldest', 'Action']} />
          <tbody>
            {queues.map(([name, { running, queued, oldestQueuedAt, isPaused, heldUntil }]) => (
              <tr key={name}>
                <td>
                  <b>{name}</b>
                </td>
                <td>
                  <span class={`badge ${isPaused || heldUntil ? 'amber' : 'green'}`}>
                    {isPaused ? 'paused' : heldUntil ? 'held, opens' : 'open'}{' '}
                    {!isPaused && heldUntil && <Time at={Date.parse(heldUntil)} />}
                  </span>
                </td>
                <td data-label="Running">
                  <a href={queryOf({ status: 'running' })}>{count(running)}</a>
                </td>
                <td data-label="Queued">
                  <a href={queryOf({ view: 'queues', queue: name })}>{count(queued)}</a>
                </td>
                <td data-label="Oldest">{oldestQueuedAt && <Time at={Date.parse(oldestQueuedAt)} />}</td>
                <td>
                  <ActionButton action={{ type: isPaused ? 'resumeQueue' : 'pauseQueue', name }}>
                    {isPaused ? 'Resume' : 'Pause'}
                  </ActionButton>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <PendingFor query={{ about: 'queue' }} />
      {data && (
        <>
          <div class="tools">
            <h2>Waiting in “{queue}”</h2>
            <Pager address={address} next={data.cursor} words={['Earlier', 'Later']} />
          </div>
          <RunTable key={queryOf(address)} rows={data} />
          {data.runs.length + data.damaged.length === 0 && <p class="card empty">Nothing is waiting.</p>}
        </>
      )}
    </main>
  );
}
