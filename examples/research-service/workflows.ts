import { generateText, stepCountIs, tool } from 'ai';
import { type ScriptRun, workflow } from 'waitstate';
import { z } from 'zod';
import { durableModel } from './durable-model.js';
import { buy, search } from './library.js';

const MAX_AGENTS = 3;
const MAX_TURNS = 8;

interface Assignment {
  tenant: string;
  task: string;
  mayDelegate: boolean;
}

const agent = workflow<Assignment>('agent').script('think', async ({ tenant, task, mayDelegate }, run) => {
  // The SDK's own tool loop. It is durable because its model and its tools do their work through `run`.
  const { text } = await generateText({
    model: durableModel(run, tenant, task),
    system: 'You are the researcher. Use your tools, then answer in a few sentences.',
    prompt: task,
    tools: toolsFor(run, tenant),
    activeTools: mayDelegate ? ['search', 'buyStudy', 'delegate'] : ['search', 'buyStudy'],
    stopWhen: stepCountIs(MAX_TURNS),
  });
  return { notes: text };
});

// Tools run side by side, so each call has the tool call's id in its name. The id is part of a saved reply.
function toolsFor(run: ScriptRun, tenant: string) {
  return {
    search: tool({
      description: 'Search the library.',
      inputSchema: z.object({ query: z.string() }),
      execute: ({ query }, { toolCallId }) =>
        run.step(`search ${toolCallId}`, ({ signal }) => search(query, signal)),
    }),

    buyStudy: tool({
      description: 'Buy a paid study. A person must agree first.',
      inputSchema: z.object({ title: z.string(), dollars: z.number() }),
      async execute({ title, dollars }, { toolCallId }) {
        // The run parks here, in the middle of the SDK's loop, and may leave memory.
        const decision = await run.waitForDecision(`approve ${toolCallId}`, {
          prompt: `Buy "${title}" for $${dollars}?`,
          timeout: '1 day',
          onTimeout: 'continue',
        });
        if (decision?.outcome !== 'approved') return 'The purchase was not approved.';
        return run.step(`buy ${toolCallId}`, ({ idempotencyKey }) => buy(title, idempotencyKey));
      },
    }),

    delegate: tool({
      description: 'Have a specialist research a narrower task.',
      inputSchema: z.object({ task: z.string() }),
      async execute({ task }, { toolCallId }): Promise<string> {
        const input = { tenant, task, mayDelegate: false };
        const { notes } = await run.runWorkflow(`delegate ${toolCallId}`, agent, input);
        return notes;
      },
    }),
  };
}

const request = z.object({ tenant: z.string().min(1).max(100), topic: z.string().trim().min(1).max(200) });

// What is known beforehand is declared, so the chart shows it.
export const research = workflow('research', { input: request })
  .script('plan', async ({ tenant, topic }, run) => {
    const { text } = await generateText({
      model: durableModel(run, tenant, 'Plan'),
      system: `You are the planner. Split the topic into ${MAX_AGENTS} research tasks, one a line, and say nothing else.`,
      prompt: topic,
    });
    const lines = text.split('\n').filter((line) => line.trim() !== '');
    return { tasks: lines.length > 0 ? lines.slice(0, MAX_AGENTS) : [topic] };
  })
  .startAgents('tasks', agent, { input: (task, { tenant }) => ({ tenant, task, mayDelegate: true }) })
  .waitForAgents({
    mode: 'quorum',
    quorum: ({ tasks }) => Math.floor(tasks.length / 2) + 1,
    cancelRemaining: true,
  })
  .script('report', async ({ tenant, agentResults }, run) => {
    const { text } = await generateText({
      model: durableModel(run, tenant, 'Report'),
      system: 'You are the editor. Write a short report from these notes.',
      prompt: Object.values(agentResults)
        .map(({ notes }) => notes)
        .join('\n'),
    });
    return { report: text };
  });
