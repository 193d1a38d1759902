import { type ContentPart, contentHasMedia, contentToText } from "@ag-ui/core";
import type { AguiEvent } from "../../types/protocol.js";

type Lost = (what: string) => void;

function flatten(content: string | ContentPart[], lost: Lost): string {
  if (contentHasMedia(content)) lost("media in tool results");
  return contentToText(content);
}

function asCustom(name: string, { type, ...value }: AguiEvent, lost: Lost): AguiEvent {
  lost("SUBAGENT_* events, sent as CUSTOM,");
  return { type: "CUSTOM", name, value };
}

/** Rewrites what no client from before 1.0 can read: subagent events, and tool results made of parts. */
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
      const messages = event.messages.map((message) =>
        message.role === "tool" ? { ...message, content: flatten(message.content, lost) } : message,
      );
      return { ...event, messages };
    }
    default:
      return event;
  }
}
