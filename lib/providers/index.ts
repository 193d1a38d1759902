export type {
  AiSdkRequest,
  AnthropicRequest,
  ModelErrorCode,
  ModelStream,
  OpenAIRequest,
  PromptOptions,
  PromptSource,
  ProviderOptions,
} from "../../types/providers.js";
export { toAiSdk } from "./ai-sdk/request.js";
export { fromAiSdk } from "./ai-sdk/stream.js";
export { toAnthropic } from "./anthropic/request.js";
export { fromAnthropic } from "./anthropic/stream.js";
export { toOpenAI } from "./openai/request.js";
export { fromOpenAI } from "./openai/stream.js";
