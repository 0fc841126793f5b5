import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { BulkAction, FilterFields, Forecast, Overview, RunView, Start } from '../wire.js';
import { Confirm, type DialogProps } from './confirm.js';
import { useCheck, useText } from './fields.js';
import { counted } from './parts.js';

type RunProps = DialogProps & { run: RunView };
type StartProps = RunProps & { from?: Start['from'] };

const PATCH = 'Patch to merge into its state, as JSON';

function lostWaits(lost: Forecast): string {
  if (lost.count > 0) return `The waits of ${counted(lost, 'other run')} will fail:`;
  return lost.isPartial
    ? 'Too many runs are involved to tell which waits will fail.'
    : 'No other run will fail for want of it.';
}

export function CancelDialog({ run, onClose }: RunProps): VNode {
  const [descendants, below] = useCheck('Also cancel the unfinished runs below it');
  return (
    <Confirm
      title="Cancel this run?"
      action={{ type: 'cancel', id: run.id, descendants }}
      button="Cancel run"
      wayOut="Keep it"
      describe={lostWaits}
      isOptional
      onClose={onClose}
    >
      <p>
        Its running handler is aborted and its compensations run. A cancelled run cannot be retried, only
        rerun.
      </p>
      {run.childCount > 0 && below}
    </Confirm>
  );
}

export function CancelBelowDialog({ run: { id }, onClose }: RunProps): VNode {
  return (
    <Confirm
      title="Cancel the runs below it?"
      action={{ type: 'cancel', id, descendants: true }}
      button="Cancel them"
      wayOut="Keep them"
      describe={lostWaits}
      isOptional
      onClose={onClose}
    >
      <p>Its unfinished children are cancelled, and theirs in turn.</p>
    </Confirm>
  );
}

export function CompensateDialog({ run: { id }, onClose }: RunProps): VNode {
  return (
    <Confirm
      title="Undo its steps?"
      action={{ type: 'compensate', id }}
      button="Undo steps"
      wayOut="Keep them"
      onClose={onClose}
    >
      <p>Its compensations run, latest first. After that it cannot be retried.</p>
    </Confirm>
  );
}

function placeOf(from: Start['from']): string {
  if (from === undefined) return 'the start';
  return typeof from === 'string' ? `step “${from}”` : `call “${from.call}” #${from.occurrence}`;
}

export function RerunDialog({ run: { id, hasDependents }, from, onClose }: StartProps): VNode {
  const [dependents, downstream] = useCheck('Also rerun everything that used its result', hasDependents);
  const [isInput, replacing] = useCheck('Replace the whole state with it');
  const [json, field] = useText(PATCH, { rows: 3 });
  return (
    <Confirm
      title={`Rerun from ${placeOf(from)}?`}
      action={{
        type: 'rerun',
        id,
        from,
        dependents,
        ...(isInput ? { input: json ?? '{}' } : { patch: json }),
      }}
      button="Rerun"
      describe={(runs) => `${counted(runs, 'run')} will go back:`}
      onClose={onClose}
    >
      <p>From there on, its steps run again with new idempotency keys. Nothing is undone.</p>
      {field}
      {from === undefined && replacing}
      {hasDependents && downstream}
    </Confirm>
  );
}

export function ForkDialog({ run: { id }, from, onClose }: StartProps): VNode {
  const [patch, patchField] = useText(PATCH, { rows: 3 });
  const [forkId, idField] = useText('Id of the new run, if you choose it');
  return (
    <Confirm
      title={`Fork from ${placeOf(from)}?`}
      action={{ type: 'fork', id, from, patch, forkId }}
      button="Fork"
      onClose={onClose}
    >
      <p>
        A new run starts there, with the state that this one had. This run and those downstream of it are
        untouched.
      </p>
      {patchField}
      {idField}
    </Confirm>
  );
}

export function DispatchDialog({
  overview: { workflows },
  id: wanted,
  onClose,
}: DialogProps & { overview: Overview; id?: string }): VNode {
  const [workflow, setWorkflow] = useState(workflows[0]?.name ?? '');
  const [input, inputField] = useText('Input, as JSON', { rows: 3 });
  const [id, idField] = useText('Id, if you choose it', { initial: wanted });
  return (
    <Confirm
      title="Start a run"
      action={{ type: 'dispatch', workflow, input, id }}
      button="Start"
      onClose={onClose}
    >
      <label>
        Workflow to start
        <select value={workflow} onChange={({ currentTarget }) => setWorkflow(currentTarget.value)}>
          {workflows.map(({ name }) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      </label>
      {inputField}
      {idField}
    </Confirm>
  );
}

export const BULK_WORDS: Record<BulkAction['type'], [verb: string, runs: string]> = {
  retryMany: ['Retry', 'failed run'],
  rerunMany: ['Rerun', 'finished run'],
  cancelMany: ['Cancel', 'unfinished run'],
};

export function BulkDialog({
  type,
  filter,
  onClose,
}: DialogProps & { type: BulkAction['type']; filter: FilterFields }): VNode {
  const [dependencies, upstream] = useCheck('First retry the failed runs upstream of each');
  const [dependents, downstream] = useCheck('Also take along the runs downstream of each');
  const [descendants, below] = useCheck('Also cancel the unfinished runs below each');
  const [from, step] = useText('Step to go back to', { hint: 'the first' });
  const choices = {
    retryMany: { options: { dependencies, dependents }, fields: [upstream, downstream] },
    rerunMany: { options: { from, dependents }, fields: [step, downstream] },
    cancelMany: { options: { descendants }, fields: [below] },
  };
  const [verb, runs] = BULK_WORDS[type];
  return (
    <Confirm
      title={`${verb} all that match?`}
      action={{ type, filter, options: choices[type].options }}
      button={`${verb} them`}
      wayOut="Leave them"
      describe={(found) =>
        `${counted(found, runs)} ${found.count === 1 ? 'matches' : 'match'}, on all pages.`
      }
      onClose={onClose}
    >
      {choices[type].fields}
    </Confirm>
  );
}

export function BackfillDialog({ name, onClose }: DialogProps & { name: string }): VNode {
  const [from = '', fromField] = useText('From', { initial: '1d' });
  const [to = '', toField] = useText('Until, not included', { initial: 'now' });
  return (
    <Confirm
      title={`Backfill “${name}”`}
      action={{ type: 'backfill', name, from, to }}
      button="Backfill"
      describe={(ticks) => `${counted(ticks, 'tick')} in that range never started.`}
      onClose={onClose}
    >
      <p>Give a day in the schedule’s time zone (2026-12-01), an ISO time, or how long ago (12h).</p>
      {fromField}
      {toField}
    </Confirm>
  );
}
