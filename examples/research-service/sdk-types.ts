// The types of a model, which `ai` does not export by name.
import type { LanguageModel } from 'ai';

export type Model = Exclude<LanguageModel, string>;
export type Request = Parameters<Model['doStream']>[0];
export type Reply = Awaited<ReturnType<Model['doGenerate']>>;
export type Part =
  Awaited<ReturnType<Model['doStream']>>['stream'] extends ReadableStream<infer Each> ? Each : never;
