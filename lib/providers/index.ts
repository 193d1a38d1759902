export type {
  AiSdkRequest,
  AiSdkToolsOptions,
  AnthropicRequest,
  ModelErrorCode,
  ModelStream,
  OpenAIRequest,
  OpenAIResponsesRequest,
  PromptOptions,
  PromptSource,
  ProviderOptions,
} from "../../types/providers.js";
export { toAiSdk } from "./ai-sdk/request.js";
export { fromAiSdk } from "./ai-sdk/stream.js";
export { fromAiSdkTools } from "./ai-sdk/tools.js";
export { toAnthropic } from "./anthropic/request.js";
export { fromAnthropic } from "./anthropic/stream.js";
export { fromLangGraph, toLangGraph } from "./frameworks/langgraph.js";
export { fromOpenAIAgents, toOpenAIAgents } from "./frameworks/openai-agents.js";
export { toOpenAI } from "./openai/request.js";
export { fromOpenAI } from "./openai/stream.js";
export { toOpenAIResponses } from "./openai-responses/request.js";
export { fromOpenAIResponses } from "./openai-responses/stream.js";
