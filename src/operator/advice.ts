import type { Gate } from '../../machines/plan.js';
import type { Explanation } from '../contract/insight.js';
import { quote } from '../contract/text.js';
import { prefixOf, UNNAMED } from '../store/ready.js';
import { wasRefused } from '../store/run-record.js';
import type { RunSource } from '../views/source.js';
import { sortSignals } from '../views/waits.js';
import { unlessDamaged } from './damage.js';
import { obstacleToRetry } from './obstacles.js';
import { commandLine } from './text.js';

export interface Advice {
  readonly text: string;
  /** Ready for a shell, except for words in capitals. */
  readonly command?: string;
  /** The command's verb, and the run or the queue that it names. */
  readonly verb?: string;
  readonly subject?: string | undefined;
}

/** What needs a person, in order. */
export function adviceFor(source: RunSource, root: Explanation, store: string): Advice[] {
  const halfUndone = flatten(root).find(({ id }) => unlessDamaged(() => source.peek(id))?.undoErrors);
  const advice = adviceOnCause(source, root, store);
  if (halfUndone === undefined) return advice;
  const text = 'Nothing retries an undo that gave up, so do its work by hand. To list them:';
  return [{ text, ...commanding('status', [halfUndone.id], { store }) }, ...advice];
}

/** What to do about the first root cause that needs a person. */
function adviceOnCause(source: RunSource, root: Explanation, store: string): Advice[] {
  if (root.reason === 'completed' || root.reason === 'cancelled') return [];
  const nodes = flatten(root);
  const leaves = nodes.filter(({ causes }) => causes.length === 0);
  const fix = [
    ...leaves.flatMap((leaf) => fixFor(source, leaf, store) ?? []),
    ...nodes.flatMap((node) => fixForScript(source, node, store) ?? []),
  ].slice(0, 1);
  if (root.reason !== 'failed') return fix.length > 0 ? fix : [waitingAdvice(root, leaves, store)];

  const obstacle = obstacleToRetry(source, root);
  if (obstacle) return [insteadOfRetry(source, obstacle, store)];
  const dependencies = nodes.slice(1).some(({ reason }) => reason === 'failed');
  const when = fix.length > 0 ? 'Then' : 'Once the cause is put right,';
  const text = `${when} retry it${dependencies ? ', with the failed runs upstream' : ''}:`;
  return [...fix, { text, ...commanding('retry', [root.id], { dependencies, store }) }];
}

/** No command helps such a run on. */
function waitingAdvice({ id, status }: Explanation, leaves: Explanation[], store: string): Advice {
  const has = (wanted: Explanation['reason']): boolean => leaves.some(({ reason }) => reason === wanted);
  let text = 'It needs nothing: it goes on by itself.';
  if (has('retry_due')) text = 'Put right the error above before the next attempt is due.';
  else if (has('running'))
    text = 'It goes on when the handlers return. One that hangs needs a timeout on its step.';
  else if (has('queued')) text = 'It goes on when the handlers ahead of it have had their turn.';
  else if (leaves.every(({ reason }) => reason === 'repeated')) text = 'These runs wait for each other.';
  // Cancelling does nothing to a run that is undoing its steps.
  if (status === 'compensating') return { text };
  return { text: `${text} To give up on it:`, ...commanding('cancel', [id], { store }) };
}

function commanding(...[verb, operands, options]: Parameters<typeof commandLine>): Omit<Advice, 'text'> {
  const subject = typeof options.id === 'string' ? options.id : operands[0];
  return { command: commandLine(verb, operands, options), verb, subject };
}

function flatten(node: Explanation): Explanation[] {
  return [node, ...node.causes.flatMap(flatten)];
}

function insteadOfRetry(source: RunSource, { id, reason }: Explanation, store: string): Advice {
  const run = source.peek(id);
  if (run?.error?.code === 'deadlock')
    return { text: 'These runs wait for each other, so a retry would not help. Dispatch a new run.' };
  if (run && wasRefused(run))
    return {
      text: `The dispatch of run ${quote(id)} was refused. Once the cause is put right, start it with its input:`,
      ...commanding('rerun', [id], { input: 'JSON', dependents: true, store }),
    };
  const obstacle =
    reason === 'cancelled'
      ? `Run ${quote(id)} was cancelled`
      : `The steps of run ${quote(id)} have been undone`;
  return {
    text: `${obstacle}, so a retry would not help. To run it again from its start, with the runs that need it:`,
    ...commanding('rerun', [id], { dependents: true, store }),
  };
}

function fixFor(
  source: RunSource,
  { id, reason, step, damaged }: Explanation,
  store: string,
): Advice | undefined {
  if (damaged)
    return {
      text: `Run ${quote(id)} is damaged. To see how much of the store is:`,
      ...commanding('verify', [], { store }),
    };
  const run = source.peek(id);
  switch (reason) {
    case 'paused':
      return { text: 'To resume it:', ...commanding('resume', [id], { store }) };
    case 'signal': {
      const awaited = run?.awaited;
      const name = awaited && sortSignals(awaited).remaining[0];
      return name === undefined ? undefined : signalAdvice(id, name, store);
    }
    case 'gate': {
      const plan = run && source.store.plans.stepOf(run);
      return plan?.kind === 'gate' ? answerAdvice(id, plan.gate, { step }, store) : undefined;
    }
    case 'missing':
      return {
        text: 'To dispatch the missing run:',
        ...commanding('dispatch', ['WORKFLOW'], { id, store }),
      };
    case 'blocked':
      return {
        text: `Deploy the code that it needs, and ${run?.context.isPaused ? 'then resume it' : 'it resumes'}. Or, to give up on it:`,
        ...commanding('cancel', [id], { store }),
      };
    case 'queued': {
      const queue = run?.tickets[0]?.queue ?? UNNAMED;
      return source.store.ready.summaries.get(prefixOf(queue))?.isPaused
        ? { text: 'To resume its queue:', ...commanding('resume-queue', [queue], { store }) }
        : undefined;
    }
    case 'no_engine':
      return { text: 'Start the service that opens this store.' };
    default:
      return undefined;
  }
}

/** A script may wait for a person beside a delay, a step or other runs, so its `reason` does not tell. */
function fixForScript(source: RunSource, { id, workflow }: Explanation, store: string): Advice | undefined {
  // A missing or damaged run has no workflow, and no record to read.
  const run = workflow === undefined ? undefined : source.peek(id);
  const call = run && source.store.calls.waitsOf(run).find(({ gate, signal }) => gate ?? signal);
  if (!call) return undefined;
  const { name, gate } = call;
  // Several open gates may have one name.
  return gate
    ? answerAdvice(id, gate.kind, { step: name, 'gate-id': gate.id }, store)
    : signalAdvice(id, name, store);
}

function signalAdvice(id: string, name: string, store: string): Advice {
  const text = 'To send the signal (add --data if it carries any):';
  return { text, ...commanding('signal', [id, name], { store }) };
}

function answerAdvice(
  id: string,
  kind: Gate,
  which: Record<string, string | undefined>,
  store: string,
): Advice {
  return kind === 'input'
    ? { text: 'To answer it:', ...commanding('submit', [id], { ...which, data: 'JSON', store }) }
    : { text: 'To approve it (or use reject):', ...commanding('approve', [id], { ...which, store }) };
}
