import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { RunRow, RunRows } from '../wire.js';
import { type Fields, go, queryOf } from './address.js';
import { useLive } from './live.js';
import { Badge, count, RunLink, Tags, Time } from './parts.js';

/** While the pointer or the focus is in the table, its rows stay where they are, and stay true. */
export function RunTable({ rows: { runs, damaged } }: { rows: RunRows }): VNode {
  const body = useRef<HTMLTableSectionElement>(null);
  const shown = useRef(runs);
  const listed = new Map(runs.map((run) => [run.id, run]));
  const isHeld = body.current?.matches(':hover, :focus-within');
  const strays = isHeld ? shown.current.flatMap(({ id }) => (listed.has(id) ? [] : id)) : [];
  const { data: lookedUp } = useLive<RunRows>(strays.length > 0 ? 'rows' : undefined, {
    body: JSON.stringify({ ids: strays }),
  });
  const latest = (run: RunRow): RunRow =>
    listed.get(run.id) ??
    (lookedUp ? (lookedUp.runs.find(({ id }) => id === run.id) ?? { ...run, tone: 'missing' }) : run);
  shown.current = isHeld ? shown.current.map(latest) : runs;
  const isBehind = runs.length !== shown.current.length || shown.current.some((run, n) => run !== runs[n]);
  return (
    <>
      {damaged.map((id) => (
        <p key={id} class="problem red">
          Run <bdi class="id">{id}</bdi> is damaged: see “waitstate verify” and “waitstate salvage”.
        </p>
      ))}
      {shown.current.length > 0 && (
        <div class="card table">
          {isBehind && <span class="held">Rows stay put until you leave the list</span>}
          <table class="run-rows">
            <Head titles={['Run', 'Workflow', 'Status', 'Step', 'Started', 'Changed']} />
            <tbody ref={body}>
              {shown.current.map((run) => (
                <Row key={run.id} run={run} />
              ))}
            </tbody>
          </table>
        </div>
      )}
    </>
  );
}

export function Head({ titles }: { titles: string[] }): VNode {
  return (
    <thead>
      <tr>
        {titles.map((title) => (
          <th key={title}>{title}</th>
        ))}
      </tr>
    </thead>
  );
}

function Row({
  run: { id, workflow, tone, step, problem, question, tags, createdAt, updatedAt },
}: {
  run: RunRow;
}): VNode {
  return (
    <tr>
      <td>
        <RunLink id={id} /> {tags && <Tags of={tags} />}
      </td>
      <td>{workflow}</td>
      <td>
        <Badge tone={tone} />
      </td>
      <td title={problem ?? question}>
        {step} <bdi class="note muted">{problem ?? question}</bdi>
      </td>
      <td data-label="Started">
        <Time at={createdAt} />
      </td>
      <td data-label="Changed">
        <Time at={updatedAt} />
      </td>
    </tr>
  );
}

/** `after`, in the address, holds the cursors of the pages before this one, joined by dots. */
export const cursorIn = ({ after }: Fields): string | undefined => after?.split('.').at(-1);

export function Pager({
  address,
  next,
  words,
}: {
  address: Fields;
  next: string | undefined;
  words: [back: string, on: string];
}): VNode {
  const trail = address.after?.split('.') ?? [];
  const turnTo = (cursors: string[]): void => go(queryOf({ ...address, after: cursors.join('.') }));
  return (
    <div class="buttons pager">
      <span class="muted">Page {count(trail.length + 1)}</span>
      <button
        type="button"
        aria-disabled={trail.length === 0}
        onClick={() => trail.length > 0 && turnTo(trail.slice(0, -1))}
      >
        {words[0]}
      </button>
      <button type="button" aria-disabled={!next} onClick={() => next && turnTo([...trail, next])}>
        {words[1]}
      </button>
    </div>
  );
}
