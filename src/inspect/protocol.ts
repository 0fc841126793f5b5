import type { AnyActor, AnyMachineSnapshot, InspectionEvent } from 'xstate';
import { needAt, positionOf } from '../../machines/position.js';
import type { Internals } from '../engine/internals.js';
import { publicState } from '../state/state.js';
import { actorEvent, messageEvent, type StatelyEvent, snapshotEvent } from './events.js';

const MAX_LISTED_DEPENDENCIES = 20;
const MAX_STATE_BYTES = 16 * 1024;
// A state this large, private keys included, is not even serialised.
const MAX_READ_STATE_BYTES = 1024 * 1024;
const TOO_LARGE = '(too large to show)';

/** Gives an observer that turns what the engine reports into the Stately inspector's events. */
export function toStately(
  engine: Internals,
  includeState: boolean,
  send: (event: StatelyEvent) => void,
): (event: InspectionEvent) => void {
  const supervisor = engine.supervisor.actor;
  const rootId = supervisor.sessionId;
  let supervisorValue: unknown;

  return (event) => {
    const actor = event.actorRef as AnyActor;
    if (event.type === '@xstate.actor') {
      const { status, value, context } = actor.getSnapshot();
      const name = actor === supervisor ? actor.id : `${engine.runs.peek(actor.id)?.workflow} ${actor.id}`;
      send(actorEvent(rootId, actor, name, { status, value, context }));
    } else if (event.type === '@xstate.event') {
      // The engine's prompt for each delivery, which would only double the arrows.
      if (event.event.type !== 'deliver') send(messageEvent(rootId, actor, event.event, event.sourceRef));
    } else if (event.type === '@xstate.snapshot') {
      const snapshot = event.snapshot as AnyMachineSnapshot;
      const { status, value, output } = snapshot;
      if (actor !== supervisor) {
        const context = contextOf(engine, actor.id, snapshot, includeState);
        send(snapshotEvent(rootId, actor, { status, value, output, context }, event.event));
      } else if (value !== supervisorValue) {
        supervisorValue = value;
        // Without its event, which may name a run that is filtered out.
        send(snapshotEvent(rootId, actor, { status, value, context: {} }));
      }
    }
  };
}

function contextOf(
  engine: Internals,
  id: string,
  snapshot: AnyMachineSnapshot,
  includeState: boolean,
): object {
  const position = positionOf(snapshot as Parameters<typeof positionOf>[0]);
  const need = needAt(position);
  const context: Record<string, unknown> = { ...position.context };
  // A wide wait's list would be read and sent again at each completion.
  if ((position.context.tally?.total ?? 0) <= MAX_LISTED_DEPENDENCIES) {
    const waiter = need === 'awaitDependencies' ? engine.runs.peek(id) : undefined;
    if (waiter) context.waitingFor = engine.store.waits.declaredOf(waiter)?.ids;
    if (need === 'awaitSignals') context.waitingFor = engine.runs.peek(id)?.awaited?.names;
  }
  const record = need === 'awaitCalls' ? engine.runs.peek(id) : undefined;
  if (record)
    context.waitingFor = engine.store.calls
      .waitsOf(record)
      .slice(0, MAX_LISTED_DEPENDENCIES)
      .map(({ name }) => name);
  if (includeState) context.state = stateOf(engine, id);
  return context;
}

function stateOf({ runs, store }: Internals, id: string): unknown {
  const { values, sizeBytes } = runs.get(id)?.state ?? store.states.of(runs.require(id));
  if (sizeBytes > MAX_READ_STATE_BYTES) return TOO_LARGE;
  const json = JSON.stringify(publicState(values), readable);
  return Buffer.byteLength(json) > MAX_STATE_BYTES ? TOO_LARGE : JSON.parse(json);
}

function readable(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return `${value}n`;
  if (value instanceof Uint8Array) return `(${value.length} bytes)`;
  return value instanceof Map || value instanceof Set ? [...value] : value;
}
