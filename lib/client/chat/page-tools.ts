import type { Message, Tool, ToolCall, ToolMessage } from "@ag-ui/core";
import type { PageTool } from "../../../types/chat.js";
import { abortable } from "../timed-request.js";
import { uuid } from "../uuid.js";
import { callsIn } from "./calls.js";
import type { Ending } from "./thread-copy.js";

/** The page's tools. Each call runs once, however often the server restates it. */
export class PageTools {
  readonly definitions: Tool[];
  readonly #tools: Map<string, PageTool>;
  /** The results of the calls that the server was last waiting for. */
  #results = new Map<string, ToolMessage>();

  constructor(tools: readonly PageTool[]) {
    this.#tools = new Map(tools.map((tool) => [tool.name, tool]));
    this.definitions = tools.map((tool) => ({ ...tool, execute: undefined }));
  }

  /** Neither a reload nor a run that ends in interrupts names the calls that it leaves to the page. */
  pendingIn(messages: readonly Message[], { interrupts, takesResults }: Ending): ToolCall[] {
    if (!takesResults) return [];
    const asked = new Set(interrupts.map(({ toolCallId }) => toolCallId));
    return [...callsIn(messages, "waiting").values()].filter(
      ({ id, status, function: { name } }) => status === "waiting" && this.#tools.has(name) && !asked.has(id),
    );
  }

  hasRun({ id }: ToolCall): boolean {
    return this.#results.has(id);
  }

  async answer(calls: readonly ToolCall[], signal: AbortSignal): Promise<ToolMessage[]> {
    const results = await Promise.all(calls.map(async (call) => this.#results.get(call.id) ?? this.#run(call, signal)));
    this.#results = new Map(results.map((result) => [result.toolCallId, result]));
    return results;
  }

  async #run({ id: toolCallId, function: call }: ToolCall, signal: AbortSignal): Promise<ToolMessage> {
    const message = { id: uuid(), role: "tool", toolCallId } as const;
    try {
      const work = this.#tools.get(call.name)!.execute(JSON.parse(call.arguments || "{}"), { toolCallId, signal });
      const output = (await abortable(work, signal)) ?? "";
      return { ...message, content: typeof output === "string" ? output : JSON.stringify(output) };
    } catch (thrown) {
      signal.throwIfAborted();
      const error = (thrown instanceof Error ? thrown.message : String(thrown)) || "The tool failed.";
      return { ...message, content: error, error };
    }
  }
}
