import type { Children, Peers } from '../engine/runs/peers.js';
import type { Run } from '../engine/runs/run.js';
import type { ListedDependencies } from '../rules/dependencies.js';
import type { Soon } from '../rules/work.js';
import { drain, instantly, type Work } from '../rules/work.js';
import type { StartedChildren } from './children.js';
import type { Effects } from './ledger.js';
import type { Replicas } from './replicas.js';

/** The other runs of a cluster, which a turn reaches by the messages that it leaves in its effects. */
export class RemotePeers implements Peers {
  constructor(
    private readonly effects: Effects,
    private readonly started: StartedChildren,
    private readonly replicas: () => Replicas,
  ) {}

  start(
    { record }: Run,
    { program, inherited, literals, inputs, cancelsWithParent }: Children,
  ): Work<boolean> {
    return instantly(() => {
      const children = new Map(Array.from(inputs, ([id, input]) => [id, { input, wait: undefined }]));
      if (children.size > 0) this.started.add([...children.keys()], cancelsWithParent);
      record.hasBoundChildren ||= cancelsWithParent && children.size > 0;
      const { name: workflow, version, deadlineMs } = program.definition;
      this.effects.fanOuts.push({
        type: 'start',
        parentId: record.id,
        workflow,
        version,
        firstStep: program.plan.steps[0],
        deadlineMs,
        inherited,
        literals,
        children,
      });
      return true;
    });
  }

  fetch(waiter: Run, read: () => Soon<ListedDependencies>, call?: string): ListedDependencies | undefined {
    return this.replicas().fetch(waiter, () => drain(read()), call);
  }

  cancel(waiter: string, to: readonly string[], { unlessAwaited }: { unlessAwaited: boolean }): void {
    this.effects.messages.push({ to, message: { type: 'abandon', waiter, unlessAwaited } });
  }

  cancelChildren(parent: string, to: readonly string[]): void {
    this.cancel(parent, to, { unlessAwaited: false });
  }
}
