import type { QueueCommand } from '../../rules/commands.js';
import type { Work } from '../../rules/work.js';
import { instantly } from '../../rules/work.js';
import type { Queues } from '../tasks/queues.js';

export function steerQueue(queues: Queues, { type, queue }: QueueCommand): Work<undefined> {
  return instantly(() => void queues.declared(queue).setPaused(type === 'pauseQueue'));
}
