import type { Turn } from "./agent.js";
import type { JsonSchema } from "./protocol.js";

/** What a request is built from: a turn, or a copy of these members with, say, a shorter history. */
export type PromptSource = Pick<Turn, "messages" | "tools" | "context" | "clientInstructions" | "signal">;

/** Names the service behind an API that several services speak. */
export interface ProviderOptions {
  /**
   * A lowercase vendor id. It labels token usage, and signatures and file handles go only to the provider that
   * issued them, so give `toX` and `fromX` the same one. Default: `"openai"` or `"anthropic"`; none for the AI SDK.
   */
  provider?: string;
}

/** How a turn is put to a model. */
export interface PromptOptions {
  /** The host's system prompt. */
  system?: string;
  /** Adds the client's system and developer messages to the system prompt. Default: they are dropped. */
  trustClientInstructions?: boolean;
  /** The media that the model can read; `[]` for a text-only model. Default: JPEG, PNG, GIF, WebP and PDF. */
  mediaTypes?: readonly string[];
  /** The largest inline image to send, in bytes of base64. Default: 20 MB for OpenAI, otherwise 10 MiB. */
  maxImageBytes?: number;
  /** How many characters to send of one user text, text file or tool result. Default: 1,000,000. */
  maxTextLength?: number;
}

/** A model's stream, or the promise of it that an SDK returns. */
export type ModelStream<Chunk> = AsyncIterable<Chunk> | PromiseLike<AsyncIterable<Chunk>>;

/** Text, as most APIs spell it. */
export interface TextBlock {
  type: "text";
  text: string;
}

/** The schema of a tool's arguments. */
export type ObjectSchema = JsonSchema & { type: "object" };

/** Part of a user message in Chat Completions. */
export type OpenAIPart =
  | TextBlock
  | { type: "image_url"; image_url: { url: string } }
  | { type: "input_audio"; input_audio: { data: string; format: "wav" | "mp3" } }
  | { type: "file"; file: { file_id: string } | { filename: string; file_data: string } };

/** A message in Chat Completions. The members that OpenAI lacks go only to a server that sent them. */
export type OpenAIMessage =
  | { role: "system"; content: string }
  | { role: "user"; content: string | OpenAIPart[] }
  | { role: "tool"; tool_call_id: string; content: string }
  | {
      role: "assistant";
      content: string | null;
      reasoning_content?: string;
      reasoning?: string;
      tool_calls?: {
        id: string;
        type: "function";
        function: { name: string; arguments: string };
        extra_content?: unknown;
      }[];
    };

/** What to spread into `chat.completions.create`. */
export interface OpenAIRequest {
  messages: OpenAIMessage[];
  tools?: { type: "function"; function: { name: string; description: string; parameters: ObjectSchema } }[];
  stream: true;
  stream_options: { include_usage: true };
}

/** Part of a user message or a tool result in the Responses API. */
export type OpenAIResponsesPart =
  | { type: "input_text"; text: string }
  | { type: "input_image"; detail: "auto"; image_url?: string; file_id?: string }
  | { type: "input_file"; filename?: string; file_data?: string; file_url?: string; file_id?: string };

/** An input item in the Responses API. */
export type OpenAIResponsesItem =
  | { role: "user"; content: OpenAIResponsesPart[] }
  | { role: "assistant"; content: string; phase?: "commentary" | "final_answer" }
  | { type: "reasoning"; id: string; encrypted_content: string; summary: { type: "summary_text"; text: string }[] }
  | { type: "function_call"; call_id: string; name: string; arguments: string }
  | { type: "function_call_output"; call_id: string; output: string | OpenAIResponsesPart[] };

/** What to spread into `responses.create`. The thread holds the conversation, so OpenAI is asked to store nothing. */
export interface OpenAIResponsesRequest {
  instructions?: string;
  input: OpenAIResponsesItem[];
  tools?: { type: "function"; name: string; description: string; parameters: ObjectSchema; strict: false }[];
  include: "reasoning.encrypted_content"[];
  store: false;
  stream: true;
}

/** The image formats of the Messages API. */
export type AnthropicImageType = "image/jpeg" | "image/png" | "image/gif" | "image/webp";

/** Where the Messages API finds an image or a document. */
export type AnthropicSource<MediaType> =
  | { type: "base64"; media_type: MediaType; data: string }
  | { type: "url"; url: string }
  | { type: "file"; file_id: string };

/** Part of a user message or a tool result in the Messages API. */
export type AnthropicPart =
  | TextBlock
  | { type: "image"; source: AnthropicSource<AnthropicImageType> }
  | { type: "document"; source: AnthropicSource<"application/pdf">; title?: string };

/** A content block in the Messages API. */
export type AnthropicBlock =
  | AnthropicPart
  | { type: "thinking"; thinking: string; signature: string }
  | { type: "redacted_thinking"; data: string }
  | { type: "tool_use"; id: string; name: string; input: unknown }
  | { type: "tool_result"; tool_use_id: string; content: string | AnthropicPart[]; is_error?: boolean };

/** What to spread into `messages.create`. */
export interface AnthropicRequest {
  system?: string;
  messages: ({ role: "user"; content: AnthropicBlock[] } | { role: "assistant"; content: AnthropicBlock[] })[];
  tools?: { name: string; description: string; input_schema: ObjectSchema }[];
  stream: true;
}

/** A value that JSON can hold. */
export type JsonValue = null | string | number | boolean | JsonValue[] | { [key: string]: JsonValue };

/** What AI SDK providers attached to a part, by provider. */
export type AiSdkMetadata = Record<string, Record<string, JsonValue>>;

/** Part of a user message in the AI SDK. */
export type AiSdkUserPart = TextBlock | { type: "file"; data: string; mediaType: string; filename?: string };

/** Part of an assistant message in the AI SDK. */
export type AiSdkReplyPart = { providerOptions?: AiSdkMetadata } & (
  | TextBlock
  | { type: "reasoning"; text: string }
  | { type: "tool-call"; toolCallId: string; toolName: string; input: unknown }
);

/** Part of a tool's output in the AI SDK. */
export type AiSdkOutputPart =
  | TextBlock
  | { type: "image-data"; data: string; mediaType: string }
  | { type: "file-data"; data: string; mediaType: string; filename?: string }
  | { type: "image-url"; url: string }
  | { type: "file-url"; url: string };

/** A tool's output in the AI SDK. */
export type AiSdkOutput =
  | { type: "text"; value: string }
  | { type: "error-text"; value: string }
  | { type: "content"; value: AiSdkOutputPart[] };

/** A message in the AI SDK. */
export type AiSdkMessage =
  | { role: "user"; content: AiSdkUserPart[] }
  | { role: "assistant"; content: AiSdkReplyPart[] }
  | { role: "tool"; content: { type: "tool-result"; toolCallId: string; toolName: string; output: AiSdkOutput }[] };

/** A tool that the AI SDK offers and never runs. Its schema is a Standard Schema. */
export interface AiSdkTool {
  description: string;
  inputSchema: {
    "~standard": {
      version: 1;
      vendor: string;
      validate: (value: unknown) => { value: unknown };
      jsonSchema: { input: () => JsonSchema; output: () => JsonSchema };
    };
  };
}

/** What to spread into `streamText`. */
export interface AiSdkRequest {
  system?: string;
  messages: AiSdkMessage[];
  tools?: Record<string, AiSdkTool>;
  abortSignal: AbortSignal;
  /** Declines every download, so that a URL which a client sent is never fetched from the host's network. */
  experimental_download: (files: unknown[]) => Promise<null[]>;
  /** Tells `fromAiSdk` what the stream does not: retries, `toModelOutput` and the prompt that thinking is bound to. */
  experimental_transform: <Part extends { type: string }>(options: { tools?: object }) => TransformStream<Part, Part>;
}

/** Options of `fromAiSdkTools`. */
export interface AiSdkToolsOptions {
  /** The `asSchema` that `ai` exports, which reads every kind of schema that your version of the SDK takes. */
  asSchema: (schema: never) => {
    readonly jsonSchema: object | PromiseLike<object>;
    readonly validate?: (value: unknown) => AiSdkValidation | PromiseLike<AiSdkValidation>;
  };
  /** The `toolApproval` setting of `ai` 7, if you have one. */
  toolApproval?: object;
}

/** What an AI SDK schema makes of a value. */
export type AiSdkValidation = { success: true; value: unknown } | { success: false; error: Error };

/** Part of a user message in the OpenAI Agents SDK. */
export type OpenAIAgentsPart =
  | { type: "input_text"; text: string }
  | { type: "input_image"; image: string | { id: string } }
  | { type: "input_file"; file: string | { id: string }; filename?: string };

/** What to give the OpenAI Agents SDK's `run`. */
export type OpenAIAgentsInput = { role: "user"; content: OpenAIAgentsPart[] }[];

/** What the OpenAI Agents SDK's `run` resolves to with `stream: true`. */
export interface OpenAIAgentsRun extends AsyncIterable<{ type: string }> {
  readonly newItems: readonly object[];
  readonly completed: PromiseLike<unknown>;
}

/** The input of a LangGraph graph whose state has `messages`. */
export type LangGraphInput = Record<"messages", { role: string; content: string | { type: string }[] }[]>;

/** Codes of the `AguiError` that a model's stream throws when it does not hold a whole answer. */
export type ModelErrorCode =
  /** The stream stopped early. */
  | "model_incomplete"
  /** The answer reached the token limit or the end of the context window. */
  | "model_truncated"
  /** The provider refused or filtered the answer. */
  | "model_refused";
