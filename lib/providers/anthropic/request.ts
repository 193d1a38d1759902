import type {
  AnthropicBlock,
  AnthropicPart,
  AnthropicRequest,
  AnthropicSource,
  PromptOptions,
  PromptSource,
  ProviderOptions,
} from "../../../types/providers.js";
import { optionsChecker, strictObject } from "../../options/check.js";
import { IMAGE_TYPES, type Media, PDF } from "../content.js";
import { promptKeys, providerKeys } from "../options.js";
import { buildPrompt, type Entry, type ReplyPart } from "../prompt.js";

const checkOptions = optionsChecker("toAnthropic", strictObject({ ...promptKeys, ...providerKeys }));

function linked({ source, value }: Media): AnthropicSource<never> {
  return source === "url" ? { type: "url", url: value } : { type: "file", file_id: value };
}

function sourceOf<MediaType>(media: Media, media_type: MediaType): AnthropicSource<MediaType> {
  return media.source === "data" ? { type: "base64", media_type, data: media.value } : linked(media);
}

function mediaBlock(media: Media): AnthropicPart | undefined {
  if (media.mimeType === PDF) return { type: "document", source: sourceOf(media, PDF) };
  if (media.mimeType === "image/*") return { type: "image", source: linked(media) };
  const imageType = IMAGE_TYPES.find((type) => type === media.mimeType);
  return imageType && { type: "image", source: sourceOf(media, imageType) };
}

function replyBlocks(part: ReplyPart): AnthropicBlock[] {
  if (part.type === "text") return [{ type: "text", text: part.text }];
  if (part.type === "call") return [{ type: "tool_use", id: part.id, name: part.name, input: part.args }];
  const { signature, data } = part.signature ?? {};
  if (typeof data === "string") return [{ type: "redacted_thinking", data }];
  // The API refuses thinking that it did not sign.
  return typeof signature === "string" ? [{ type: "thinking", thinking: part.text, signature }] : [];
}

function toBlocks({ role, parts }: Entry<AnthropicPart, AnthropicPart>): AnthropicBlock[] {
  if (role === "user") return parts;
  if (role === "assistant") return parts.flatMap(replyBlocks);
  return parts.map(({ id, content, failed }) => ({
    type: "tool_result",
    tool_use_id: id,
    content,
    ...(failed && { is_error: true }),
  }));
}

/**
 * The turn's history, tools and context as a streaming Messages request.
 *
 * @example
 * anthropic.messages.create({ model, max_tokens: 4096, ...toAnthropic(turn, { system }) }, { signal: turn.signal });
 */
export function toAnthropic(turn: PromptSource, options: PromptOptions & ProviderOptions = {}): AnthropicRequest {
  checkOptions(options);
  const { provider = "anthropic" } = options;
  const { system, entries, tools } = buildPrompt(
    turn,
    { ...options, provider },
    { issuer: `anthropic/${provider}`, callId: /^[\w-]{1,64}$/, userMedia: mediaBlock, resultMedia: mediaBlock },
  );
  const messages: AnthropicRequest["messages"] = [];
  for (const entry of entries) {
    const role = entry.role === "assistant" ? "assistant" : "user";
    const last = messages.at(-1);
    if (last?.role === role) last.content = last.content.concat(toBlocks(entry));
    else messages.push({ role, content: toBlocks(entry) });
  }
  return {
    ...(system && { system }),
    messages,
    ...(tools && { tools: tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })) }),
    stream: true,
  };
}
