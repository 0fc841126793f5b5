import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { RUN_STATUSES } from '../../contract/statuses.js';
import { APPLIES_TO } from '../bulk-statuses.js';
import type { BulkAction, Overview, RunRows } from '../wire.js';
import { type Fields, queryOf } from './address.js';
import { BULK_WORDS, BulkDialog, DispatchDialog } from './dialogs.js';
import { Filters, filterIn, GATES, labelOf, Statuses } from './filters.js';
import { useLive } from './live.js';
import { Heading } from './parts.js';
import { cursorIn, Pager, RunTable } from './table.js';

export function RunsPage({ overview, address }: { overview: Overview; address: Fields }): VNode {
  const filter = filterIn(address);
  const path = `runs${queryOf({ ...filter, cursor: cursorIn(address) })}`;
  const { data, refusal } = useLive<RunRows>(path);
  const [question, ask] = useState<BulkAction['type'] | 'dispatch'>();
  const isFiltered = Object.keys(filter).length > 0;
  const chosen = RUN_STATUSES.find((status) => status === filter.status);
  const subject = chosen ? labelOf(chosen) : filter.waitType === GATES && 'needs a person';
  const offered = (Object.keys(APPLIES_TO) as BulkAction['type'][]).filter(
    (type) =>
      isFiltered &&
      data?.runs.length &&
      (!chosen || APPLIES_TO[type](chosen)) &&
      (!filter.waitType || type === 'cancelMany'),
  );
  const close = (): void => ask(undefined);
  return (
    <main class="runs">
      <Statuses overview={overview} filter={filter} />
      <div class="stack">
        <div class="title">
          <Heading text={subject ? `Runs: ${subject}` : 'Runs'} />
          <div class="controls">
            {offered.map((type) => (
              <button
                key={type}
                type="button"
                class={type === 'cancelMany' ? 'danger' : undefined}
                onClick={() => ask(type)}
              >
                {BULK_WORDS[type][0]} all…
              </button>
            ))}
            <button type="button" onClick={() => ask('dispatch')}>
              Start a run…
            </button>
          </div>
        </div>
        <div class="tools">
          <Filters overview={overview} filter={filter} />
          <Pager
            address={{ ...filter, after: address.after }}
            next={data?.cursor}
            words={['Newer', 'Older']}
          />
        </div>
        {data && <RunTable key={path} rows={data} />}
        {data?.runs.length === 0 && data.damaged.length === 0 && (
          <p class="card empty">{isFiltered || address.after ? 'No runs match.' : 'No runs yet.'}</p>
        )}
        {!data && refusal && (
          <p class="card empty">
            {refusal.message} {refusal.code === 'invalid_argument' && <a href="?">Show all runs</a>}
          </p>
        )}
      </div>
      {question === 'dispatch' && <DispatchDialog overview={overview} onClose={close} />}
      {question && question !== 'dispatch' && <BulkDialog type={question} filter={filter} onClose={close} />}
    </main>
  );
}
