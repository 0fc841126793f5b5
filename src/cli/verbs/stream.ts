import { toJsonLine } from '../../operator/json.js';
import type { Verb } from '../verb.js';

export const stream: Verb = {
  summary: 'Print what a run emits, and follow it until it finishes.',
  operands: ['<id>'],
  options: {
    after: { value: 'cursor', help: 'Go on from this cursor.' },
    descendants: { help: 'Merge in the runs below it.' },
  },
  async run(call) {
    const options = { after: call.text('after'), descendants: call.has('descendants') };
    for await (const event of (await call.connect()).stream(call.operands[0] as string, options)) {
      const what = event.type === 'data' ? toJsonLine(event.data ?? null) : '(reset)';
      const cells = [event.cursor, ...(options.descendants ? [event.id] : []), event.step, what];
      if (!(await call.print([call.has('json') ? toJsonLine(event) : cells.join('  ')]))) break;
    }
    return { json: undefined, lines: [] };
  },
};
