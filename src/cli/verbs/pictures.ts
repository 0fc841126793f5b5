import type { Plan } from '../../../machines/plan.js';
import { readId } from '../../client/arguments.js';
import { readStore } from '../../connect/reader.js';
import { WaitstateError } from '../../contract/errors.js';
import { oneOf, readValue } from '../../contract/options.js';
import { quote } from '../../contract/text.js';
import { mistake } from '../../operator/mistake.js';
import type { Store } from '../../store/store.js';
import type { Verb } from '../verb.js';

export const graph: Verb = {
  summary: "Draw a run's dependencies, or a workflow's chart.",
  operands: ['[id]'],
  options: {
    workflow: { value: 'name', help: 'Draw this workflow, in place of a run.' },
    version: { value: 'n', help: "The workflow's version. Default: the highest." },
    format: { value: 'mermaid|svg', help: 'Default mermaid.' },
  },
  async run(call) {
    const [id] = call.operands;
    const workflow = call.text('workflow');
    const version = call.number('version');
    if ((id === undefined) === (workflow === undefined) || (id !== undefined && version !== undefined))
      throw mistake("graph needs either a run's id, or --workflow with a name. See waitstate graph --help.");
    const format = readValue(call.text('format') ?? 'mermaid', oneOf('mermaid', 'svg'), '--format');
    const charts = await import('../../charts/index.js');
    const { text, warning } = readStore(await call.connect(), (source) => {
      if (workflow === undefined) {
        const dependencies = charts.dependencyGraphOf(source, readId(id, 'graph'));
        return {
          text: (format === 'svg' ? charts.dependenciesToSvg : charts.dependenciesToMermaid)(dependencies),
        };
      }
      const plan = planOf(source.store, workflow, version);
      if (format === 'svg') return { text: charts.planToSvg(plan) };
      return { text: charts.planToMermaid(plan), warning: charts.mermaidWarning(plan) };
    });
    return { json: { format, text }, lines: text.trimEnd().split('\n'), notes: warning ? [warning] : [] };
  },
};

function planOf({ plans }: Store, workflow: string, version: number | undefined): Plan {
  const all = plans.all();
  const plan = all.findLast((one) => one.name === workflow && one.version === (version ?? one.version));
  if (plan) return plan;
  const wanted = quote(workflow) + (version === undefined ? '' : ` of version ${version}`);
  const known = all.map((one) => `${quote(one.name)} version ${one.version}`).join(', ') || 'none';
  throw new WaitstateError('unknown_workflow', `The store has no workflow ${wanted}. It has: ${known}.`);
}

export const ui: Verb = {
  summary: 'Serve the dashboard on this machine, until interrupted.',
  options: {
    port: { value: 'n', help: 'Default: any free one.' },
    host: { value: 'address', help: 'A loopback address. Default 127.0.0.1.' },
  },
  async run(call) {
    const { serveDashboard } = await import('../../ui/index.js');
    const dashboard = await serveDashboard({
      path: call.store,
      port: call.number('port'),
      host: call.text('host'),
    });
    const { url } = dashboard;
    return { json: { url }, lines: [url], notes: ['Press Ctrl-C to stop.'], stop: () => dashboard.close() };
  },
};
