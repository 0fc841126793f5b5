import { gateway, type LanguageModel } from 'ai';
import { scriptedModel } from './scripted-model.js';

// For a real model, change this line to an id such as 'openai/gpt-4o-mini', and set AI_GATEWAY_API_KEY.
// A model from any provider package of AI SDK 5 fits here too.
const chosen: LanguageModel = scriptedModel;

export const model = typeof chosen === 'string' ? gateway(chosen) : chosen;
