import { readStore } from '../../connect/reader.js';
import type { Explanation } from '../../contract/insight.js';
import { adviceFor } from '../../operator/advice.js';
import { counted } from '../../operator/text.js';
import { indented } from '../layout.js';
import type { Verb } from '../verb.js';
import { backlogNote } from './read.js';

export const explain: Verb = {
  summary: 'Show what holds a run up or made it fail, and the command that fixes it.',
  operands: ['<id>'],
  async run(call) {
    const connection = await call.connect();
    const explanation = await connection.explain(call.operands[0] as string);
    const advice = readStore(connection, (source) => adviceFor(source, explanation, call.store));
    const ending = advice.flatMap(({ text, command }) => [text, ...indented(command ? [command] : [])]);
    return {
      json: { ...explanation, advice: advice.map(({ text, command }) => ({ text, command })) },
      lines: [...treeOf(explanation), ...(ending.length > 0 ? ['', ...ending] : [])],
      notes: await backlogNote(call),
    };
  },
};

function treeOf(node: Explanation): string[] {
  const { id, workflow, status, step, message, causes, similar, skipped, omitted } = node;
  const place = [workflow, status, step !== undefined && `at ${step}`].filter(Boolean).join(', ');
  const branches = causes.map(treeOf);
  if (omitted) branches.push([`… and ${counted(omitted, 'other cause')}`]);
  return [
    ...(skipped ? [`… through ${counted(skipped, 'more run')}, to:`] : []),
    id + (place && ` (${place})`) + (similar ? ` and ${counted(similar, 'other')} like it` : ''),
    message,
    ...branches.flatMap((lines, index) => {
      const [joint, rail] = index === branches.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
      return lines.map((line, number) => (number === 0 ? joint : rail) + line);
    }),
  ];
}
