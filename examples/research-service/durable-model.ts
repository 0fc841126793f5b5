// All that joins the AI SDK to a script. On a replay the SDK's tool loop runs again from its top, and is
// given the saved replies in place of new ones.
import { APICallError, wrapLanguageModel } from 'ai';
import { NonRetryableError, RetryAfterError, type ScriptRun } from 'waitstate';
import { model } from './model.js';
import type { Model, Part, Reply } from './sdk-types.js';

/** Makes each request a durable step, which waits for the tenant's turn and emits its text as it comes. */
export function durableModel(run: ScriptRun, tenant: string, speaker: string): Model {
  return wrapLanguageModel({
    model,
    middleware: {
      wrapGenerate: ({ params }) =>
        run.step(
          'model',
          async ({ emit, signal }) => {
            try {
              const { stream } = await model.doStream({ ...params, abortSignal: signal });
              return await collect(stream, (text) => emit({ speaker, text }));
            } catch (error) {
              throw forEngine(error);
            }
          },
          { queue: 'model', queueKey: tenant, timeout: '2m', maxAttempts: 5 },
        ),
    },
  });
}

type Passage = Extract<Reply['content'][number], { type: 'text' | 'reasoning' }>;

/** Joins the parts of a stream into the one reply that is saved. */
async function collect(parts: AsyncIterable<Part>, onText: (text: string) => Promise<void>): Promise<Reply> {
  const content: Reply['content'] = [];
  const passages = new Map<string, Passage>();
  for await (const part of parts) {
    switch (part.type) {
      case 'text-start':
      case 'reasoning-start':
      case 'text-delta':
      case 'reasoning-delta':
      case 'text-end':
      case 'reasoning-end': {
        const type = part.type.startsWith('text') ? 'text' : 'reasoning';
        const passage: Passage = passages.get(type + part.id) ?? { type, text: '' };
        if (!content.includes(passage)) content.push(passage);
        passages.set(type + part.id, passage);
        if ('delta' in part) passage.text += part.delta;
        // Providers want this back with the next request.
        if (part.providerMetadata) passage.providerMetadata = part.providerMetadata;
        if (part.type === 'text-delta') await onText(part.delta);
        break;
      }
      case 'tool-call':
      case 'tool-result':
      case 'source':
      case 'file':
        content.push(part);
        break;
      case 'error':
        throw part.error;
      case 'finish':
        return { content, finishReason: part.finishReason, usage: part.usage, warnings: [] };
    }
  }
  throw new Error('The reply broke off.');
}

/** The engine does the retrying, so it needs to know whether to, and when. */
function forEngine(error: unknown): unknown {
  const refusal = [error, (error as Error | undefined)?.cause].find(APICallError.isInstance);
  if (!refusal) return error;
  if (!refusal.isRetryable) return new NonRetryableError(refusal.message);
  return new RetryAfterError(refusal.message, refusal.responseHeaders?.['retry-after'] ?? null);
}
