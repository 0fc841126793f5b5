// Stand-ins for a search service and a shop. They find nothing real, and spend nothing.
import { setTimeout } from 'node:timers/promises';

/** Patents take an hour, which is what the quorum is for. */
export async function search(query: string, signal: AbortSignal): Promise<string> {
  await setTimeout(query.startsWith('Patents') ? 3_600_000 : 100, undefined, { signal });
  return `Three made-up articles match "${query}".`;
}

/** A real shop takes the key, so that a purchase which a crash interrupts is charged once. */
export async function buy(title: string, idempotencyKey: string): Promise<string> {
  console.log(`Bought ${JSON.stringify(title)} with key ${idempotencyKey}`);
  return `The made-up study "${title}" says that sales are growing.`;
}
