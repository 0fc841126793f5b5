import { createInspector } from '@statelyai/inspect';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { createActor, createMachine } from 'xstate';
import { actorEvent, messageEvent, snapshotEvent } from '../../src/inspect/events.js';

const { machine } = workflow<{ items: number[] }>('many', { deadline: '1h' })
  .step('first', () => {}, { maxAttempts: 2, compensate: () => {} })
  .forEach('items', (item) => item)
  .delay('1s')
  .waitForSignal('go')
  .waitForApproval()
  .waitForWorkflow({ id: 'other' })
  .repeatUntil('first', () => true);

const parent = createActor(createMachine({}));
const actor = createActor(createMachine({}), { parent });
Object.assign(actor, { logic: machine });
const snapshot = { status: 'active', value: { first: 'running' }, context: { attempt: 1 } } as const;
const event = { type: 'step.succeeded' };

/** As the page gets it, with what differs from call to call reduced to its type. */
function comparable({ createdAt, id, definition, ...rest }) {
  const varying = { createdAt: /^\d+$/.test(createdAt), id: id && typeof id };
  return JSON.parse(
    JSON.stringify({ ...rest, ...varying, definition: definition && JSON.parse(definition) }),
  );
}

test('the events are those that @statelyai/inspect makes', () => {
  const expected = [];
  const library = createInspector(
    { send: (made) => expected.push({ ...made, rootId: 'root' }) },
    { serializationDepthLimit: 100 },
  );
  library.actor(actor, snapshot);
  library.event(actor, event, { source: parent });
  library.event(actor, event);
  library.snapshot(actor, snapshot, { event });
  library.snapshot(actor, snapshot);
  const made = [
    actorEvent('root', actor, machine.id, snapshot),
    messageEvent('root', actor, event, parent),
    messageEvent('root', actor, event),
    snapshotEvent('root', actor, snapshot, event),
    snapshotEvent('root', actor, snapshot),
  ];
  expect(made.map(comparable)).toEqual(expected.map(comparable));
  expect(comparable(made[0])).toMatchObject({
    parentId: parent.sessionId,
    definition: { states: { first: {} } },
  });
});
