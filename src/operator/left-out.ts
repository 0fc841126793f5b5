import type { RerunResult } from '../contract/rerun.js';
import { quote } from '../contract/text.js';

export function leftOutNotes(refusals: RerunResult['refusals'] = []): string[] {
  return refusals.map(
    ({ id, code }) => `Run ${quote(id)} could not go back (${code}), and keeps its old result.`,
  );
}
