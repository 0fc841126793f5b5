import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Overview, RunRows } from '../wire.js';
import { go, queryOf } from './address.js';
import { DispatchDialog } from './dialogs.js';
import { useLive } from './live.js';
import { Heading } from './parts.js';
import { PendingFor } from './pending.js';
import { RunTable } from './table.js';

/** What was typed may be a part of an id, or have come with spaces. */
export function NotFound({ id, overview }: { id: string; overview: Overview }): VNode {
  const trimmed = id.trim();
  useEffect(() => {
    if (trimmed !== id) go(queryOf({ run: trimmed }), 'replaceState');
  }, [id]);
  const similar = queryOf({ idContains: id });
  const { data } = useLive<RunRows>(`runs${similar}`);
  const [isStarting, setStarting] = useState(false);
  const verdict = data?.runs.length
    ? 'These have it in theirs.'
    : 'None has it as a part, either. It may have been pruned, or not started yet.';
  return (
    <main class="stack">
      <div class="title">
        <Heading text={id} class="id" />
        <div class="controls">
          <button type="button" onClick={() => setStarting(true)}>
            Start a run with this id…
          </button>
        </div>
      </div>
      <p>
        No run has the id "<bdi>{id}</bdi>". {data ? verdict : 'Looking for it in other ids…'}{' '}
        {data?.cursor && <a href={similar}>See all</a>}
      </p>
      <PendingFor query={{ id }} />
      {data && <RunTable rows={data} />}
      {isStarting && <DispatchDialog overview={overview} id={id} onClose={() => setStarting(false)} />}
    </main>
  );
}
