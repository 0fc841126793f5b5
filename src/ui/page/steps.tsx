import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { isFinished } from '../../contract/statuses.js';
import type { Calls, RunView, Start, Steps as StepList, Visit } from '../wire.js';
import { queryOf } from './address.js';
import type { Ask } from './controls.js';
import { useLive } from './live.js';
import { Card, Time } from './parts.js';
import { Value } from './value.js';

interface Props {
  run: RunView;
  ask: Ask;
}

export function Steps({ run, ask }: Props): VNode | null {
  const { id, revision } = run;
  const { data, refusal } = useLive<StepList>(`steps${queryOf({ id })}`, { revision });
  if (data?.steps.length === 0) return null;
  return (
    <Card title="Steps" aside="The last visit to each, oldest first">
      {!data && <p class="muted">{refusal?.message}</p>}
      <ol class="visits">
        {data?.steps.map((step, index) => (
          <Row key={`${index} ${step.name}`} visit={step} from={step.name} run={run} ask={ask}>
            {step.gist && <Value source={{ id, of: 'step', step: step.name, revision }} />}
            {step.isScript && <CallList step={step.name} run={run} ask={ask} />}
          </Row>
        ))}
      </ol>
    </Card>
  );
}

function CallList({ step, run, ask }: Props & { step: string }): VNode {
  const { id, revision } = run;
  const [trail, setTrail] = useState<string[]>([]);
  const cursor = trail.at(-1);
  const { data } = useLive<Calls>(`calls${queryOf({ id, step, cursor })}`, { revision });
  const turning = (text: string, to: (string | undefined)[]): VNode => (
    <button type="button" class="quiet" onClick={() => setTrail(to as string[])}>
      {text}
    </button>
  );
  return (
    <>
      <ol class="visits">
        {data?.calls.map((call, index) => (
          <Row
            key={`${call.occurrence} ${call.name}`}
            visit={{ ...call, name: `${call.name} #${call.occurrence}` }}
            hasFailed={call.hasFailed}
            from={{ step, call: call.name, occurrence: call.occurrence }}
            run={run}
            ask={ask}
          >
            {call.gist && <Value source={{ id, of: 'call', step, cursor, index: String(index), revision }} />}
          </Row>
        ))}
      </ol>
      {cursor && turning('Previous calls', trail.slice(0, -1))}
      {data?.next && turning('Next calls', [...trail, data.next])}
      {data?.last && turning('Latest calls', [...trail, data.last])}
    </>
  );
}

interface RowProps extends Props {
  visit: Visit;
  from: Start['from'];
  hasFailed?: boolean;
  children: ComponentChildren;
}

/** Its children are read only once it is opened. */
function Row({
  visit: { name, gist, attempts, startedAt, durationMs },
  from,
  hasFailed,
  run,
  ask,
  children,
}: RowProps): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <li>
      <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <span>
            <b>{name}</b>
            <span class={hasFailed ? 'gist problem red' : 'gist muted'}>{gist}</span>
            <span class="took muted">
              {attempts > 1 && `${attempts} attempts, `}
              {durationMs === undefined ? 'not ended' : spanOf(durationMs)}
            </span>
          </span>
        </summary>
        {isOpen && (
          <div class="visit">
            {children}
            <div class="buttons">
              {isFinished(run.status) && (
                <button type="button" onClick={() => ask({ kind: 'rerun', from })}>
                  Rerun from here…
                </button>
              )}
              <button type="button" onClick={() => ask({ kind: 'fork', from })}>
                Fork from here…
              </button>
              <span class="muted">
                Began <Time at={startedAt} />
              </span>
            </div>
          </div>
        )}
      </details>
    </li>
  );
}

const SPANS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1_000],
] as const;

function spanOf(ms: number): string {
  const [unit, size] = SPANS.find(([, length]) => ms >= length) ?? ['millisecond', 1];
  return (ms / size).toLocaleString('en', { style: 'unit', unit, maximumFractionDigits: 1 });
}
