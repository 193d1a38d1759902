import type { ContentPart, TokenUsage } from "@ag-ui/core";
import { ContentPartSchema, EventSchema, RunAgentInputSchema, TokenUsageSchema } from "@ag-ui/core/schemas";
import type { AguiEvent, RunInput } from "../../types/protocol.js";
import { conformer, type OnRemoved } from "./conform.js";
import { isObject, type JsonObject } from "./json.js";

/** Cleans an event in place. `false` means that the event as a whole is unknown, and is to be dropped. */
export const conformEvent = conformer<AguiEvent>(EventSchema);

export const conformUsage = conformer<TokenUsage>(TokenUsageSchema);

const conformRunInput = conformer<RunInput>(RunAgentInputSchema);

/** Cleans a run's input in place, and returns it. */
export function conformInput(input: unknown, removed: OnRemoved): RunInput {
  if (isObject(input)) upgradeBinaryParts(input.messages);
  conformRunInput(input, removed);
  const checked = input as RunInput;
  checked.tools ??= [];
  checked.context ??= [];
  return checked;
}

export function isContentParts(value: unknown): value is ContentPart[] {
  return Array.isArray(value) && value.length > 0 && value.every(isContentPart);
}

/** Exactly a part: data that merely resembles one, with more keys, would lose them on the wire. */
function isContentPart(value: unknown): boolean {
  if (!isObject(value) || !Object.keys(value).every((key) => PART_KEYS.has(key))) return false;
  return ContentPartSchema.safeParse(value).success;
}

const PART_KEYS = new Set(ContentPartSchema.options.flatMap((option) => Object.keys(option.shape)));

/** Rewrites, in place, the `binary` parts that peers sent before 1.0 had a part for each kind of media. */
export function upgradeBinaryParts(messages: unknown): void {
  if (!Array.isArray(messages)) return;
  for (const message of messages) {
    if (!isObject(message) || !Array.isArray(message.content)) continue;
    message.content = message.content.map((part: unknown) =>
      isObject(part) && part.type === "binary" ? upgradeBinary(part) : part,
    );
  }
}

function upgradeBinary({ mimeType, data, url, id, filename }: JsonObject): JsonObject {
  const family = /^(image|audio|video)\//.exec(typeof mimeType === "string" ? mimeType : "")?.[1];
  const source = { type: data ? "data" : url ? "url" : "file", value: data || url || id, mimeType };
  return { type: family ?? "document", source, ...(filename ? { metadata: { filename } } : {}) };
}
