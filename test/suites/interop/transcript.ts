import { setTimeout } from "node:timers/promises";

/** A call with every result that it has, so that a missing or a doubled one shows. */
export const callLine = (name, results) => `${name}() -> ${results.join(" AND ") || "nothing"}`;

/** A subagent's lines are indented. */
export const nested = (line) => `  ${line}`;

export const isNested = (line) => line.startsWith(" ");

/** AG-UI messages as one line for each text and each call, in order. */
export function linesOf(messages) {
  const callIds = messages.flatMap(({ toolCalls = [] }) => toolCalls.map(({ id }) => id));
  const resultsOf = (id) => messages.filter(({ toolCallId }) => toolCallId === id).map(({ content }) => content);
  return messages.flatMap(({ role, content, toolCalls = [], toolCallId, subagentRunId }) => {
    if (role === "tool") return callIds.includes(toolCallId) ? [] : `stray result: ${content}`;
    const calls = toolCalls.map((call) => callLine(call.function.name, resultsOf(call.id)));
    const lines = content ? [`${role}: ${content}`, ...calls] : calls;
    return subagentRunId ? lines.map(nested) : lines;
  });
}

/** Retries assertions until they hold. These clients start runs by themselves, and have no common "settled" event. */
export async function eventually(check) {
  const deadline = Date.now() + 15_000;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await setTimeout(5);
    }
  }
}
