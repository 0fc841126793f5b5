import { quote } from '../contract/text.js';

const MAX_WARNINGS = 1000;
const RUN_ID = /^(?:run|part|mail|receipt)\/([^\0]+)/u;
const RUN_DATA = /^(?:run|part|mail|inherited)\//u;
const SCHEDULE_ENTRY = /^(?:schedule|ticked|owed|promised)\//u;
const RUN_ENTRY =
  /^(?:status|timer|waiter|namer|suspect|parked|receipt|open|heirs|child|dependent|tag|gate|times|match)\//u;

const reported = new Set<string>();

/** The run that a row belongs to, if its key names one. */
export function ownerOf(key: string): string | undefined {
  return RUN_ID.exec(key)?.[1];
}

/** Calls that need such a row are refused if it is bad. No other run suffers. */
export function isRunData(key: string): boolean {
  return RUN_DATA.test(key);
}

/** Such a row only lists or counts runs, so its readers go on if it is bad. */
export function isRunEntry(key: string): boolean {
  return RUN_ENTRY.test(key) || SCHEDULE_ENTRY.test(key);
}

/** Once for each row, since no call will fail to tell of it. */
export function warnOfBadEntry(key: string): void {
  if (reported.size >= MAX_WARNINGS || reported.size === reported.add(key).size) return;
  const problem = `Row ${quote(key)} is damaged, so the run that it stands for may be overlooked.`;
  const advice = 'Restore the store from a backup, or rebuild it with `waitstate salvage`.';
  process.emitWarning(`${problem} ${advice}`, 'WaitstateWarning', 'WAITSTATE_DAMAGED');
}
