import { randomUUID } from "node:crypto";
import type { PipeItem } from "../../../types/agent.js";
import type { ToolResult } from "../../../types/run.js";
import { toContent } from "../../conversation/results.js";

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
