import type { VNode } from 'preact';
import type { Explanation } from '../../contract/insight.js';
import { isFinished, RUN_STATUSES } from '../../contract/statuses.js';
import type { Failure, Progress, RunView } from '../wire.js';
import { type Fields, queryOf } from './address.js';
import { Badge, Card, count, RunLink } from './parts.js';
import { CopyButton, Entries, LongText, type Source } from './value.js';

const UNFINISHED = RUN_STATUSES.filter((status) => !isFinished(status)).join();

const TITLES: Partial<Record<Explanation['reason'], string>> = {
  completed: 'Outcome',
  cancelled: 'Outcome',
  failed: 'Why it failed',
  running: 'What it is doing',
};

export function Why({ run }: { run: RunView }): VNode {
  const { id, revision, explanation, progress, error } = run;
  return (
    <Card title={TITLES[explanation.reason] ?? 'Why it is not moving'}>
      {explanation.reason !== 'failed' && <p class="lead">{withShortTimes(explanation.message)}</p>}
      {error && <ErrorBox failure={error} source={{ id, of: 'error', revision }} />}
      {progress && progress.total > 1 && <Meter id={id} progress={progress} />}
      <Causes of={explanation} />
      <Advice run={run} />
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

function Advice({ run: { id, advice } }: { run: RunView }): VNode {
  return (
    <>
      {advice.map(({ text, command, verb, subject }) => (
        <div key={text} class="advice">
          <p>
            {text}{' '}
            {subject !== undefined && subject !== id && (
              <a href={queryOf(verb === 'resume-queue' ? { view: 'queues' } : { run: subject })}>Go there</a>
            )}
          </p>
          {command && (
            <p class="muted">
              <code>{command}</code> <CopyButton name="the command" read={() => command} />
            </p>
          )}
        </div>
      ))}
    </>
  );
}

function Dependencies({ of, only, children }: { of: string; only?: Fields; children: string }): VNode {
  return <a href={queryOf({ dependencyOf: of, ...only })}>{children}</a>;
}

function Causes({ of: { id, causes, omitted } }: { of: Explanation }): VNode | null {
  if (causes.length === 0) return null;
  return (
    <ul class="causes">
      {causes.map((cause) => (
        <Cause key={cause.id} cause={cause} waiter={id} />
      ))}
      {omitted && (
        <li>
          <Dependencies of={id}>{`and ${count(omitted)} more`}</Dependencies>
        </li>
      )}
    </ul>
  );
}

function Cause({ cause, waiter }: { cause: Explanation; waiter: string }): VNode {
  const { id, workflow, status, step, reason, message, similar, skipped } = cause;
  const isRoot = cause.causes.length === 0 && reason !== 'repeated' && reason !== 'completed';
  const alike = `and ${count(similar ?? 0)} like it`;
  return (
    <li>
      {skipped && (
        <p>
          <Dependencies of={waiter}>{`… through ${count(skipped)} more runs`}</Dependencies>
        </p>
      )}
      <div class="cause">
        <Badge tone={reason === 'gate' ? 'gate' : (status ?? (cause.damaged ? 'blocked' : 'missing'))} />
        <RunLink id={id} />
        <span class="muted">{[workflow, step].filter(Boolean).join(' · ')}</span>
        {/* Ids that no run has are in no list. */}
        {similar &&
          (status && !skipped ? (
            <Dependencies of={waiter} only={{ status, workflow }}>
              {alike}
            </Dependencies>
          ) : (
            alike
          ))}
        {isRoot && <strong class="tag">root cause</strong>}
      </div>
      <p>{withShortTimes(message)}</p>
      <Causes of={cause} />
    </li>
  );
}

function Meter({ id, progress }: { id: string; progress: Progress }): VNode {
  const { total, needed, succeeded, failed, settles, mode, of } = progress;
  const share = (part: number): string => `${(100 * Math.min(part, total)) / total}%`;
  const some = (part: number, words: string, status?: string): VNode =>
    of === 'runs' ? (
      <Dependencies of={id} only={{ status }}>{`${count(part)} ${words}`}</Dependencies>
    ) : (
      <span>{`${count(part)} ${words}`}</span>
    );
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
          {some(total, of)}: {some(succeeded, of === 'signals' ? 'received' : 'succeeded', 'completed')},{' '}
          {failed > 0 && <>{some(failed, 'did not', 'failed,cancelled')}, </>}
          {some(total - succeeded - failed, 'to come', UNFINISHED)}
        </span>
      </figcaption>
    </figure>
  );
}

export function ErrorBox({ failure, source }: { failure: Failure; source: Source }): VNode {
  const { code, step, message, stack, causes, cut, details } = failure;
  const text = (start: string, path: string): VNode => (
    <LongText
      start={start}
      isCut={cut.includes(path)}
      source={{ ...source, path: path.split('.') }}
      name={`the ${path.replaceAll('.', '’s ')}`}
    />
  );
  return (
    <div class="failure red">
      <p>
        <code>{code}</code> at step <code>{step}</code>
      </p>
      {text(message, 'message')}
      {causes.map((cause, depth) => (
        <div key={depth}>
          <p>
            Caused by <code>{cause.name}</code>
          </p>
          {text(cause.message, `${'cause.'.repeat(depth + 1)}message`)}
        </div>
      ))}
      <Entries of={details} source={{ ...source, part: 'details' }} />
      {stack && (
        <details class="stack-trace">
          <summary>Stack</summary>
          {text(stack, 'stack')}
        </details>
      )}
    </div>
  );
}
