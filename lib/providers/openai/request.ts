import type {
  OpenAIMessage,
  OpenAIPart,
  OpenAIRequest,
  PromptOptions,
  PromptSource,
  ProviderOptions,
} from "../../../types/providers.js";
import { optionsChecker, strictObject } from "../../options/check.js";
import { isObject } from "../../protocol/json.js";
import { isImage, type Media, PDF, plainText } from "../content.js";
import { promptKeys, providerKeys } from "../options.js";
import { buildPrompt, type Entry, type ReplyPart } from "../prompt.js";

const checkOptions = optionsChecker("toOpenAI", strictObject({ ...promptKeys, ...providerKeys }));

const AUDIO_FORMATS = new Map<string, "wav" | "mp3">([
  ["audio/wav", "wav"],
  ["audio/mpeg", "mp3"],
]);

function userMedia({ source, value, mimeType }: Media): OpenAIPart | undefined {
  if (source === "file") return mimeType === PDF ? { type: "file", file: { file_id: value } } : undefined;
  const url = source === "url" ? value : `data:${mimeType};base64,${value}`;
  if (isImage(mimeType)) return { type: "image_url", image_url: { url } };
  if (source === "url") return undefined;
  if (mimeType === PDF) return { type: "file", file: { filename: "document.pdf", file_data: url } };
  const format = AUDIO_FORMATS.get(mimeType);
  return format && { type: "input_audio", input_audio: { data: value, format } };
}

/** A client can write `extra_content`, so nothing of it goes back but Gemini's signature. */
function signatureIn(extra: unknown) {
  const { thought_signature } = isObject(extra) && isObject(extra.google) ? extra.google : {};
  return typeof thought_signature === "string" && { extra_content: { google: { thought_signature } } };
}

function assistantMessage(parts: ReplyPart[]): OpenAIMessage {
  const message: OpenAIMessage = {
    role: "assistant",
    content: plainText(parts.filter(({ type }) => type === "text")) || null,
  };
  for (const part of parts) {
    const { field, extra_content } = part.signature ?? {};
    if (part.type === "call") {
      (message.tool_calls ??= []).push({
        id: part.id,
        type: "function",
        function: { name: part.name, arguments: JSON.stringify(part.args) },
        ...signatureIn(extra_content),
      });
    } else if (part.type === "reasoning" && (field === "reasoning_content" || field === "reasoning")) {
      message[field] = (message[field] ?? "") + part.text;
    }
  }
  return message;
}

function toMessages({ role, parts }: Entry<OpenAIPart, never>): OpenAIMessage[] {
  if (role === "user") return [{ role, content: plainText(parts) ?? parts }];
  if (role === "assistant") return [assistantMessage(parts)];
  return parts.map(({ id, failed, content }) => ({
    role,
    tool_call_id: id,
    // With no media in a result, its content is always text.
    content: (failed ? "Error: " : "") + (content as string),
  }));
}

/**
 * The turn's history, tools and context as a streaming Chat Completions request.
 *
 * @example
 * openai.chat.completions.create({ model, ...toOpenAI(turn, { system }) }, { signal: turn.signal });
 */
export function toOpenAI(turn: PromptSource, options: PromptOptions & ProviderOptions = {}): OpenAIRequest {
  checkOptions(options);
  const { provider = "openai" } = options;
  const { system, entries, tools } = buildPrompt<OpenAIPart, never>(
    turn,
    { ...options, provider },
    { issuer: `openai/${provider}`, callId: /^.{1,40}$/, userMedia, resultMedia: () => undefined },
  );
  const messages = entries.flatMap(toMessages);
  return {
    messages: system ? [{ role: "system", content: system }, ...messages] : messages,
    ...(tools && { tools: tools.map((tool) => ({ type: "function", function: tool })) }),
    stream: true,
    stream_options: { include_usage: true },
  };
}
