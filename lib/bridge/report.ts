import type { TokenUsage } from "@ag-ui/core";
import type { BusEvents } from "../../types/bus.js";
import type { ToolResult } from "../../types/run.js";
import { toContent } from "../conversation/results.js";
import type { Outcome } from "../conversation/waits.js";
import { exceeds, MAX_EVENT_BYTES } from "../protocol/abridge.js";
import { toJson } from "../protocol/json.js";
import { conformUsage } from "../protocol/shapes.js";
import { Violation } from "../protocol/violation.js";
import { failureOf } from "../turns/failures.js";
import type { Turn } from "../turns/turn.js";

// What the adapter and the bus both pass to a turn, checked and copied in one place.

/** The step that shows the whole turn. */
export const TURN_STEP = "turn";

export const NESTED_FRONTEND_CALL = { error: "A frontend tool cannot be called from inside another tool." };

export function textOf(content: unknown): string {
  if (typeof content === "string") return content;
  // A model's delta often has no text.
  if (content === undefined || content === null) return "";
  throw new Violation("content must be a string");
}

export function addUsage(turn: Turn, given: unknown): void {
  if (given === undefined || given === null) return;
  for (const entry of [toJson(given)].flat() as unknown[]) {
    conformUsage(entry, () => undefined);
    turn.addUsage(entry as TokenUsage);
  }
}

export function writeResult(turn: Turn, id: string, given: ToolResult): void {
  let result;
  try {
    result = toContent(given);
  } catch (err) {
    turn.runtime.log.error({ err, turnId: turn.id }, "a tool's output is not JSON");
    result = toContent({ error: "The tool's result could not be read." });
  }
  turn.write({ type: "result", id, result });
}

/** Has the history show an approver's edit of a call. */
export function showEdit(turn: Turn, { wait: { toolCallId: id }, response: { approved, editedArgs } }: Outcome): void {
  if (id !== undefined && approved === true && editedArgs !== undefined)
    turn.write({ type: "arguments", id, args: JSON.stringify(editedArgs) });
}

export function endTurn(turn: Turn, { result, error, usage }: Omit<BusEvents["agent.turn.end"], "turnId">): void {
  const { log } = turn.runtime;
  if (turn.ended) return;
  try {
    addUsage(turn, usage);
  } catch (err) {
    log.error({ err, turnId: turn.id }, "the usage on agent.turn.end was dropped");
  }
  if (error !== undefined && error !== null) return turn.fail(failureOf(error, log, turn.ids));
  try {
    result = toJson(result) ?? undefined;
    if (exceeds(result, MAX_EVENT_BYTES))
      throw new Violation("the result is about 8 MB or more, which no client could read");
  } catch (err) {
    return turn.fail(failureOf(err, log, turn.ids));
  }
  turn.finish(result);
}
