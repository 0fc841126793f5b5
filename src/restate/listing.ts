import type { RunPage, RunSummary } from '../contract/api.js';
import type { WaitType } from '../contract/finding.js';
import { isFinished } from '../contract/statuses.js';
import { VERBATIM } from '../state/codecs.js';
import type { RunRecord } from '../store/run-record.js';
import type { RunQuery } from '../views/finding/page.js';
import { summaryOf } from '../views/status.js';
import { decode, encode, runsService } from './protocol.js';

/** The state key that Restate's SQL finds runs by. */
export const LISTING_KEY = 'listing';

// Hex, so that no name can change the meaning of the SQL that it goes into.
const hex = (text: string): string => Buffer.from(text).toString('hex');

/** A nonce sorts by when it was made, so these sort from oldest to newest. */
export function listingOf(record: RunRecord, waitType: WaitType | undefined): string {
  const summary = Buffer.from(encode(summaryOf(record, VERBATIM, waitType))).toString('base64');
  return [record.nonce, record.status, hex(record.workflow), summary].join(' ');
}

export function parseCursor(text: string): string | undefined {
  return /^[\da-f-]{36}$/.test(text) ? text : undefined;
}

export function listingSql(name: string, { filter, limit, before }: RunQuery<string>): string {
  const { status: statuses, workflow } = filter;
  const field = (position: number): string => `split_part(value_utf8, ' ', ${position})`;
  const conditions = [`service_name = '${runsService(name)}'`, `key = '${LISTING_KEY}'`];
  if (statuses)
    conditions.push(`${field(2)} IN (${['', ...statuses].map((status) => `'${status}'`).join(', ')})`);
  if (workflow !== undefined) conditions.push(`${field(3)} = '${hex(workflow)}'`);
  if (before !== undefined) conditions.push(`value_utf8 < '${before}'`);
  return `SELECT value_utf8 FROM state WHERE ${conditions.join(' AND ')} ORDER BY value_utf8 DESC LIMIT ${limit + 1}`;
}

export function pageOf(rows: readonly { value_utf8: string }[], limit: number): RunPage {
  const page = rows.slice(0, limit).map((row) => row.value_utf8.split(' '));
  const runs = page.map((fields) => decode<RunSummary>(Buffer.from(fields[3] as string, 'base64')));
  // The listings that formats 1 and 2 stored lack it.
  for (const run of runs) if (isFinished(run.status)) run.finishedAt ??= new Date(run.updatedAt);
  return { runs, cursor: rows.length > limit ? page.at(-1)?.[0] : undefined };
}
