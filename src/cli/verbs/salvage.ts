import { join, resolve } from 'node:path';
import { readValue, text } from '../../contract/options.js';
import { counted } from '../../operator/text.js';
import { REPORT_FILE } from '../../store/salvage/findings.js';
import { salvage as salvageStore } from '../../store/salvage.js';
import { EXIT, type Verb } from '../verb.js';

export const salvage: Verb = {
  summary: 'Copy the sound runs of a damaged store into a new directory, and list the rest.',
  operands: ['<directory>'],
  async run(call) {
    const directory = resolve(readValue(call.operands[0], text, 'salvage: the directory'));
    const summary = await salvageStore(call.store, directory, (stage) => call.progress(stage));
    const { copiedRuns, counts, findings } = summary;
    const report = join(directory, REPORT_FILE);
    const unlisted = Object.values(counts).reduce((sum, count) => sum + count) - findings.length;
    const lines = [
      ...findings.map(({ message }) => message),
      ...(unlisted > 0 ? [`${counted(unlisted, 'more line')} in ${report}`] : []),
      `Copied ${counted(copiedRuns, 'run')} to ${directory}, and left out ${counted(counts.lost, 'run')}.`,
      ...(counts.problem > 0 ? [`The copy still has ${counted(counts.problem, 'problem')}.`] : []),
    ];
    return { json: { directory, report, ...summary }, lines, exitCode: counts.problem > 0 ? EXIT.store : 0 };
  },
};
