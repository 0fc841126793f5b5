import type { VNode } from 'preact';
import { useEffect, useId, useRef, useState } from 'preact/hooks';
import { isFinished } from '../../contract/statuses.js';
import type { Action, OpenGate, RunView } from '../wire.js';
import { Card, Entries } from './parts.js';
import { send } from './server.js';

/** Resolves with whether the action was accepted. */
type Act = (action: Action) => Promise<boolean>;

const WORDS: Record<Action['type'], [button: string, done: string]> = {
  cancel: ['Cancel run', 'Cancelled.'],
  pause: ['Pause', 'Paused.'],
  resume: ['Resume', 'Resumed.'],
  retry: ['Retry', 'Retried.'],
  signal: ['Send signal', 'Signal sent.'],
  approve: ['Approve', 'Approved.'],
  reject: ['Reject', 'Rejected.'],
  submitInput: ['Submit input', 'Input submitted.'],
};
const SAVED = 'Saved. It takes effect when an engine opens the store.';

export function useActions(id: string): { act: Act; notice: VNode } {
  const [said, say] = useState<{ hue: string; text: string }>();
  // Buttons are not disabled meanwhile, because that would drop the focus.
  const isBusy = useRef(false);
  const act: Act = async (action) => {
    if (isBusy.current) return false;
    isBusy.current = true;
    say({ hue: 'grey', text: 'Sending…' });
    const { data, refusal } = await send(id, action);
    isBusy.current = false;
    if (refusal) say({ hue: 'red', text: refusal.message });
    else say(data.hasEngine ? { hue: 'green', text: WORDS[action.type][1] } : { hue: 'amber', text: SAVED });
    return !refusal;
  };
  const notice = (
    <div role="status">
      {said && (
        <p class={`notice ${said.hue}`}>
          <span>{said.text}</span>
          <button type="button" aria-label="Dismiss" onClick={() => say(undefined)}>
            ✕
          </button>
        </p>
      )}
    </div>
  );
  return { act, notice };
}

export function Controls({ run, act }: { run: RunView; act: Act }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const question = useId();
  const canSteer = !isFinished(run.status) && run.status !== 'compensating';
  const canRetry = run.status === 'failed' && !run.wasCompensated;
  // A retry of this run alone would fail again at once.
  const hasFailedCause = run.explanation.causes.some(({ status }) => status === 'failed');
  const toggle = run.status === 'paused' ? 'resume' : 'pause';
  const cancel = (): void => {
    dialog.current?.close();
    void act({ type: 'cancel' });
  };
  return (
    <div class="controls">
      {canRetry && hasFailedCause && (
        <button type="button" class="primary" onClick={() => act({ type: 'retry', dependencies: true })}>
          Retry with dependencies
        </button>
      )}
      {canRetry && (
        <button
          type="button"
          class={hasFailedCause ? undefined : 'primary'}
          onClick={() => act({ type: 'retry' })}
        >
          {WORDS.retry[0]}
        </button>
      )}
      {canSteer && (
        <button type="button" onClick={() => act({ type: toggle })}>
          {WORDS[toggle][0]}
        </button>
      )}
      {canSteer && (
        <button type="button" class="danger" onClick={() => dialog.current?.showModal()}>
          Cancel…
        </button>
      )}
      <dialog ref={dialog} aria-labelledby={question}>
        <h2 id={question}>Cancel this run?</h2>
        <p>Its running handler is aborted and its compensations run. A cancelled run cannot be retried.</p>
        <div class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            Keep it
          </button>
          <button type="button" class="danger" onClick={cancel}>
            {WORDS.cancel[0]}
          </button>
        </div>
      </dialog>
    </div>
  );
}

/** A field for JSON. `read` gives undefined, and shows why, if the text is not JSON. */
function useData(): { field: VNode; read(): { data?: unknown } | undefined } {
  const area = useRef<HTMLTextAreaElement>(null);
  const [problem, setProblem] = useState<string>();
  const read = (): { data?: unknown } | undefined => {
    const text = area.current?.value.trim();
    try {
      setProblem(undefined);
      return text ? { data: JSON.parse(text) } : {};
    } catch (error) {
      setProblem(`This is not JSON: ${(error as Error).message}`);
      area.current?.focus();
      return undefined;
    }
  };
  const field = (
    <>
      <label>
        Data as JSON, if any
        <textarea ref={area} rows={2} spellcheck={false} aria-invalid={problem !== undefined} />
      </label>
      {problem && (
        <p role="alert" class="problem red">
          {problem}
        </p>
      )}
    </>
  );
  return { field, read };
}

export function GateForm({ gate, act }: { gate: OpenGate; act: Act }): VNode {
  const { field, read } = useData();
  const answer = (type: (typeof gate.answers)[number], click: MouseEvent): void => {
    // The second half of a double click may land on the next gate's button.
    if (click.detail > 1) return;
    const given = read();
    if (given) void act({ type, gateId: gate.gateId, ...given });
  };
  return (
    <Card title={`Waiting for your ${gate.kind}`} aside={gate.name} class="asking amber">
      {gate.prompt &&
        (gate.prompt.children ? <Entries of={gate.prompt} /> : <p class="prompt">{gate.prompt.text}</p>)}
      {field}
      <div class="buttons">
        {gate.answers.map((type) => (
          <button
            key={type}
            type="button"
            class={type === 'reject' ? 'danger' : 'primary'}
            onClick={(click) => answer(type, click)}
          >
            {WORDS[type][0]}
          </button>
        ))}
        {gate.kind === 'approval' && (
          <span class="muted">
            Rejecting fails the run{gate.isInScript && ', unless its script catches that'}.
          </span>
        )}
      </div>
    </Card>
  );
}

export function SignalForm({ awaited, act }: { awaited: string[]; act: Act }): VNode {
  const { field, read } = useData();
  const card = useRef<HTMLDetailsElement>(null);
  const name = useRef<HTMLInputElement>(null);
  const names = useId();
  const [first] = awaited;
  useEffect(() => {
    if (first === undefined || !card.current || !name.current) return;
    card.current.open = true;
    // A default gives way to a name that was typed, and is left alone once there is data for it.
    if (!card.current.querySelector('textarea')?.value) name.current.defaultValue = first;
  }, [first]);
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    const given = read();
    if (given && (await act({ type: 'signal', name: name.current?.value ?? '', ...given })))
      name.current?.form?.reset();
  };
  return (
    <details ref={card} class={first === undefined ? 'card foldable' : 'card foldable asking amber'}>
      <summary>Send a signal</summary>
      <form onSubmit={submit}>
        <label>
          Signal name
          <input ref={name} list={names} required autocomplete="off" />
        </label>
        <datalist id={names}>
          {awaited.map((signal) => (
            <option key={signal} value={signal} />
          ))}
        </datalist>
        {field}
        <button type="submit" class="primary">
          {WORDS.signal[0]}
        </button>
      </form>
    </details>
  );
}
