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
import { dropUnfitThinking } from "../binding.js";
import { IMAGE_TYPES, PDF } from "../file-format.js";
import { CLAUDE_LIMITS, type Media } from "../media.js";
import { CLAUDE_KEY } from "../names.js";
import { promptKeys, providerKeys } from "../options.js";
import { buildPrompt } from "../prompt.js";
import type { ReplyPart, Result, Step } from "../steps.js";
import { leaveFingerprint } from "./fingerprint.js";

const checkOptions = optionsChecker("toAnthropic", strictObject({ ...promptKeys, ...providerKeys }));

function linked({ source, value }: Media): AnthropicSource<never> {
  return source === "url" ? { type: "url", url: value } : { type: "file", file_id: value };
}

function sourceOf<MediaType>(media: Media, media_type: MediaType): AnthropicSource<MediaType> {
  return media.source === "data" ? { type: "base64", media_type, data: media.value } : linked(media);
}

function mediaBlock(media: Media): AnthropicPart | undefined {
  if (media.mimeType === PDF)
    return { type: "document", source: sourceOf(media, PDF), ...(media.name && { title: media.name }) };
  if (media.mimeType === "image/*") return { type: "image", source: linked(media) };
  const imageType = IMAGE_TYPES.find((type) => type === media.mimeType);
  return imageType && { type: "image", source: sourceOf(media, imageType) };
}

function replyBlocks(part: ReplyPart): AnthropicBlock[] {
  if (part.type === "text") return [{ type: "text", text: part.text }];
  if (part.type === "call")
    return [{ type: "tool_use", id: part.id, name: part.name, input: JSON.parse(part.json) as unknown }];
  const { signature, data } = part.signature ?? {};
  if (typeof data === "string") return [{ type: "redacted_thinking", data }];
  // The API refuses thinking that it did not sign.
  return typeof signature === "string" ? [{ type: "thinking", thinking: part.text, signature }] : [];
}

function resultBlock({ id, content, failed }: Result<AnthropicPart>): AnthropicBlock {
  return { type: "tool_result", tool_use_id: id, content, ...(failed && { is_error: true }) };
}

/** Results open the user's message. */
function toMessages(steps: Step<AnthropicPart, AnthropicPart>[]): AnthropicRequest["messages"] {
  const messages: AnthropicRequest["messages"] = [];
  for (const step of steps) {
    const last = messages.at(-1);
    if (step.role === "assistant") {
      messages.push({ role: "assistant", content: step.parts.flatMap(replyBlocks) });
      if (step.results.length > 0) messages.push({ role: "user", content: step.results.map(resultBlock) });
    } else if (last?.role === "user") last.content = last.content.concat(step.parts);
    else messages.push({ role: "user", content: step.parts });
  }
  return messages;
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
  const prompt = buildPrompt(
    turn,
    { ...options, provider },
    {
      issuer: `anthropic/${provider}`,
      callId: /^[\w-]{1,64}$/,
      argumentKey: CLAUDE_KEY,
      limits: CLAUDE_LIMITS,
      userMedia: mediaBlock,
      resultMedia: mediaBlock,
    },
  );
  leaveFingerprint(dropUnfitThinking(prompt, turn.signal, ({ type }) => type === "reasoning"));
  const { system, steps, tools } = prompt;
  return {
    ...(system && { system }),
    messages: toMessages(steps),
    ...(tools && { tools: tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })) }),
    stream: true,
  };
}
