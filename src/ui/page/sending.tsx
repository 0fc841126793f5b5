import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Action, Receipt, Refusal } from '../wire.js';
import { refreshAll } from './live.js';
import { Refusals, RunLink } from './parts.js';
import { request, UNREACHABLE } from './server.js';

interface Said {
  readonly hue: string;
  readonly text: string;
  readonly id?: string | undefined;
  readonly refusals?: string[] | undefined;
}

const SAVED = 'Saved, but not yet applied. The next engine to open the store applies it, or refuses it.';
const UNANSWERED = 'The dashboard’s server did not answer. Check the timeline before you try again.';

const inFlight = new Map<string, Promise<Refusal | undefined>>();
let lastSent: Promise<unknown> = Promise.resolve();
let say: (said: Said | undefined) => void = () => {};

// An action that waits behind a slow one is still only here.
addEventListener('beforeunload', (leaving) => inFlight.size > 1 && leaving.preventDefault());

/**
 * Sends actions in the order of their clicks, and none again while it is on its way. Gives the refusal, if any.
 * Buttons are not disabled meanwhile, because that would drop the focus.
 */
export function act(action: Action): Promise<Refusal | undefined> {
  const body = JSON.stringify(action);
  const sent = inFlight.get(body) ?? lastSent.then(() => send(body)).finally(() => inFlight.delete(body));
  inFlight.set(body, sent);
  lastSent = Promise.all([lastSent, sent]);
  return sent;
}

async function send(body: string): Promise<Refusal | undefined> {
  say({ hue: 'grey', text: 'Sending…' });
  const reply = await request<Receipt>('action', body);
  refreshAll();
  const refusal = reply.refusal === UNREACHABLE ? { ...UNREACHABLE, message: UNANSWERED } : reply.refusal;
  const outcome = reply.data?.outcome;
  if (refusal) say({ hue: 'red', text: refusal.message });
  else
    say(
      outcome
        ? { ...outcome, hue: outcome.hasChanged && !outcome.refusals ? 'green' : 'amber' }
        : { hue: 'amber', text: SAVED },
    );
  return refusal;
}

/** The second half of a double click, or a key that is held, may land on what the first has just brought up. */
export function ignoreRepeats(): void {
  const ignore = (event: Event): void => {
    event.preventDefault();
    event.stopPropagation();
  };
  const isControl = ({ target }: Event): boolean => (target as Element).closest('button, input') !== null;
  addEventListener('click', (click) => click.detail > 1 && isControl(click) && ignore(click), true);
  addEventListener(
    'keydown',
    (key) => key.repeat && key.key === 'Enter' && isControl(key) && ignore(key),
    true,
  );
}

/** What came of the last action. It goes when `view` changes. */
export function Notice({ view }: { view: string }): VNode {
  const [said, setSaid] = useState<Said>();
  say = setSaid;
  useEffect(() => setSaid(undefined), [view]);
  return (
    <div role="status">
      {said && (
        <div class={`notice ${said.hue}`}>
          <div>
            {said.text} {said.id && <RunLink id={said.id} />}
            <Refusals lines={said.refusals} />
          </div>
          <button type="button" aria-label="Dismiss" onClick={() => setSaid(undefined)}>
            ✕
          </button>
        </div>
      )}
    </div>
  );
}

export function ActionButton({
  action,
  class: kind,
  children,
}: {
  action: Action;
  class?: string;
  children: string;
}): VNode {
  return (
    <button type="button" class={kind} onClick={() => act(action)}>
      {children}
    </button>
  );
}
