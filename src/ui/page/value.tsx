import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Preview } from '../wire.js';
import { type Fields, queryOf } from './address.js';
import { useLive } from './live.js';
import { count, Problem } from './parts.js';
import { request } from './server.js';

/** A browser is slow to lay out more text than this at once. */
const TEXT_STEP = 200_000;

/** Says which of a run's values this is, and which part of it, so that more of it can be asked for. */
export interface Source {
  readonly id: string;
  readonly of: string;
  readonly path?: readonly (string | number)[];
  readonly revision?: string;
  readonly [field: string]: unknown;
}

type Whole = { text: string; length: number };

function urlOf(route: string, { path, revision: _revision, ...fields }: Source, more: Fields = {}): string {
  return route + queryOf({ ...(fields as Fields), path: JSON.stringify(path), ...more });
}

/** A value that is read when it is shown. */
export function Value({ source, offset = 0 }: { source: Source; offset?: number }): VNode {
  const { data, refusal } = useLive<Preview>(urlOf('value', source, { offset: String(offset) }), {
    revision: source.revision ?? '',
  });
  if (!data) return <p class="muted">{refusal?.message ?? 'Reading…'}</p>;
  if (data.children) return <Entries of={data} source={source} offset={offset} />;
  return data.text === 'Object(0)' ? <p class="muted">Empty.</p> : <Leaf of={data} source={source} />;
}

export function Entries({
  of: { children = [], omitted },
  source,
  offset = 0,
}: {
  of: Preview;
  source: Source;
  offset?: number;
}): VNode {
  const [showsMore, setShowsMore] = useState(false);
  return (
    <>
      <ul class="entries">
        {children.map((child, index) => (
          <li key={`${index} ${child.key}`}>
            <Entry entry={child} source={{ ...source, path: [...(source.path ?? []), offset + index] }} />
          </li>
        ))}
      </ul>
      {omitted && showsMore && <Value source={source} offset={offset + children.length} />}
      {omitted && !showsMore && (
        <button type="button" class="quiet" onClick={() => setShowsMore(true)}>
          Show more: {count(omitted)} left
        </button>
      )}
    </>
  );
}

function Entry({ entry, source }: { entry: Preview; source: Source }): VNode {
  const [isOpen, setOpen] = useState(false);
  const key = (
    <b>
      <bdi>{entry.key}</bdi>
    </b>
  );
  if (!entry.children)
    return (
      <>
        {key} <Leaf of={entry} source={source} />
      </>
    );
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        {key} <span class="muted">{entry.text}</span> <Copy source={source} name={entry.key} />
      </summary>
      {isOpen &&
        (entry.children.length > 0 ? <Entries of={entry} source={source} /> : <Value source={source} />)}
    </details>
  );
}

function Leaf({ of: { key, text, block, isCut }, source }: { of: Preview; source: Source }): VNode {
  if (block !== undefined || isCut)
    return <LongText start={block ?? text} isCut={isCut} source={source} name={key || 'the value'} />;
  return (
    <>
      <bdi>{text}</bdi> <Copy source={source} name={key || 'the value'} />
    </>
  );
}

/** Text as it was written, line by line, each in its own direction. */
export function LongText({
  start,
  isCut,
  source,
  name,
}: {
  start: string;
  isCut?: boolean;
  source: Source;
  name: string;
}): VNode {
  const [length, setLength] = useState(0);
  const [whole, setWhole] = useState<Whole>();
  const { data, refusal } = useLive<Whole>(
    length > 0 ? urlOf('text', source, { length: String(length) }) : undefined,
    { revision: `${source.revision} ${start}` },
  );
  // Keeps what has been read on the screen while more is on its way.
  if (data && data !== whole) setWhole(data);
  const left = whole && whole.length - whole.text.length;
  return (
    <div class="text">
      <div class="lines">{whole?.text ?? start}</div>
      {(left ?? isCut) ? (
        <button type="button" class="quiet" onClick={() => setLength(length + TEXT_STEP)}>
          {left ? `Read on: ${count(left)} characters left` : 'Read all'}
        </button>
      ) : undefined}
      <Copy source={source} name={name} />
      <Problem text={refusal?.message} />
    </div>
  );
}

/** All of the value, however much is shown: a string as it is, and anything else as JSON. */
export function Copy({ source, name }: { source: Source; name: string }): VNode {
  const read = async (): Promise<string> => {
    const { data, refusal } = await request<Whole>(urlOf('text', source));
    if (refusal) throw new Error(refusal.message);
    return data.text;
  };
  return <CopyButton name={name} read={read} />;
}

export function CopyButton({ name, read }: { name: string; read(): string | Promise<string> }): VNode {
  const [said, say] = useState<string>();
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(await read());
      say('Copied');
    } catch (error) {
      say(`Not copied: ${(error as Error).message}`);
    }
  };
  return (
    <button
      type="button"
      class="quiet copy"
      aria-label={`Copy ${name}`}
      data-text={said ?? 'Copy'}
      onClick={copy}
      onBlur={() => say(undefined)}
    />
  );
}
