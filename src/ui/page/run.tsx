import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { isFinished } from '../../contract/statuses.js';
import type { Overview, RunView } from '../wire.js';
import { queryOf } from './address.js';
import { Controls, type Question, RunDialog } from './controls.js';
import { Gates, SignalForm } from './forms.js';
import { useLive } from './live.js';
import { NotFound } from './not-found.js';
import { Badge, Card, count, Drawing, Heading, RunLink, Tags, Time } from './parts.js';
import { Pending } from './pending.js';
import { Steps } from './steps.js';
import { Stream } from './stream.js';
import { Timeline } from './timeline.js';
import { Copy, Value } from './value.js';
import { ErrorBox, Why } from './why.js';

export function RunPage({ id, overview }: { id: string; overview: Overview }): VNode {
  const { data: run, refusal } = useLive<RunView>(`run${queryOf({ id })}`);
  const [question, ask] = useState<Question>();
  if (refusal?.code === 'unknown_run' || refusal?.code === 'invalid_id')
    return <NotFound id={id} overview={overview} />;
  const state = { id, of: 'state', revision: run?.revision };
  return (
    <main class="run">
      <div class="title">
        <Heading text={id} class="id" />
        {run && <Badge tone={run.tone} />}
        {run?.isPaused && run.status === 'blocked' && <Badge tone="paused" />}
        {run && <Controls run={run} ask={ask} />}
      </div>
      {run && <Facts run={run} />}
      {run && question && <RunDialog run={run} question={question} ask={ask} />}
      {refusal && refusal.code !== 'unreachable' && <p class="card empty">{refusal.message}</p>}
      {run && (
        // Keyed, as another store may have another run with this id.
        <div class="columns" key={run.createdAt}>
          <div>
            <Why run={run} />
            <Pending commands={run.pending} />
            <Gates run={run} />
            {run.undoErrors.total > 0 && (
              <Card title={`Undos that gave up: ${count(run.undoErrors.total)}`}>
                {run.undoErrors.shown.map((failure, index) => (
                  <ErrorBox
                    key={index}
                    failure={failure}
                    source={{ ...state, of: 'undo', index: String(index) }}
                  />
                ))}
              </Card>
            )}
            {run.dependencies && (
              <Card title="Dependencies" aside="Arrows point at what a run waits for">
                <Drawing shape={run.dependencies} />
              </Card>
            )}
            {!isFinished(run.status) && <SignalForm run={run} />}
            <Stream run={run} />
            <Steps run={run} ask={ask} />
            <Card title="State" aside={<Copy source={state} name="the state" />}>
              <Value source={state} />
            </Card>
            <Timeline events={run.timeline} />
          </div>
          <Card title="Chart" aside={`${run.workflow}, version ${run.version}`}>
            {run.chart ? (
              <Drawing shape={run.chart} focus={run.step ?? run.status} />
            ) : (
              <p class="muted">
                This workflow is too long to draw here. “waitstate graph --format svg” draws up to 1,000
                steps.
              </p>
            )}
          </Card>
        </div>
      )}
    </main>
  );
}

function Facts({ run }: { run: RunView }): VNode {
  const { id } = run;
  const facts = {
    Workflow: <a href={queryOf({ workflow: run.workflow })}>{run.workflow}</a>,
    Step: run.step,
    Started: <Time at={run.createdAt} />,
    [run.finishedAt ? 'Finished' : 'Changed']: <Time at={run.updatedAt} />,
    Deadline: run.deadlineAt && <Time at={run.deadlineAt} />,
    Parent: run.parentId && <RunLink id={run.parentId} />,
    'Forked from': run.forkedFrom && <RunLink id={run.forkedFrom} />,
    Children: run.childCount && <a href={queryOf({ parentId: id })}>{count(run.childCount)}</a>,
    Upstream: run.hasWaited && <a href={queryOf({ dependencyOf: id })}>dependencies</a>,
    Downstream: run.hasDependents && <a href={queryOf({ dependsOn: id })}>dependents</a>,
    Tags: run.tags && <Tags of={run.tags} />,
  };
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
