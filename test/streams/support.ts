import { expect } from 'vitest';
import type { HandlerContext, StreamEvent } from 'waitstate';
import { auditStore } from '../../src/store/audit.js';
import type { Simulation } from '../support/simulation.js';

export async function collect(stream: AsyncIterable<StreamEvent>): Promise<StreamEvent[]> {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
}

export const brief = (events: StreamEvent[]) =>
  events.map((one) => (one.type === 'data' ? one.data : 'RESET'));

export const read = async (stream: AsyncIterable<StreamEvent>) => brief(await collect(stream));

/** Reads in the background. `end` becomes `'done'`, or the code of the error. */
export function follow(stream: AsyncIterable<StreamEvent>) {
  const reader = {
    events: [] as StreamEvent[],
    end: undefined as string | undefined,
    seen: () => brief(reader.events),
  };
  (async () => {
    for await (const event of stream) reader.events.push(event);
    reader.end = 'done';
  })().catch((error) => {
    reader.end = error.code ?? error;
  });
  return reader;
}

/** A handler that the test plays: it emits through `contexts`, and ends by `finish` or `fail`. */
export class Puppet {
  readonly contexts: HandlerContext[] = [];
  finish: () => void;
  fail: (error: Error) => void;

  readonly handler = (_: unknown, context: HandlerContext) =>
    new Promise<void>((resolve, reject) => {
      this.contexts.push(context);
      [this.finish, this.fail] = [resolve, reject];
    });

  emit(...chunks: unknown[]): void {
    for (const chunk of chunks) this.contexts.at(-1).emit(chunk);
  }
}

export const streamKeys = (sim: Simulation) =>
  sim.keys().filter((key) => /^feed\/|\0(stream|emitted|source)/.test(key));

export const expectSound = (sim: Simulation) => expect([...auditStore(sim.disk.open())]).toEqual([]);
