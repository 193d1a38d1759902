import { randomUUID } from "node:crypto";
import type { PipeItem } from "../../../types/agent.js";
import type { PromptSource } from "../../../types/providers.js";
import type { ToolResult } from "../../../types/run.js";
import { toContent } from "../../conversation/results.js";

/** A prompt of only the user's new message, since a framework has its own history and tools. */
export function newMessageOf({ messages, signal }: PromptSource): PromptSource {
  const last = messages.at(-1);
  return { messages: last?.role === "user" ? [last] : [], tools: [], context: [], clientInstructions: [], signal };
}

/**
 * A call that a framework ran, with its result. It is shown only once it has one: a framework may pause before any call, and a
 * call that is left open would be taken for the turn's own to settle.
 */
export function finishedCall(toolCallName: string, args: string, result: ToolResult): PipeItem[] {
  const toolCallId = randomUUID();
  return [
    { type: "TOOL_CALL_START", toolCallId, toolCallName },
    { type: "TOOL_CALL_ARGS", toolCallId, delta: args },
    { type: "TOOL_CALL_END", toolCallId },
    { type: "TOOL_CALL_RESULT", messageId: randomUUID(), toolCallId, ...toContent(result) },
  ];
}
