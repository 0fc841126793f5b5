import type { Context, GenericSend, InvocationHandle } from '@restatedev/restate-sdk';
import { packed } from './journal.js';
import { handlersService, keyOf, type Message, runsService } from './protocol.js';
import type { Setup } from './setup.js';

/** Addresses a handler of a run's virtual object. */
export function toRun<Input>(
  { name }: Setup,
  id: string,
  method: string,
  parameter: Input,
): GenericSend<Input> {
  return { service: runsService(name), key: keyOf(id), method, parameter, inputSerde: packed() };
}

export function deliver(
  context: Context,
  setup: Setup,
  id: string,
  message: Message,
  delayMs?: number,
): void {
  context.genericSend({ ...toRun(setup, id, 'deliver', message), delay: delayMs });
}

export interface Relayed {
  readonly id: string;
  readonly message: Message;
  readonly delayMs: number | undefined;
}

/** A killed invocation takes its delayed messages with it. So one that may stay open for long has another send them. */
export const relay: typeof deliver = (context, setup, id, message, delayMs) => {
  sendToWorker(context, setup, 'relay', { id, message, delayMs } satisfies Relayed);
};

export function sendToWorker(
  context: Context,
  { name }: Setup,
  method: 'run' | 'adopt' | 'probe' | 'relay',
  parameter: unknown,
): InvocationHandle {
  return context.genericSend({ service: handlersService(name), method, parameter, inputSerde: packed() });
}
