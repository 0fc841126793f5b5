import type { VNode } from 'preact';
import { isFinished } from '../../contract/statuses.js';
import type { Preview, RunView } from '../wire.js';
import { Controls, GateForm, SignalForm, useActions } from './actions.js';
import { queryOf } from './address.js';
import { Badge, Card, count, Drawing, Entries, Heading, RunLink, Time } from './parts.js';
import { useLive } from './server.js';
import { Timeline } from './timeline.js';
import { ErrorBox, Why } from './why.js';

export function RunPage({ id }: { id: string }): VNode {
  const { data, refusal } = useLive<RunView>(`run${queryOf({ id })}`);
  const run = refusal?.code === 'unknown_run' ? undefined : data;
  const { act, notice } = useActions(id);
  const signalForm = run && !isFinished(run.status) && <SignalForm awaited={run.awaitedSignals} act={act} />;
  return (
    <main class="run">
      <div class="title">
        <a href="?">Runs</a>
        <span class="muted">/</span>
        <Heading text={id} class="id" />
        {run && <Badge tone={run.status} />}
        {run && <Controls run={run} act={act} />}
      </div>
      {run && <Facts run={run} />}
      {notice}
      {refusal && refusal.code !== 'unreachable' && <p class="card empty">{refusal.message}</p>}
      {run && (
        <div class="columns">
          <div>
            <Why run={run} />
            {/* Keyed, so that what was typed or focused for one gate never answers the next. */}
            {run.gate && <GateForm key={run.gate.gateId} gate={run.gate} act={act} />}
            {run.undoErrors.total > 0 && (
              <Card title={`Undos that gave up: ${count(run.undoErrors.total)}`}>
                {run.undoErrors.shown.map((failure, index) => (
                  <ErrorBox key={index} failure={failure} />
                ))}
              </Card>
            )}
            {run.dependencies && (
              <Card title="Dependencies" aside="Arrows point at what a run waits for">
                <Drawing shape={run.dependencies} />
              </Card>
            )}
            {signalForm}
            <State id={id} revision={run.revision} />
            <Timeline events={run.timeline} />
          </div>
          <Card title="Chart" aside={`${run.workflow}, version ${run.version}`}>
            {run.chart ? (
              <Drawing shape={run.chart} focus={run.step ?? run.status} />
            ) : (
              <p class="muted">This workflow is too long to draw here. Use “waitstate graph”.</p>
            )}
          </Card>
        </div>
      )}
    </main>
  );
}

function Facts({ run }: { run: RunView }): VNode {
  const facts = {
    Workflow: <a href={queryOf({ workflow: run.workflow })}>{run.workflow}</a>,
    Step: run.step,
    Started: <Time at={run.createdAt} />,
    Changed: <Time at={run.updatedAt} />,
    Deadline: run.deadlineAt && <Time at={run.deadlineAt} />,
    Parent: run.parentId && <RunLink id={run.parentId} />,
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

function State({ id, revision }: { id: string; revision: string }): VNode {
  const { data, refusal } = useLive<Preview>(`state${queryOf({ id })}`, revision);
  return (
    <Card title="State">
      {data?.children ? <Entries of={data} /> : <p class="muted">{data ? 'Empty.' : refusal?.message}</p>}
    </Card>
  );
}
