import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Action, Forecast } from '../wire.js';
import { useLive } from './live.js';
import { count, Problem, Refusals, RunLink } from './parts.js';
import { act } from './sending.js';

const TYPING_MS = 250;

export interface DialogProps {
  onClose(): void;
}

interface Props extends DialogProps {
  title: string;
  action: Action;
  button: string;
  /** It has no way back, so the focus starts on this other button. */
  wayOut?: string;
  /** Says what the action would change. Unless `isOptional`, it cannot be sent before that is on the screen. */
  describe?(forecast: Forecast): string;
  isOptional?: boolean;
  children?: ComponentChildren;
}

/** It stays open until the action is accepted, so that a refusal loses nothing that was typed. */
export function Confirm({
  title,
  action,
  button,
  wayOut,
  describe,
  isOptional,
  onClose,
  children,
}: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const [state, setState] = useState<{ isSending?: boolean; problem?: string }>({});
  const { data: forecast, refusal } = useForecast(describe && action);
  const isReady = !describe || isOptional || (!refusal && (forecast?.count ?? 0) > 0);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (!isReady || state.isSending) return;
    setState({ isSending: true });
    const refused = await act(forecast?.filter ? ({ ...action, filter: forecast.filter } as Action) : action);
    setState({ problem: refused?.message });
    if (!refused) dialog.current?.close();
  };
  return (
    <dialog ref={dialog} aria-labelledby={heading} onClose={onClose}>
      <form onSubmit={submit}>
        <h2 id={heading}>{title}</h2>
        {children}
        {describe && !refusal && (
          <Consequences text={forecast ? describe(forecast) : 'Counting…'} of={forecast} />
        )}
        <Problem text={state.problem ?? refusal?.message} />
        <div class="buttons">
          <button type="button" autofocus={wayOut !== undefined} onClick={() => dialog.current?.close()}>
            {wayOut ?? 'Close'}
          </button>
          <button type="submit" class={wayOut ? 'danger' : 'primary'} aria-disabled={!isReady}>
            {button}
          </button>
          {state.isSending && <span class="muted">Sending…</span>}
        </div>
      </form>
    </dialog>
  );
}

/** Nothing while the action differs from the one that was asked about. */
function useForecast(action: Action | undefined): ReturnType<typeof useLive<Forecast>> {
  const body = JSON.stringify(action);
  const [asked, setAsked] = useState(body);
  useEffect(() => {
    const timer = setTimeout(() => setAsked(body), TYPING_MS);
    return () => clearTimeout(timer);
  }, [body]);
  const reply = useLive<Forecast>(action && 'forecast', { body: asked, revision: '' });
  return asked === body ? reply : {};
}

function Consequences({ text, of }: { text: string; of: Forecast | undefined }): VNode {
  const { ids = [], count: total = 0, sentences = [], refusals } = of ?? {};
  return (
    <div class="forecast" role="status">
      <b>{text}</b>
      <ul>
        {ids.map((id) => (
          <li key={id}>
            <RunLink id={id} />
          </li>
        ))}
        {ids.length > 0 && total > ids.length && <li class="muted">and {count(total - ids.length)} more</li>}
      </ul>
      {sentences.length > 0 && <b>{sentences.join(' ')}</b>}
      <Refusals lines={refusals} />
    </div>
  );
}
