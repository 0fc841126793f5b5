import type { VNode } from 'preact';
import type { Explanation } from '../../contract/insight.js';
import type { Failure, Progress, RunView } from '../wire.js';
import { Badge, Card, count, Entries, RunLink } from './parts.js';

const TITLES: Partial<Record<Explanation['reason'], string>> = {
  completed: 'Outcome',
  cancelled: 'Outcome',
  failed: 'Why it failed',
  running: 'What it is doing',
};

export function Why({ run: { explanation, progress, error } }: { run: RunView }): VNode {
  return (
    <Card title={TITLES[explanation.reason] ?? 'Why it is not moving'}>
      {explanation.reason !== 'failed' && <p class="lead">{withShortTimes(explanation.message)}</p>}
      {error && <ErrorBox failure={error} />}
      {progress && progress.total > 1 && <Meter progress={progress} />}
      <Causes of={explanation} />
    </Card>
  );
}

/** Of "at <time> (in 2 hours)" it shows the second part, with the first as a tooltip. */
function withShortTimes(message: string): (VNode | string)[] {
  return message.split(/(at \d{4}-[\d\-T:.]+Z \([\w ]+\))/).map((part, index) => {
    const [, time = '', relative] = /^at (\S+) \((.*)\)$/.exec(part) ?? [];
    if (index % 2 === 0) return part;
    return (
      <time key={index} dateTime={time} title={new Date(time).toLocaleString()}>
        {relative}
      </time>
    );
  });
}

function Causes({ of: { causes, omitted } }: { of: Explanation }): VNode | null {
  if (causes.length === 0) return null;
  return (
    <ul class="causes">
      {causes.map((cause) => (
        <Cause key={cause.id} cause={cause} />
      ))}
      {omitted && <li class="muted">and {count(omitted)} more</li>}
    </ul>
  );
}

function Cause({ cause }: { cause: Explanation }): VNode {
  const { id, workflow, status, step, reason, message, similar, skipped } = cause;
  const isRoot = cause.causes.length === 0 && reason !== 'repeated';
  return (
    <li>
      {skipped && <p class="muted">… through {count(skipped)} more runs</p>}
      <div class="cause">
        <Badge tone={status ?? 'missing'} />
        {status ? <RunLink id={id} /> : <span class="id">{id}</span>}
        <span class="muted">
          {[workflow, step, similar && `and ${count(similar)} like it`].filter(Boolean).join(' · ')}
        </span>
        {isRoot && <strong class="tag">root cause</strong>}
      </div>
      <p>{withShortTimes(message)}</p>
      <Causes of={cause} />
    </li>
  );
}

function Meter({
  progress: { total, needed, succeeded, failed, settles, mode, of },
}: {
  progress: Progress;
}): VNode {
  const share = (part: number): string => `${(100 * Math.min(part, total)) / total}%`;
  return (
    <figure class="meter">
      <div aria-hidden="true">
        <span class="green" style={{ width: share(succeeded) }} />
        <span class="red" style={{ width: share(failed) }} />
        {needed < total && <i style={{ left: share(needed) }} />}
      </div>
      <figcaption>
        <b>
          {mode}: {count(settles ? succeeded + failed : succeeded)} of {count(needed)} needed
        </b>
        <span class="muted">
          {count(total)} {of}: {count(succeeded)} {of === 'signals' ? 'received' : 'succeeded'},{' '}
          {failed > 0 && `${count(failed)} did not, `}
          {count(total - succeeded - failed)} to come
        </span>
      </figcaption>
    </figure>
  );
}

export function ErrorBox({ failure: { code, step, message, stack, details } }: { failure: Failure }): VNode {
  return (
    <div class="failure red">
      <p>
        <code>{code}</code> at step <code>{step}</code>
      </p>
      <p>{message}</p>
      <Entries of={details} />
      {stack && (
        <details>
          <summary>Stack</summary>
          <pre>{stack}</pre>
        </details>
      )}
    </div>
  );
}
