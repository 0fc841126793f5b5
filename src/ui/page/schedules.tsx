import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { SCHEDULE_TAG } from '../../contract/tags.js';
import { tagLineOf } from '../tag-lines.js';
import type { Schedules } from '../wire.js';
import { queryOf } from './address.js';
import { BackfillDialog } from './dialogs.js';
import { useLive } from './live.js';
import { count, Heading, RunLink, Time } from './parts.js';
import { PendingFor } from './pending.js';
import { ActionButton } from './sending.js';
import { Head } from './table.js';

export function SchedulesPage(): VNode {
  const { schedules } = useLive<Schedules>('schedules').data ?? {};
  const [backfilled, setBackfilled] = useState<string>();
  return (
    <main class="stack">
      <Heading text="Schedules" />
      {schedules?.length === 0 && <p class="card empty">The engine declares no schedules.</p>}
      <div class="card table" hidden={!schedules?.length}>
        <table>
          <Head titles={['Schedule', 'Workflow', 'Next', 'Last run', 'Skipped', 'Actions']} />
          <tbody>
            {schedules?.map(({ name, workflow, timing, nextAt, lastAt, lastId, skipped, isPaused }) => (
              <tr key={name}>
                <td>
                  <a href={queryOf({ tags: tagLineOf(SCHEDULE_TAG, name) })}>{name}</a>{' '}
                  <code class="muted">{timing}</code>
                </td>
                <td>{workflow}</td>
                <td data-label="Next">
                  {isPaused ? <span class="badge amber">paused</span> : nextAt && <Time at={nextAt} />}
                </td>
                <td data-label="Last">
                  {lastId && <RunLink id={lastId} />} {lastAt && <Time at={lastAt} />}
                </td>
                <td data-label="Skipped">{count(skipped)}</td>
                <td>
                  <div class="buttons">
                    <ActionButton action={{ type: isPaused ? 'resumeSchedule' : 'pauseSchedule', name }}>
                      {isPaused ? 'Resume' : 'Pause'}
                    </ActionButton>
                    <button type="button" onClick={() => setBackfilled(name)}>
                      Backfill…
                    </button>
                  </div>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <PendingFor query={{ about: 'schedule' }} />
      {backfilled && <BackfillDialog name={backfilled} onClose={() => setBackfilled(undefined)} />}
    </main>
  );
}
