import { NonRetryableError, workflow } from '../../../../src/index.js';
import type { Untyped } from '../../kinds/kind.js';
import type { Surroundings } from '../../surroundings.js';
import type { Node } from './scenario.js';

/** What the handlers of one trial act on. */
export class Outside {
  /** The nodes whose handlers fail. */
  readonly broken = new Set<string>();
  /** Every value that a handler has given. No two are the same, so each tells which pass it came from. */
  readonly values: string[] = [];
  readonly undone = new Set<string>();

  constructor(readonly world: Surroundings) {}

  async work(id: string, node?: Node): Promise<string> {
    const { clock, random } = this.world;
    await new Promise<void>((resolve) => clock.after(random.pick([0, 0, 1, 5, 20]), resolve));
    if (node && this.broken.has(node.id)) throw new NonRetryableError('broken');
    this.values.push(`${id}#${this.values.length}`);
    return this.values.at(-1) as string;
  }
}

export const makerOf = (value: string): string => value.slice(0, value.lastIndexOf('#'));

/** A node prepares, starts its helpers, waits for other nodes and for a child, and combines what they gave. */
export function define(nodes: readonly Node[], outside: () => Outside): Untyped[] {
  const flow = (name: string): Untyped => workflow(name);
  const select = ({ value }: Untyped) => value;
  const failing = (id: string, place: Node['failsIn']) =>
    nodes.find((node) => node.id === id && node.failsIn === place);
  const own = flow('own').step('read', async ({ node }, { id }) => ({
    value: await outside().work(id, failing(node, 'child')),
  }));
  const leaf = flow('leaf').waitForApproval();
  const helper = flow('helper').startWorkflows('leaves', leaf, { inheritState: false });
  const slowHelper = flow('slowHelper')
    .startWorkflows('leaves', leaf, { inheritState: false, cancelWithParent: true })
    .waitForApproval();

  return nodes.map((node) => {
    const { from, mode, isGated, cancelWithParent } = node;
    const waiting = { mode, select, ...(mode === 'quorum' && { quorum: Math.min(2, from.length) }) };
    const child = node.helpers === 1 ? helper : slowHelper;
    const input = { node: node.id };
    const combine = async (id: string, found: object, mine: string) => {
      const given = Object.values(found).map((one) => (typeof one === 'string' ? one : one.state));
      const used = [...given.filter((value) => value !== undefined), mine];
      return { used, value: await outside().work(id, failing(node.id, 'combine')) };
    };
    let built = flow(node.id).step('prepare', async (_, { id }) => ({ prepared: await outside().work(id) }), {
      compensate: ({ prepared }) => void outside().undone.add(prepared),
    });
    if (node.isScript)
      return built.script(
        'work',
        async ({ helpers }, run) => {
          if (helpers.length > 0) await run.startWorkflows('helpers', child, helpers, { cancelWithParent });
          const found = from.length > 0 ? await run.waitForWorkflows('found', from, waiting) : {};
          const mine = await run.runWorkflow('mine', own, input, { select });
          if (isGated) await run.waitForApproval('gate');
          return run.step('combine', ({ id }) => combine(id, found, mine));
        },
        { children: [own, child] },
      );
    if (node.helpers > 0)
      built = built.startWorkflows('helpers', child, { inheritState: false, cancelWithParent });
    if (from.length > 0)
      built = built.waitForWorkflows('from', { ...waiting, name: 'found', resultKey: 'found' });
    built = built.runWorkflow(own, { name: 'mine', input: () => input, select, resultKey: 'mine' });
    if (isGated) built = built.waitForApproval();
    return built.step('combine', ({ found = {}, mine }, { id }) => combine(id, found, mine));
  });
}

export function entryOf({ id, from, helpers, team }: Node): object {
  const input = { from, helpers: Array.from({ length: helpers }, () => ({ leaves: [{}] })) };
  return { workflow: id, id, input, tags: { team, node: id } };
}

/** The places after its first step that a run of the node can go back to. */
export function placesIn({ isScript, from }: Node): unknown[] {
  const names = [...(from.length > 0 ? ['found'] : []), 'mine', 'combine'];
  return isScript ? ['work', ...names.map((call) => ({ step: 'work', call }))] : names;
}
