import { WaitstateError } from '../contract/errors.js';
import { corrupt, decodeRow } from './codec.js';
import type { Database } from './database.js';

export const FORMAT_KEY = 'format';
export const FORMAT_ROW = { product: 'waitstate', version: 3 } as const;

/** A store has its format row from the moment that its data file appears. */
export function checkFormat(database: Database): void {
  const row = database.get(FORMAT_KEY);
  const { product, version = 0 }: { product?: string; version?: number } =
    (row && decodeRow(FORMAT_KEY, row)) ?? {};
  if (product !== FORMAT_ROW.product || !Number.isInteger(version) || version < 1)
    throw corrupt('it has no format row, so it may be the database of another program');
  if (version > FORMAT_ROW.version) {
    throw new WaitstateError(
      'store_too_new',
      `The store has format ${version}, and this release reads up to ${FORMAT_ROW.version}. Upgrade waitstate.`,
    );
  }
}
