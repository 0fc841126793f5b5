import { WaitstateError } from '../contract/errors.js';
import { corrupt, decodeRow } from './codec.js';
import type { Database } from './database.js';

export const FORMAT_KEY = 'format';
export const FORMAT_ROW = { product: 'waitstate', version: 3 } as const;

/** A store has its format row from the moment that its data file appears. */
export function checkFormat(database: Database): void {
  const { product, version = 0 } = formatOf(database) ?? {};
  if (product !== FORMAT_ROW.product || !Number.isInteger(version) || version < 1)
    throw corrupt('it has no format row, so it may be the database of another program');
  if (version > FORMAT_ROW.version) {
    throw new WaitstateError(
      'store_too_new',
      `The store has format ${version}, and this release reads up to ${FORMAT_ROW.version}. Upgrade waitstate.`,
    );
  }
}

interface Format {
  readonly product?: string;
  readonly version?: number;
  /** How far an upgrade has come, while it is unfinished. */
  readonly upgrade?: unknown;
}

export function formatOf(database: Pick<Database, 'get'>): Format | undefined {
  const row = database.get(FORMAT_KEY);
  return row && (decodeRow(FORMAT_KEY, row) as Format);
}

export function needsUpgrade(database: Pick<Database, 'get'>): boolean {
  const { version = FORMAT_ROW.version, upgrade } = formatOf(database) ?? {};
  return version < FORMAT_ROW.version || upgrade !== undefined;
}

export function storeTooOld(): WaitstateError {
  const problem = 'The store was written by an earlier release, and has yet to be upgraded.';
  const advice = 'Open it with openEngine(), or stop its engine and run `waitstate upgrade`.';
  return new WaitstateError('store_too_old', `${problem} ${advice}`);
}
