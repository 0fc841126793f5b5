import { sharedByCopies } from '../contract/copies.js';

/** How state holds a value that a codec has taken apart. User code never sees one. */
export interface Encoded {
  readonly codec: string;
  readonly value: unknown;
}

// Copies may share msgpackr, which decodes to the last one's class, and deep equality compares classes.
export const Encoded: new (codec: string, value: unknown) => Encoded = sharedByCopies(
  'Encoded',
  () =>
    class Encoded {
      constructor(
        readonly codec: string,
        readonly value: unknown,
      ) {}
    },
);
