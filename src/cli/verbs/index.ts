import type { Verb } from '../verb.js';
import { cancelMany, rerunMany, retryMany } from './bulk.js';
import { dispatchMany } from './dispatch-many.js';
import { explain } from './explain.js';
import { list } from './list.js';
import { graph, ui } from './pictures.js';
import { stats, timeline } from './read.js';
import { fork, history, rerun } from './rerun.js';
import { salvage } from './salvage.js';
import { backfill, pauseSchedule, resumeSchedule, schedules } from './schedules.js';
import { status } from './status.js';
import {
  approve,
  cancel,
  compensate,
  dispatch,
  pause,
  pauseQueue,
  reject,
  resume,
  resumeQueue,
  retry,
  signal,
  submit,
} from './steer.js';
import { stream } from './stream.js';
import { backup, prune, upgrade, verify } from './upkeep.js';

/** In the order of the help. */
export const VERBS: ReadonlyMap<string, Verb> = new Map(
  Object.entries({
    ...{ list, status, explain, timeline, history, stream, graph, stats, ui },
    ...{ dispatch, signal, approve, reject, submit, pause, resume, retry, cancel },
    ...{ rerun, fork, compensate },
    ...{ 'retry-many': retryMany, 'rerun-many': rerunMany, 'cancel-many': cancelMany },
    ...{ 'pause-queue': pauseQueue, 'resume-queue': resumeQueue },
    ...{ 'dispatch-many': dispatchMany },
    ...{ schedules, 'pause-schedule': pauseSchedule, 'resume-schedule': resumeSchedule, backfill },
    ...{ prune, backup, verify, salvage, upgrade },
  }),
);
