import type { BulkResult } from '../contract/finding.js';
import { quote } from '../contract/text.js';
import { counted } from './text.js';

/** What there is to say of a bulk call besides its matches and changes. Each refusal is a line. */
export function restOfBulk(
  { alsoChanged, skipped, refusals }: BulkResult,
  isDryRun: boolean,
): { sentences: string[]; refusals: string[] } {
  const [also, skip] = isDryRun ? ['It would also change', 'It would skip'] : ['Also changed', 'Skipped'];
  const listed = refusals.map(({ id, code }) => `${quote(id)}: ${code}`);
  const unlisted = Math.max(skipped, refusals.length) - listed.length;
  return {
    sentences: [
      ...(alsoChanged > 0 ? [`${also} ${counted(alsoChanged, 'other run')}.`] : []),
      ...(skipped > 0 ? [`${skip} ${counted(skipped, 'run')}.`] : []),
      ...(refusals.length > skipped ? ['Some dependents could not follow.'] : []),
    ],
    refusals: [...listed, ...(unlisted > 0 ? [`and ${unlisted.toLocaleString('en-US')} more`] : [])],
  };
}
