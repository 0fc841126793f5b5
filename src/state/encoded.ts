import { recogniseCopies } from '../contract/copies.js';

/** How state holds a value that a codec has taken apart. User code never sees one. */
export class Encoded {
  constructor(
    readonly codec: string,
    readonly value: unknown,
  ) {}
}

recogniseCopies(Encoded, 'Encoded');
