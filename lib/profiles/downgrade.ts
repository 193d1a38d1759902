import { type ContentPart, contentHasMedia, contentToText, type Message } from "@ag-ui/core";
import type { AguiEvent } from "../../types/protocol.js";

type Lost = (what: string) => void;

function flatten(content: string | ContentPart[], lost: Lost): string {
  if (contentHasMedia(content)) lost("media in tool results");
  return contentToText(content);
}

/** Before 1.0, a provider's file handle was the `id` of a `binary` part. */
function downgradePart(part: ContentPart): ContentPart {
  if (part.type === "text" || part.source.type !== "file") return part;
  const { value: id, mimeType = "application/octet-stream" } = part.source;
  const { filename } = (part.metadata ?? {}) as { filename?: unknown };
  return { type: "binary", id, mimeType, filename } as unknown as ContentPart;
}

function downgradeMessage(message: Message, lost: Lost): Message {
  if (message.role === "tool") return { ...message, content: flatten(message.content, lost) };
  if (message.role !== "user" || typeof message.content === "string") return message;
  return { ...message, content: message.content.map(downgradePart) };
}

function asCustom(name: string, { type, ...fields }: AguiEvent, lost: Lost): AguiEvent {
  lost("SUBAGENT_* events, sent as CUSTOM,");
  return { type: "CUSTOM", name, value: (fields.rawEvent as unknown) ?? fields };
}

/** Rewrites what no client from before 1.0 can read: subagent events, file handles, and tool results made of parts. */
export function downgrade(event: AguiEvent, lost: Lost): AguiEvent {
  switch (event.type) {
    case "SUBAGENT_STARTED":
      return asCustom("subagent.started", event, lost);
    case "SUBAGENT_FINISHED":
      return asCustom(event.outcome?.type === "suspended" ? "subagent.suspended" : "subagent.complete", event, lost);
    case "SUBAGENT_ERROR": {
      const { message: error, ...rest } = event;
      return asCustom("subagent.complete", { ...rest, error } as unknown as AguiEvent, lost);
    }
    case "TOOL_CALL_RESULT":
      return { ...event, content: flatten(event.content, lost) };
    case "MESSAGES_SNAPSHOT": {
      const messages = event.messages.map((message) => downgradeMessage(message, lost));
      return { ...event, messages };
    }
    default:
      return event;
  }
}
