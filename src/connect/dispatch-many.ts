import { setTimeout } from 'node:timers/promises';
import type { BatchReceipt } from '../engine/commands/dispatch-many.js';

const POLL_MS = 20;

/** Lasts while an engine is still creating the runs of a wide `dispatchMany`. */
export async function untilCreated(
  receipt: object | undefined,
  isUnderWay: (batch: number) => boolean,
): Promise<void> {
  const batch = (receipt as BatchReceipt | undefined)?.batch;
  while (batch !== undefined && isUnderWay(batch)) await setTimeout(POLL_MS);
}
