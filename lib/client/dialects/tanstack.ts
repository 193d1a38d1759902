import { aggregateTokenUsage, type TokenUsage } from "@ag-ui/core";
import { isObject, type JsonObject } from "../../protocol/json.js";
import { objectsIn } from "../../protocol/omitted.js";
import { checkPending } from "../limits.js";
import { declaresVersion, type Deliver, type Dialect } from "./dialect.js";

function marksOf({ metadata }: JsonObject): JsonObject | undefined {
  return isObject(metadata) && isObject(metadata.tanstack) ? metadata.tanstack : undefined;
}

/** Whether a `RUN_FINISHED` may end only a model's call, with the tools that it asked for still to run. */
function endsStep(event: JsonObject): boolean {
  const marks = marksOf(event);
  return marks?.finishReason === "tool_calls" && !marks.loopStopped && event.outcome == null;
}

/**
 * TanStack AI sends `RUN_FINISHED` after each call to the model, runs approved tools before `RUN_STARTED`, and gives a
 * result the id of the message that made the call.
 */
export function tanstack(deliver: Deliver): Dialect {
  /** What approved tools sent ahead of the run. It is `undefined` once anything else has come. */
  let early: JsonObject[] | undefined = [];
  let isTanstack = false;
  let stepEnd: JsonObject | undefined;
  let usage: TokenUsage[] = [];

  function count(event: JsonObject): void {
    const entries = [...usage, ...objectsIn(event.usage)];
    checkPending(entries.length, "usage entries");
    usage = aggregateTokenUsage(entries);
    if (usage.length > 0) event.usage = usage;
  }

  function rewrite(event: JsonObject): void {
    const { type, toolCallId } = event;
    if (type === "TOOL_CALL_RESULT" && typeof toolCallId === "string") event.messageId = `${toolCallId}:result`;
    else if (type === "RUN_FINISHED" || type === "RUN_ERROR") count(event);
    stepEnd = type === "RUN_FINISHED" && endsStep(event) ? event : undefined;
    if (!stepEnd) deliver(event);
  }

  function end(): void {
    for (const event of early ?? []) deliver(event);
    if (stepEnd) deliver(stepEnd);
    early = stepEnd = undefined;
  }

  function start(event: JsonObject): void {
    const ahead = early ?? [];
    // A continuation that does not reach the model has no marks, but always names the run that it continues.
    const continues = ahead.length > 0 && event.parentRunId != null;
    isTanstack = !declaresVersion(event) && (marksOf(event) !== undefined || continues);
    if (isTanstack) early = undefined;
    end();
    usage = [];
    deliver(event);
    ahead.forEach(rewrite);
  }

  return {
    end,
    accept(event) {
      if (event.type === "RUN_STARTED") return start(event);
      if (early && (event.type === "TOOL_CALL_RESULT" || event.type === "CUSTOM")) return void early.push(event);
      if (early) end();
      if (isTanstack) rewrite(event);
      else deliver(event);
    },
  };
}
