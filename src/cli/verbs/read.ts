import { readId } from '../../client/arguments.js';
import { queuedCommands } from '../../connect/queued.js';
import { readStore } from '../../connect/reader.js';
import type { QueueStats, TimelineEvent } from '../../contract/insight.js';
import { RUN_STATUSES } from '../../contract/statuses.js';
import { quote } from '../../contract/text.js';
import { counted } from '../../operator/text.js';
import { hasOwner } from '../../store/open.js';
import { table, time } from '../layout.js';
import type { Call, Verb } from '../verb.js';

export const timeline: Verb = {
  summary: "List a run's last 1,000 events.",
  operands: ['<id>'],
  async run(call) {
    const id = readId(call.operands[0], 'timeline');
    const events = await (await call.connect()).timeline(id);
    const rows = events.map((event) => [
      event.at.toISOString(),
      event.type,
      event.step ?? '',
      detailOf(event),
    ]);
    return { json: events, lines: table([['TIME', 'EVENT', 'STEP', 'DETAIL'], ...rows]) };
  },
};

function detailOf({ call, attempt, signal, error }: TimelineEvent): string {
  const parts = [
    call !== undefined && `call ${quote(call)}`,
    attempt && `attempt ${attempt}`,
    signal,
    error && `${error.code}: ${error.message}`,
  ];
  return parts.filter(Boolean).join(', ');
}

export const stats: Verb = {
  summary: 'Count runs by workflow and status, and handlers by queue.',
  async run(call) {
    const { runs, workflows, queues } = await (await call.connect()).stats();
    const presence = await presenceOf(call);
    const shown = RUN_STATUSES.filter((status) => runs[status] > 0);
    const rows = [...workflows, { name: '(all)', runs }].map(({ name, runs: own }) => {
      const counts = shown.map((status) => own[status]);
      return [name, ...counts, counts.reduce((sum, count) => sum + count, 0)];
    });
    const header = ['workflow', ...shown, 'total'].map((title) => title.toUpperCase());
    return {
      json: { runs, workflows, queues, ...presence },
      lines: [...table([header, ...rows]), '', ...queueLines(queues), describe(presence)],
    };
  },
};

function queueLines(queues: Readonly<Record<string, QueueStats>>): string[] {
  const rows = Object.entries(queues).map(([name, queue]) => [
    name,
    queue.running,
    queue.queued,
    queue.oldestQueuedAt ? time(queue.oldestQueuedAt) : '',
    stateOf(queue),
  ]);
  return rows.length > 0 ? [...table([['QUEUE', 'RUNNING', 'QUEUED', 'OLDEST', 'STATE'], ...rows]), ''] : [];
}

function stateOf({ isPaused, heldUntil }: QueueStats): string {
  const stops = [isPaused && 'paused', heldUntil && `held until ${time(heldUntil)}`];
  return stops.filter(Boolean).join(', ') || 'open';
}

interface Presence {
  readonly hasEngine: boolean;
  readonly queuedCommands: number;
}

async function presenceOf(call: Call): Promise<Presence> {
  const queued = readStore(await call.connect(), ({ store }) => queuedCommands(store));
  return { hasEngine: hasOwner(call.store), queuedCommands: queued.length };
}

function describe({ hasEngine, queuedCommands: count }: Presence): string {
  const queued = count > 0 ? ` Queued and not yet applied: ${counted(count, 'command')}.` : '';
  return `${hasEngine ? 'An' : 'No'} engine has the store open.${queued}`;
}

/** Explains why a command that was just given does not show. */
export async function backlogNote(call: Call): Promise<string[]> {
  if (hasOwner(call.store)) return [];
  const presence = await presenceOf(call);
  return presence.queuedCommands > 0 ? [describe(presence)] : [];
}
