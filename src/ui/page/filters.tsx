import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { TONES } from '../../charts/tones.js';
import { RUN_STATUSES } from '../../contract/statuses.js';
import { FILTER_LABELS } from '../filter-labels.js';
import type { FilterFields, Overview, StatusCounts } from '../wire.js';
import { type Fields, go, queryOf } from './address.js';
import { useLive } from './live.js';
import { count } from './parts.js';

type Key = keyof typeof FILTER_LABELS;

export const GATES = 'approval,input,decision';
const KEYS = Object.keys(FILTER_LABELS) as Key[];
/** The other two have controls of their own. */
const TYPED = KEYS.filter((key) => key !== 'status' && key !== 'workflow');
const HINTS: Partial<Record<Key, string>> = {
  tags: 'key=value',
  errorCode: 'step_failed',
  waitType: `signal,workflow,${GATES}`,
};

export function filterIn(address: Fields): FilterFields {
  return Object.fromEntries(KEYS.flatMap((key) => (address[key] ? [[key, address[key]]] : [])));
}

/** Each count is of the runs that its link leads to. */
export function Statuses({ overview, filter }: { overview: Overview; filter: FilterFields }): VNode {
  const isAsking = filter.waitType === GATES;
  const { status: chosen, ...others } = isAsking ? { ...filter, waitType: undefined } : filter;
  const isNarrowed = TYPED.some((key) => (others as Fields)[key]);
  const counted = useLive<StatusCounts>(isNarrowed ? `counts${queryOf(others)}` : undefined).data;
  const isWhole = !isNarrowed && !filter.workflow;
  const asked = useLive<StatusCounts>(
    isWhole ? undefined : `counts${queryOf({ ...others, waitType: GATES })}`,
  ).data;
  const stored = filter.workflow
    ? overview.workflows.find(({ name }) => name === filter.workflow)?.runs
    : overview.runs;
  const { runs = {}, isPartial = false } = isNarrowed ? (counted ?? {}) : { runs: stored };
  const sum = (counts: object = {}): number => Object.values(counts).reduce((total, one) => total + one, 0);
  const asking = isWhole ? overview.asking : { count: sum(asked?.runs), isPartial: asked?.isPartial };
  const link = (
    look: (typeof TONES)['gate'],
    fields: Fields,
    isCurrent: boolean,
    total = 0,
    mayBeMore = isPartial,
  ): VNode => (
    <a
      key={look.label}
      class={total > 0 ? look.hue : 'none'}
      href={queryOf({ ...others, ...fields })}
      aria-current={isCurrent}
    >
      <i aria-hidden="true">{look.symbol}</i> {look.label} <b>{count(total) + (mayBeMore ? '+' : '')}</b>
    </a>
  );
  return (
    <nav class="statuses" aria-label="Status">
      {link({ label: 'all runs', symbol: '≡', hue: 'grey' }, {}, !chosen && !isAsking, sum(runs))}
      {link(
        { ...TONES.gate, label: 'needs a person' },
        { waitType: GATES },
        isAsking,
        asking.count,
        asking.isPartial,
      )}
      {RUN_STATUSES.map((status) =>
        link({ ...TONES[status], label: labelOf(status) }, { status }, status === chosen, runs[status]),
      )}
    </nav>
  );
}

/** One status covers both signals and gates. */
export const labelOf = (status: (typeof RUN_STATUSES)[number]): string =>
  status === 'waiting_for_signal' ? 'awaits signal or answer' : TONES[status].label;

export function Filters({ overview, filter }: { overview: Overview; filter: FilterFields }): VNode {
  const [key, setKey] = useState(TYPED[0] as Key);
  const value = useRef<HTMLInputElement>(null);
  const add = (event: Event): void => {
    event.preventDefault();
    const text = value.current?.value.trim();
    go(queryOf({ ...filter, [key]: key === 'tags' && filter.tags ? `${filter.tags}\n${text}` : text }));
    value.current?.form?.querySelector('input')?.select();
  };
  const isPlain = (name: Key): boolean =>
    name === 'workflow' || (name === 'status' && RUN_STATUSES.some((status) => status === filter.status));
  const chips = KEYS.flatMap((name) =>
    isPlain(name) ? [] : (filter[name]?.split('\n') ?? []).map((text) => [name, text] as const),
  );
  const without = (name: Key, text: string): string =>
    queryOf({
      ...filter,
      [name]: filter[name]
        ?.split('\n')
        .filter((one) => one !== text)
        .join('\n'),
    });
  return (
    <form class="filters" onSubmit={add}>
      <select
        aria-label="Workflow"
        value={filter.workflow ?? ''}
        onChange={({ currentTarget }) => go(queryOf({ ...filter, workflow: currentTarget.value }))}
      >
        <option value="">All workflows</option>
        {[
          ...new Set([
            ...overview.workflows.map(({ name }) => name),
            ...(filter.workflow ? [filter.workflow] : []),
          ]),
        ].map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
      <select
        aria-label="Filter by"
        value={key}
        onChange={({ currentTarget }) => setKey(currentTarget.value as Key)}
      >
        {TYPED.map((name) => (
          <option key={name} value={name}>
            {FILTER_LABELS[name]}
          </option>
        ))}
      </select>
      <input
        ref={value}
        aria-label="Filter value"
        required
        placeholder={/After|Before/.test(key) ? '12h, or 2026-12-01 (UTC)' : HINTS[key]}
      />
      <button type="submit">Add filter</button>
      {chips.map(([name, text]) => (
        <a key={name + text} class="chip" href={without(name, text)} title="Remove this filter">
          {FILTER_LABELS[name]} <bdi class="id">{text}</bdi> <i aria-hidden="true">✕</i>
        </a>
      ))}
    </form>
  );
}
