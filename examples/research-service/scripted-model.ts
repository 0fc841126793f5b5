// NOT A LANGUAGE MODEL. It plays fixed lines, word by word, so that the example needs no key and no network.
import { setTimeout } from 'node:timers/promises';
import type { Model, Part, Request } from './sdk-types.js';

const MS_PER_WORD = 60;

interface Turn {
  text: string;
  /** The inputs of the tools that it calls, by tool name. */
  calls?: Record<string, object>;
}

/** `role` is the first word after "You are the" in the system prompt, and `found` is what tools have returned. */
function turnFor(role: string, task: string, found: string[]): Turn {
  const topic = task.replace(/^\w+ of /, '');
  if (role === 'planner') return { text: `History of ${task}\nMarket of ${task}\nPatents of ${task}` };
  if (role === 'editor') return { text: `This is a scripted report, and no model wrote it.\n${task}` };
  if (found.length > 0)
    return { text: `${task}: ${found.join(' ')} That is all that this scripted agent has to say about it.` };
  if (task.startsWith('History')) {
    const calls = { search: { query: task }, delegate: { task: `Origins of ${topic}` } };
    return { text: 'I will search, and ask a specialist meanwhile.', calls };
  }
  if (task.startsWith('Market'))
    return { text: 'The figures are in a paid study.', calls: { buyStudy: { title: task, dollars: 40 } } };
  return { text: 'I will search.', calls: { search: { query: task } } };
}

async function* play({ prompt, abortSignal: signal }: Request): AsyncGenerator<Part> {
  let [role, task] = ['', ''];
  const found: string[] = [];
  for (const message of prompt) {
    if (message.role === 'system') role = /^You are the (\w+)/.exec(message.content)?.[1] ?? '';
    if (message.role === 'user')
      task = message.content.map((part) => ('text' in part ? part.text : '')).join('');
    if (message.role === 'tool') found.push(...message.content.map(({ output }) => String(output.value)));
  }
  const turn = prompt.filter((message) => message.role === 'assistant').length + 1;
  console.log(`Scripted model: ${role}, turn ${turn}, ${JSON.stringify(task.split('\n')[0])}`);

  const { text, calls = {} } = turnFor(role, task, found);
  yield { type: 'text-start', id: 'text' };
  for (const delta of text.split(/(?<=\s)/)) {
    await setTimeout(MS_PER_WORD, undefined, { signal });
    yield { type: 'text-delta', id: 'text', delta };
  }
  yield { type: 'text-end', id: 'text' };
  for (const [toolName, input] of Object.entries(calls))
    yield { type: 'tool-call', toolCallId: crypto.randomUUID(), toolName, input: JSON.stringify(input) };
  const usage = { inputTokens: undefined, outputTokens: undefined, totalTokens: undefined };
  yield { type: 'finish', finishReason: Object.keys(calls).length > 0 ? 'tool-calls' : 'stop', usage };
}

export const scriptedModel: Model = {
  specificationVersion: 'v2',
  provider: 'scripted',
  modelId: 'fixed lines',
  supportedUrls: {},
  doStream: async (request) => ({ stream: ReadableStream.from(play(request)) }),
  doGenerate: () => Promise.reject(new Error('The scripted model only streams.')),
};
