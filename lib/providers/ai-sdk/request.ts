import type { JsonSchema } from "../../../types/protocol.js";
import type {
  AiSdkMessage,
  AiSdkMetadata,
  AiSdkOutput,
  AiSdkOutputPart,
  AiSdkReplyPart,
  AiSdkRequest,
  AiSdkTool,
  AiSdkUserPart,
  PromptOptions,
  PromptSource,
} from "../../../types/providers.js";
import { optionsChecker, strictObject } from "../../options/check.js";
import { isObject, type JsonObject } from "../../protocol/json.js";
import { isImage, type Media } from "../content.js";
import { promptKeys } from "../options.js";
import { buildPrompt, type Entry, type ReplyPart, type Result } from "../prompt.js";

const SIGNATURE_KEYS = new Set(["signature", "redactedData", "thoughtSignature", "reasoningEncryptedContent"]);

const checkOptions = optionsChecker("toAiSdk", strictObject(promptKeys));

function userMedia({ source, value, mimeType }: Media): AiSdkUserPart | undefined {
  return source === "file" ? undefined : { type: "file", data: value, mediaType: mimeType };
}

function resultMedia({ source, value, mimeType }: Media): AiSdkOutputPart | undefined {
  if (source === "file") return undefined;
  const kind = isImage(mimeType) ? "image" : "file";
  return source === "url"
    ? { type: `${kind}-url`, url: value }
    : { type: `${kind}-data`, data: value, mediaType: mimeType };
}

/** A client can write these, so only values that the provider verifies go back: no setting, and no stored item's id. */
function signaturesIn(metadata: JsonObject = {}): AiSdkMetadata | undefined {
  const signed = Object.entries(metadata).flatMap(([provider, values]) => {
    const kept = Object.entries(isObject(values) ? values : {}).filter(
      ([key, value]) => SIGNATURE_KEYS.has(key) && typeof value === "string",
    );
    return kept.length > 0 ? [[provider, Object.fromEntries(kept)]] : [];
  });
  return signed.length > 0 ? (Object.fromEntries(signed) as AiSdkMetadata) : undefined;
}

function replyPart({ signature, ...part }: ReplyPart): AiSdkReplyPart {
  const providerOptions = signaturesIn(signature);
  return {
    ...(part.type === "call"
      ? { type: "tool-call", toolCallId: part.id, toolName: part.name, input: part.args }
      : part),
    ...(providerOptions && { providerOptions }),
  };
}

function outputOf({ failed, content: value }: Result<AiSdkOutputPart>): AiSdkOutput {
  return typeof value === "string" ? { type: failed ? "error-text" : "text", value } : { type: "content", value };
}

function toMessage({ role, parts }: Entry<AiSdkUserPart, AiSdkOutputPart>): AiSdkMessage {
  if (role === "user") return { role, content: parts };
  if (role === "assistant") return { role, content: parts.map(replyPart) };
  return {
    role,
    content: parts.map((result) => ({
      type: "tool-result",
      toolCallId: result.id,
      toolName: result.name,
      output: outputOf(result),
    })),
  };
}

/**
 * The SDK edits a schema in place, closing every object whose `additionalProperties` is not itself a schema. So it
 * gets a copy, in which an object that is meant to take any key says so with `{}`.
 */
function copyForSdk(schema: JsonSchema): JsonSchema {
  return JSON.parse(JSON.stringify(schema), (_, node: unknown) => {
    const open = isObject(node) && node.type === "object" && (node.additionalProperties ?? !node.properties) === true;
    return open ? { ...node, additionalProperties: {} } : node;
  }) as JsonSchema;
}

/** It accepts any arguments, because `turn.callTool` checks them and tells the model what was wrong. */
function toTool(description: string, parameters: JsonSchema): AiSdkTool {
  const copy = () => copyForSdk(parameters);
  return {
    description,
    inputSchema: {
      "~standard": {
        version: 1,
        vendor: "agui-middleware",
        validate: (value) => ({ value }),
        jsonSchema: { input: copy, output: copy },
      },
    },
  };
}

/**
 * The turn's history, tools, context and signal as options for the AI SDK's `streamText`.
 *
 * @example
 * streamText({ model, ...toAiSdk(turn, { system }) });
 */
export function toAiSdk(turn: PromptSource, options: PromptOptions = {}): AiSdkRequest {
  checkOptions(options);
  const { system, entries, tools } = buildPrompt(turn, options, {
    issuer: "ai-sdk",
    callId: /^[\w-]{1,40}$/,
    userMedia,
    resultMedia,
  });
  return {
    ...(system && { system }),
    messages: entries.map(toMessage),
    ...(tools && {
      tools: Object.fromEntries(tools.map((tool) => [tool.name, toTool(tool.description, tool.parameters)])),
    }),
    abortSignal: turn.signal,
    experimental_download: (files) => Promise.resolve(files.map(() => null)),
  };
}
