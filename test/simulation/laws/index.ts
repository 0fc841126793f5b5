import { cancelsAreAskedFor } from './cancels.js';
import type { Law } from './change.js';
import { successesAreStacked, undosAreAccountedFor } from './compensation.js';
import { signalsAreConsumedOnce } from './mail.js';
import {
  failuresAreDeserved,
  haltsAreObeyed,
  nothingIsLost,
  stepsAreEarned,
  timersHold,
} from './progress.js';
import { fanOutsAreWhole, nothingIsOvertaken, onlyClaimsAreInterrupted } from './scheduling.js';
import {
  callsAreEarned,
  callsConsumeOnce,
  callTimersHold,
  cancelsReachCalls,
  outcomesStand,
} from './scripts.js';

export const LAWS: readonly Law[] = [
  nothingIsLost,
  stepsAreEarned,
  failuresAreDeserved,
  haltsAreObeyed,
  timersHold,
  cancelsAreAskedFor,
  successesAreStacked,
  undosAreAccountedFor,
  signalsAreConsumedOnce,
  onlyClaimsAreInterrupted,
  nothingIsOvertaken,
  fanOutsAreWhole,
  callsAreEarned,
  outcomesStand,
  callsConsumeOnce,
  callTimersHold,
  cancelsReachCalls,
];
