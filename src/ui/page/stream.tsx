import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Chunks, RunView } from '../wire.js';
import { queryOf } from './address.js';
import { useCheck } from './fields.js';
import { Card, Problem, RunLink } from './parts.js';
import { request, UNREACHABLE } from './server.js';
import { CopyButton } from './value.js';

const POLL_MS = 400;
const MAX_LENGTH = 500_000;
const MAX_SOURCES = 200;

/** What each handler has written, in the order in which they began. */
type Outputs = Map<string, { id: string; step: string; text: string }>;

export function Stream({ run: { id, hasStream, childCount } }: { run: RunView }): VNode | null {
  const [descendants, below] = useCheck('With the runs below it');
  if (!hasStream && childCount === 0) return null;
  return (
    <Card title="Stream" aside={childCount > 0 && below}>
      {(hasStream || descendants) && <Output key={descendants} id={id} descendants={descendants} />}
    </Card>
  );
}

function Output({ id, descendants }: { id: string; descendants: boolean }): VNode {
  const { outputs, isTrimmed, problem } = useOutputs(id, descendants);
  const frame = useRef<HTMLDivElement>(null);
  const { scrollTop = 0, clientHeight = 0, scrollHeight = 0 } = frame.current ?? {};
  // It follows the end, unless the reader has scrolled away from it.
  const wasAtEnd = scrollTop + clientHeight >= scrollHeight - 8;
  useLayoutEffect(() => {
    if (wasAtEnd) frame.current?.scrollTo(0, frame.current.scrollHeight);
  });
  return (
    <div class="stream" ref={frame}>
      {isTrimmed && <p class="muted">This is the end of it. “waitstate stream” gives all.</p>}
      {outputs.size === 0 && !problem && <p class="muted">Nothing yet.</p>}
      {Array.from(outputs, ([source, output]) => (
        <div key={source} class="text">
          <p class="muted">
            {output.id !== id && <RunLink id={output.id} />} {output.step}{' '}
            <CopyButton name={`what ${output.step} wrote`} read={() => output.text} />
          </p>
          <div class="lines">{output.text}</div>
        </div>
      ))}
      <Problem text={problem} />
    </div>
  );
}

function useOutputs(
  id: string,
  descendants: boolean,
): { outputs: Outputs; isTrimmed: boolean; problem?: string } {
  const [problem, setProblem] = useState<string>();
  const [shown, show] = useState({ outputs: new Map() as Outputs, isTrimmed: false });
  useEffect(() => {
    const { outputs } = shown;
    const leaving = new AbortController();
    let after: string | undefined;
    const read = async (): Promise<void> => {
      const path = `stream${queryOf({ id, after, descendants: descendants ? 'yes' : undefined })}`;
      const { data, refusal } = document.hidden ? {} : await request<Chunks>(path, undefined, leaving.signal);
      if (leaving.signal.aborted) return;
      // An outage has the banner.
      setProblem(refusal === UNREACHABLE ? undefined : refusal?.message);
      for (const { source, text, ...origin } of data?.events ?? []) {
        if (text === undefined) outputs.delete(source);
        else outputs.set(source, { ...origin, text: (outputs.get(source)?.text ?? '') + text });
      }
      const hasTrimmed = trim(outputs);
      if (data?.events.length) show((before) => ({ outputs, isTrimmed: before.isTrimmed || hasTrimmed }));
      after = data?.cursor ?? after;
      setTimeout(read, data?.hasMore ? 0 : POLL_MS);
    };
    void read();
    return () => leaving.abort();
  }, [id, descendants]);
  return { ...shown, problem };
}

/** Drops the oldest text, so that a page that is left open all night does not grow. */
function trim(outputs: Outputs): boolean {
  let excess = [...outputs.values()].reduce((sum, { text }) => sum + text.length, 0) - MAX_LENGTH;
  const isOver = (): boolean => excess > 0 || outputs.size > MAX_SOURCES;
  const wasOver = isOver();
  for (const [source, output] of outputs) {
    if (!isOver()) break;
    const { text } = output;
    if (text.length > excess && outputs.size <= MAX_SOURCES) output.text = text.slice(excess);
    else outputs.delete(source);
    excess -= text.length;
  }
  return wasOver;
}
