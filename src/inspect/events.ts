import type { AnyActor, AnyEventObject } from 'xstate';

// The three events of the Stately inspector's protocol. @statelyai/inspect makes the same, and a test holds these
// to it, but it brings megabytes of transports to every install.

/** The release of @statelyai/inspect whose protocol this is. */
const PROTOCOL_VERSION = '0.7.2';

type Session = { readonly sessionId?: string };

export type StatelyEvent = ReturnType<typeof actorEvent | typeof messageEvent | typeof snapshotEvent>;

export function actorEvent(rootId: string, actor: AnyActor, name: string, snapshot: object) {
  return {
    ...envelope('@xstate.actor', rootId, actor),
    name,
    parentId: actor._parent?.sessionId,
    definition: JSON.stringify(actor.logic.config, functionsByName),
    snapshot,
  };
}

export function messageEvent(rootId: string, target: Session, event: AnyEventObject, source?: Session) {
  return {
    ...envelope('@xstate.event', rootId, target),
    id: Math.random().toString(),
    sourceId: source?.sessionId,
    event,
  };
}

export function snapshotEvent(
  rootId: string,
  actor: Session,
  snapshot: object,
  event: AnyEventObject = { type: '' },
) {
  return { ...envelope('@xstate.snapshot', rootId, actor), snapshot, event };
}

function envelope<const Type>(type: Type, rootId: string, { sessionId }: Session) {
  return { type, rootId, sessionId, id: null, createdAt: Date.now().toString(), _version: PROTOCOL_VERSION };
}

function functionsByName(_key: string, value: unknown): unknown {
  return typeof value === 'function' ? { type: value.name } : value;
}
