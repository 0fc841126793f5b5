/** A traced run's first span, and since when it has been parked. */
export type RunTrace = readonly [
  traceId: string,
  spanId: string,
  flags: number,
  state?: string,
  parkedAt?: number,
];
