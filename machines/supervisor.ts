import { type AnyActorRef, type AnyEventObject, sendTo, setup, stopChild } from 'xstate';

/** What became of a run, as far as its waiters care. `retried` takes back a failure or a cancel, and `reopened` a completion. */
export type Outcome = 'completed' | 'failed' | 'cancelled' | 'retried' | 'reopened';

/** The durable side of routing: who subscribes to whom, and what they have yet to be told. */
export interface Subscriptions {
  /** False when no run can have subscribed to this one. */
  isAwaited(id: string): boolean;
  /** Keeps the outcome until each subscriber has been the subject of a `deliver`. */
  post(id: string, outcome: Outcome): void;
}

export type SupervisorEvent =
  | { type: 'run.changed'; id: string; outcome: Outcome }
  /** One for each waiter, sent from outside, so that a long chain never grows the stack. */
  | { type: 'deliver'; waiter: AnyActorRef; outcome: Outcome }
  /** The run leaves memory. Only its parent may stop an actor. */
  | { type: 'release'; run: AnyActorRef };

const MESSAGES = {
  completed: { type: 'dependency.completed' },
  failed: { type: 'dependency.failed' },
  cancelled: { type: 'dependency.failed' },
  retried: { type: 'dependency.retried' },
  reopened: { type: 'dependency.reopened' },
} as const;

/** The parent of every run's actor. It hears how each one ends, and tells the runs that wait for it. */
export function createSupervisorMachine(
  subscriptions: Subscriptions,
  isObserved: () => boolean = () => true,
) {
  const machine = setup({
    types: { events: {} as SupervisorEvent },
    guards: { isAwaited: ({ event }) => event.type === 'run.changed' && subscriptions.isAwaited(event.id) },
    actions: {
      post: ({ event }) => {
        if (event.type === 'run.changed') subscriptions.post(event.id, event.outcome);
      },
    },
  }).createMachine({
    id: 'supervisor',
    // One state, because going in and out of another for each finish costs more than the delivery.
    initial: 'routing',
    states: {
      routing: {
        on: {
          'run.changed': { guard: 'isAwaited', actions: 'post' },
          deliver: {
            actions: sendTo(
              ({ event }) => event.waiter,
              ({ event }) => MESSAGES[event.outcome],
            ),
          },
          release: { actions: stopChild(({ event }) => event.run) },
        },
      },
    },
  });

  const transition: typeof machine.transition = (snapshot, given, scope) => {
    const event = withoutRunInType(given);
    // The guard would say the same, at several times the cost, and most runs have no waiter.
    if (event.type === 'run.changed' && !subscriptions.isAwaited(event.id)) return snapshot;
    if (isObserved() || event.type === 'release') return machine.transition(snapshot, event, scope);
    // No event changes its snapshot, so all that is left of a transition is its action.
    if (event.type === 'run.changed') subscriptions.post(event.id, event.outcome);
    else if (event.type === 'deliver') event.waiter.send(MESSAGES[event.outcome]);
    return snapshot;
  };
  return Object.create(machine, { transition: { value: transition } }) as typeof machine;
}

/** A machine remembers each event type it meets for good, and a done event's type holds the run's id. */
function withoutRunInType(event: AnyEventObject): SupervisorEvent {
  if (!event.type.startsWith('xstate.done.actor.')) return event as SupervisorEvent;
  return { type: 'run.changed', id: event.actorId, outcome: event.output };
}
