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
}

/** A model's stream, or the promise of it that an SDK returns. */
export type ModelStream<Chunk> = AsyncIterable<Chunk> | PromiseLike<AsyncIterable<Chunk>>;

/** Text, which all three APIs spell alike. */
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
  | { type: "document"; source: AnthropicSource<"application/pdf"> };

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
export type AiSdkUserPart = TextBlock | { type: "file"; data: string; mediaType: string };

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
  | { type: "file-data"; data: string; mediaType: string }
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
}

/** Codes of the `AguiError` that a model's stream throws when it does not hold a whole answer. */
export type ModelErrorCode =
  /** The stream stopped early. */
  | "model_incomplete"
  /** The answer reached the token limit or the end of the context window. */
  | "model_truncated"
  /** The provider refused or filtered the answer. */
  | "model_refused";
