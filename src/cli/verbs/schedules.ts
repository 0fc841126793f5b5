import { quote } from '../../contract/text.js';
import { mistake } from '../../operator/mistake.js';
import { unchanged } from '../../operator/no-change.js';
import { counted } from '../../operator/text.js';
import { parseBound } from '../../operator/times.js';
import { table, time } from '../layout.js';
import type { Call, Report, Verb } from '../verb.js';
import { QUEUED, WAITING } from './steer.js';

export const schedules: Verb = {
  summary: 'List the schedules, with their next and last ticks.',
  async run(call) {
    const all = await (await call.connect()).schedules();
    const rows = all.map(({ name, workflow, nextAt, lastAt, lastId = '-', skipped, isPaused }) => {
      const next = nextAt ? time(nextAt) : '-';
      return [name, workflow, isPaused ? 'paused' : next, lastAt ? time(lastAt) : '-', lastId, skipped];
    });
    if (rows.length === 0) return { json: all, lines: [], notes: ['No schedules.'] };
    return {
      json: all,
      lines: table([['NAME', 'WORKFLOW', 'NEXT', 'LAST', 'LAST RUN', 'SKIPPED'], ...rows]),
    };
  },
};

function steering(method: 'pauseSchedule' | 'resumeSchedule', summary: string): Verb {
  const pauses = method === 'pauseSchedule';
  async function run(call: Call): Promise<Report> {
    const schedule = call.operands[0] as string;
    const connection = await call.connect();
    const before = (await connection.schedules()).find(({ name }) => name === schedule);
    call.progress(WAITING);
    await connection[method](schedule);
    if (call.wasQueued()) return { json: { schedule, queued: true }, lines: [QUEUED] };
    const changed = before?.isPaused !== pauses;
    const line = changed
      ? `${pauses ? 'Paused' : 'Resumed'} schedule ${quote(schedule)}.`
      : unchanged('schedule', schedule, pauses ? 'was paused already' : 'was not paused');
    return { json: { schedule, queued: false, changed }, lines: [line] };
  }
  return { summary, operands: ['<name>'], writes: true, run };
}

export const pauseSchedule = steering('pauseSchedule', 'Let a schedule start no more runs.');
export const resumeSchedule = steering('resumeSchedule', 'Let a paused schedule go on.');

export const backfill: Verb = {
  summary: "Start a schedule's past ticks that never were, and print their ids.",
  operands: ['<name>'],
  options: {
    from: {
      value: 'time',
      help: "Required. A day in the schedule's time zone, an ISO time, or 12h for so long ago.",
    },
    to: { value: 'time', help: 'Where to stop, not included. Default: now.' },
  },
  writes: true,
  async run(call) {
    const connection = await call.connect();
    const now = Date.now();
    const from = call.text('from');
    if (from === undefined) throw mistake('backfill needs --from, such as --from 2026-12-01 or --from 12h.');
    const range = {
      from: parseBound(from, '--from', now),
      to: parseBound(call.text('to') ?? 'now', '--to', now),
    };
    call.progress(WAITING);
    const { ids, queued = false } = await connection.backfill(call.operands[0] as string, range);
    const none = 'Nothing changed: that range has no tick left to start.';
    const done = ids.length === 0 ? none : `Backfilling ${counted(ids.length, 'tick')}.`;
    return { json: { ids, queued }, lines: ids, notes: [queued ? QUEUED : done] };
  },
};
