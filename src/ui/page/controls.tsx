import type { VNode } from 'preact';
import { isFinished } from '../../contract/statuses.js';
import type { RunView, Start } from '../wire.js';
import { CancelBelowDialog, CancelDialog, CompensateDialog, ForkDialog, RerunDialog } from './dialogs.js';
import { ActionButton } from './sending.js';

const DIALOGS = {
  cancel: CancelDialog,
  cancelBelow: CancelBelowDialog,
  compensate: CompensateDialog,
  rerun: RerunDialog,
  fork: ForkDialog,
};

export interface Question {
  readonly kind: keyof typeof DIALOGS;
  readonly from?: Start['from'];
}

export type Ask = (question: Question | undefined) => void;

export function RunDialog({
  run,
  question: { kind, from },
  ask,
}: {
  run: RunView;
  question: Question;
  ask: Ask;
}): VNode {
  const Dialog = DIALOGS[kind];
  return <Dialog run={run} from={from} onClose={() => ask(undefined)} />;
}

export function Controls({ run, ask }: { run: RunView; ask: Ask }): VNode {
  const { id, status, advice, isPaused } = run;
  const isOver = isFinished(status);
  const canSteer = !isOver && status !== 'compensating';
  // The advice knows when a retry cannot work.
  const canRetry = advice.some(({ verb }) => verb === 'retry');
  // A retry of this run alone would fail again at once.
  const hasFailedCause = run.explanation.causes.some((cause) => cause.status === 'failed');
  const asking = (kind: Question['kind'], text: string, look?: string): VNode => (
    <button type="button" class={look} onClick={() => ask({ kind })}>
      {text}
    </button>
  );
  return (
    <div class="controls">
      {canRetry && (
        <ActionButton class="primary" action={{ type: 'retry', id, dependencies: hasFailedCause }}>
          {hasFailedCause ? 'Retry with dependencies' : 'Retry'}
        </ActionButton>
      )}
      {canRetry && run.hasDependents && (
        <ActionButton action={{ type: 'retry', id, dependencies: hasFailedCause, dependents: true }}>
          Retry with dependents
        </ActionButton>
      )}
      {canSteer && (
        <ActionButton action={{ type: isPaused ? 'resume' : 'pause', id }}>
          {isPaused ? 'Resume' : 'Pause'}
        </ActionButton>
      )}
      {isOver && asking('rerun', 'Rerun…')}
      {status === 'failed' && run.hasUndos && asking('compensate', 'Undo steps…', 'danger')}
      {canSteer && asking('cancel', 'Cancel…', 'danger')}
      {isOver && run.childCount > 0 && asking('cancelBelow', 'Cancel children…', 'danger')}
    </div>
  );
}
