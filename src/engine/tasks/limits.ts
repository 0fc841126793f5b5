export interface RateLimit {
  readonly limit: number;
  readonly perMs: number;
}

export interface Limit {
  readonly concurrency: number;
  readonly rateLimit: RateLimit | undefined;
}

export interface QueueSettings {
  readonly whole: Limit;
  readonly perKey: Limit;
}

const NO_LIMIT: Limit = { concurrency: Infinity, rateLimit: undefined };

export const UNLIMITED: QueueSettings = { whole: NO_LIMIT, perKey: NO_LIMIT };
