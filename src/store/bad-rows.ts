import { quote } from '../contract/text.js';

const MAX_WARNINGS = 1000;
const RUN_ID = /^(?:run|part|mail|receipt)\/([^\0]+)/u;
const RUN_DATA = /^(?:run|part|mail|inherited|value)\//u;
const SCHEDULE_ENTRY = /^(?:schedule|ticked|owed|promised)\//u;
const RUN_ENTRY = /^(?:namer|suspect|parked|receipt|open|heirs|times|match|deleted)\//u;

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

export function warnOfBadEntry(key: string): void {
  const advice = 'Restore the store from a backup, or rebuild it with `waitstate salvage`.';
  warnOf(key, `is damaged, so the run that it stands for may be overlooked. ${advice}`);
}

export function warnOfRebuiltRow(key: string): void {
  const loss = key.startsWith('queue/') ? ' If its queue was paused or held, it no longer is.' : '';
  const advice = 'Check the disk, and run `waitstate verify`.';
  warnOf(key, `is damaged, so its index has been rebuilt.${loss} ${advice}`);
}

/** Once for each row, since no call will fail to tell of it. */
function warnOf(key: string, problem: string): void {
  if (reported.size >= MAX_WARNINGS || reported.size === reported.add(key).size) return;
  process.emitWarning(`Row ${quote(key)} ${problem}`, 'WaitstateWarning', 'WAITSTATE_DAMAGED');
}
