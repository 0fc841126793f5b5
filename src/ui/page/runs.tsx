import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { TONES } from '../../charts/tones.js';
import { RUN_STATUSES } from '../../contract/statuses.js';
import type { Overview, RunRow, RunRows } from '../wire.js';
import { go, queryOf } from './address.js';
import { Badge, count, Heading, RunLink, Time } from './parts.js';
import { useLive } from './server.js';

interface Props {
  overview: Overview;
  filter: { status: string | undefined; workflow: string | undefined };
  /** The cursors of the pages before this one, joined by dots. */
  after: string | undefined;
}

export function RunsPage({ overview, filter, after }: Props): VNode {
  const trail = after?.split('.') ?? [];
  const path = `runs${queryOf({ ...filter, cursor: trail.at(-1) })}`;
  const { data, refusal } = useLive<RunRows>(path);
  const counts = filter.workflow
    ? overview.workflows.find(({ name }) => name === filter.workflow)?.runs
    : overview.runs;
  const total = RUN_STATUSES.reduce((sum, status) => sum + (counts?.[status] ?? 0), 0);
  const chosen = RUN_STATUSES.find((status) => status === filter.status);
  const turnTo = (cursors: string[]): void => go(queryOf({ ...filter, after: cursors.join('.') }));

  return (
    <main class="runs">
      <nav aria-label="Status">
        <a href={queryOf({ workflow: filter.workflow })} aria-current={!filter.status}>
          <i aria-hidden="true">≡</i> all runs <b>{count(total)}</b>
        </a>
        {RUN_STATUSES.map((status) => (
          <a
            key={status}
            class={counts?.[status] ? TONES[status].hue : 'none'}
            href={queryOf({ ...filter, status })}
            aria-current={status === chosen}
          >
            <i aria-hidden="true">{TONES[status].symbol}</i> {TONES[status].label}{' '}
            <b>{count(counts?.[status] ?? 0)}</b>
          </a>
        ))}
      </nav>
      <div>
        <div class="title">
          <Heading text={chosen ? `Runs: ${TONES[chosen].label}` : 'Runs'} />
          <select
            aria-label="Workflow"
            value={filter.workflow ?? ''}
            onChange={({ currentTarget }) => go(queryOf({ ...filter, workflow: currentTarget.value }))}
          >
            <option value="">All workflows</option>
            {overview.workflows.map(({ name }) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
          <span class="muted">Page {count(trail.length + 1)}</span>
          <button type="button" aria-disabled={!after} onClick={() => after && turnTo(trail.slice(0, -1))}>
            Newer
          </button>
          <button
            type="button"
            aria-disabled={!data?.cursor}
            onClick={() => data?.cursor && turnTo([...trail, data.cursor])}
          >
            Older
          </button>
        </div>
        {data && <Table key={path} runs={data.runs} />}
        {data?.runs.length === 0 && (
          <p class="card empty">{total > 0 || filter.workflow ? 'No runs match.' : 'No runs yet.'}</p>
        )}
        {!data && refusal && <p class="card empty">{refusal.message}</p>}
      </div>
    </main>
  );
}

/** While the pointer or the focus is in the table, its rows stay where they are. */
function Table({ runs }: { runs: RunRow[] }): VNode | null {
  const body = useRef<HTMLTableSectionElement>(null);
  const shown = useRef(runs);
  const fresh = new Map(runs.map((run) => [run.id, run]));
  const isHeld = body.current?.matches(':hover, :focus-within');
  shown.current = isHeld ? shown.current.map((run) => fresh.get(run.id) ?? run) : runs;
  const isBehind = runs.length !== shown.current.length || shown.current.some((run, n) => run !== runs[n]);
  if (shown.current.length === 0) return null;
  return (
    <div class="card table">
      <table>
        <thead>
          <tr>
            <th>Run</th>
            <th>Workflow</th>
            <th>Status</th>
            <th>Step {isBehind && <span class="held">Rows stay put until you leave the list</span>}</th>
            <th>Started</th>
            <th>Changed</th>
          </tr>
        </thead>
        <tbody ref={body}>
          {shown.current.map(({ id, workflow, status, step, problem, createdAt, updatedAt }) => (
            <tr key={id}>
              <td>
                <RunLink id={id} />
              </td>
              <td title={workflow}>{workflow}</td>
              <td>
                <Badge tone={status} />
              </td>
              <td title={problem ?? step}>
                {step} <span class="muted">{problem}</span>
              </td>
              <td>
                <Time at={createdAt} />
              </td>
              <td>
                <Time at={updatedAt} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
