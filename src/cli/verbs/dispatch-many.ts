import type { DispatchEntry } from '../../contract/dispatch-many.js';
import { mistake } from '../../operator/mistake.js';
import { jsonOption, readJson } from '../json.js';
import type { Verb } from '../verb.js';
import { QUEUED, WAITING } from './steer.js';

export const dispatchMany: Verb = {
  summary: 'Start several runs, all or none, and print their ids.',
  options: { runs: jsonOption('Required. An array of { workflow, input, id, ifExists, priority, tags }') },
  writes: true,
  async run(call) {
    const connection = await call.connect();
    if (!call.has('runs')) throw mistake('dispatch-many needs --runs. See waitstate dispatch-many --help.');
    const entries = (await readJson(call, 'runs')) as DispatchEntry<string>[];
    call.progress(WAITING);
    const ids = await connection.dispatchMany(entries);
    const queued = call.wasQueued();
    return { json: { ids, queued }, lines: ids, notes: queued ? [QUEUED] : [] };
  },
};
