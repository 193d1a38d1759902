import type { AguiEvent, EventOf } from "../../types/protocol.js";

export type Delta = EventOf<"TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT" | "TOOL_CALL_ARGS">;

export function isDelta(event: AguiEvent): event is Delta {
  const { type } = event;
  return type === "TEXT_MESSAGE_CONTENT" || type === "REASONING_MESSAGE_CONTENT" || type === "TOOL_CALL_ARGS";
}

/** Whether an event is a delta that says nothing but its text, so that it can be merged with its neighbours. */
export function isPlainDelta(event: AguiEvent): event is Delta {
  return (
    isDelta(event) && event.metadata === undefined && event.rawEvent === undefined && event.timestamp === undefined
  );
}

const itemOf = (delta: Delta): string => (delta.type === "TOOL_CALL_ARGS" ? delta.toolCallId : delta.messageId);

export function isSameItem(one: Delta, other: Delta): boolean {
  if (one === other) return true;
  return one.type === other.type && itemOf(one) === itemOf(other) && one.subagentRunId === other.subagentRunId;
}
