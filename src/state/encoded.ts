import { sharedByCopies } from '../contract/copies.js';

/** How state holds a value that a codec has taken apart. User code never sees one. */
export interface Encoded {
  readonly codec: string;
  readonly value: unknown;
}

// Copies of the package may share an engine, and deep equality compares classes.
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
