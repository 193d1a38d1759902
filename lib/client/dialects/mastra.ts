import type { TokenUsage } from "@ag-ui/core";
import type { RunResult } from "../../../types/client.js";
import { isObject } from "../../protocol/json.js";
import { objectsIn } from "../../protocol/omitted.js";
import { asText, type Deliver, type Dialect } from "./dialect.js";

/** Mastra holds an interrupted call back, and says what it is only in the interrupt's metadata. */
export function mastra(deliver: Deliver): Dialect {
  return {
    accept(event) {
      if (event.type !== "RUN_FINISHED" || !isObject(event.outcome)) return deliver(event);
      for (const interrupt of objectsIn(event.outcome.interrupts)) {
        const about = isObject(interrupt.metadata) && interrupt.metadata.mastra;
        if (!isObject(about) || typeof about.toolName !== "string") continue;
        const call = `${about.toolName} with ${asText(about.args ?? {})}`;
        interrupt.message ??=
          interrupt.reason === "mastra:tool_approval"
            ? `Run ${call}?`
            : `${call} asks: ${asText(about.suspendPayload)}`;
      }
      deliver(event);
    },
  };
}

/** What a run used by itself. Mastra's counts include those of the run that it continues, which is `asked`. */
export function newUsageIn({ usage }: RunResult, asked: RunResult | undefined): TokenUsage[] {
  // A subagent's interrupt may have come through another server, which has done this already.
  if (!asked?.interrupts.some(({ metadata, subagentRunId }) => metadata?.mastra && !subagentRunId)) return usage;
  return usage.map((entry) => {
    const before = asked.usage.find(({ provider, model }) => provider === entry.provider && model === entry.model);
    const fresh: Record<string, unknown> = { ...entry };
    for (const [name, counted] of Object.entries(before ?? {})) {
      const count = fresh[name];
      if (typeof count === "number" && typeof counted === "number") fresh[name] = Math.max(0, count - counted);
    }
    return fresh;
  });
}
