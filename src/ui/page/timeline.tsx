import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { RunView } from '../wire.js';
import { Card, count } from './parts.js';

const AT_FIRST = 15;
const CLOCK = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});
const HUES: Partial<Record<RunView['timeline'][number]['type'], string>> = {
  stepCompleted: 'green',
  completed: 'green',
  attemptFailed: 'red',
  failed: 'red',
  blocked: 'red',
  refused: 'red',
  waiting: 'violet',
  signalled: 'amber',
  answered: 'amber',
};

export function Timeline({ events }: { events: RunView['timeline'] }): VNode {
  const [showsAll, setShowsAll] = useState(false);
  const shown = events.slice(showsAll ? 0 : -AT_FIRST).reverse();
  return (
    <Card title="Timeline" aside="Newest first">
      <ol class="timeline">
        {shown.map(({ type, at, step, call, attempt, signal, error }, index) => (
          <li key={events.length - index} class={HUES[type] ?? 'grey'}>
            <time dateTime={new Date(at).toJSON()} title={new Date(at).toJSON()}>
              {CLOCK.format(at)}
            </time>
            <div>
              <b>{type.replace(/[A-Z]/, (letter) => ` ${letter.toLowerCase()}`)}</b>{' '}
              {[step, call, signal, attempt && `attempt ${attempt}`].filter(Boolean).join(' · ')}
              {error && <p class="muted">{error.message}</p>}
            </div>
          </li>
        ))}
      </ol>
      {events.length > AT_FIRST && (
        <button type="button" onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? 'Show fewer' : `Show all ${count(events.length)}`}
        </button>
      )}
    </Card>
  );
}
