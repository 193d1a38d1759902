import type { ToolCall } from "@ag-ui/core";
import type { PipeItem, PipeResult, PipeSource } from "../../types/agent.js";
import type { BusEvents } from "../../types/bus.js";
import type { OutputEvent } from "../../types/protocol.js";
import { NOT_COMPLETED } from "../conversation/calls.js";
import { parseArguments } from "../conversation/results.js";
import { isObject } from "../protocol/json.js";
import { ignore, type Scope } from "./scope.js";

export function isSource(value: unknown): value is AsyncIterable<PipeItem> {
  return typeof (value as Partial<AsyncIterable<unknown>> | null | undefined)?.[Symbol.asyncIterator] === "function";
}

/** One reading of a source into a turn. */
export class Pipe {
  text = "";
  readonly #scope: Scope;
  /** The calls that are left to run, each under the id that the source gave it. */
  #calls: [sourceId: string | undefined, call: Readonly<ToolCall>][] = [];
  readonly #unclosed = new Set<string>();

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  get result(): PipeResult {
    const toolCalls = this.#calls.map(([, { id, function: call }]) => ({
      id,
      name: call.name,
      args: parseArguments(call.arguments),
    }));
    return { text: this.text, toolCalls };
  }

  /** Resolves to what the source returns. It stops reading, and closes the source, once the turn has ended. */
  async read(source: PipeSource, isLoop: boolean): Promise<unknown> {
    const scope = this.#scope;
    const { channel, live, turnId } = scope;
    // A string is iterable too, but by the character.
    const iterator = isSource(source)
      ? source[Symbol.asyncIterator]()
      : (typeof source === "string" ? [source] : source)[Symbol.iterator]();
    let closing: Promise<unknown> | undefined;
    const close = () => (closing ??= new Promise((resolve) => resolve(iterator.return?.())).catch(ignore));
    // A source that is waiting for its model is released now, not when its next item comes.
    const stopWatching = live.onAbort(() => void close());
    try {
      while (!live.ended) {
        const step = await iterator.next();
        if (step.done) return step.value;
        const item = step.value;
        if (isLoop) scope.yieldingCall = isObject(item) && "type" in item && item.type === "TOOL_CALL_CHUNK";
        if (typeof item === "string") {
          channel.emit("llm.stream.chunk", { turnId, content: item });
          if (!isLoop) this.text += item;
        } else if (item !== undefined && item !== null) {
          if (isObject(item) && "type" in item) this.#emit(item);
          else if (isObject(item) && "usage" in item) channel.emit("llm.usage", { turnId, usage: item.usage });
          else throw new TypeError("pipe: the source gave an item that is neither text, an AG-UI event nor { usage }");
        }
        if (live.congested) await live.drain();
      }
      return void (await close());
    } catch (error) {
      void close();
      // The loop will never be given these calls, and a client must not take them for its own to run.
      for (const [, { id }] of this.#calls) channel.emit("tool.result", { turnId, id, error: NOT_COMPLETED });
      this.#unclosed.clear();
      throw error;
    } finally {
      stopWatching();
      for (const toolCallId of this.#unclosed) this.#emit({ type: "TOOL_CALL_END", toolCallId });
      channel.emit("llm.stream.end", { turnId });
    }
  }

  #emit(event: OutputEvent): void {
    const payload: BusEvents["agui.event"] = { turnId: this.#scope.turnId, event };
    this.#scope.channel.emit("agui.event", payload);
    if (!payload.accepted) return;
    if (event.type === "TOOL_CALL_END" || event.type === "TOOL_CALL_RESULT") this.#unclosed.delete(event.toolCallId);
    if (event.type === "TOOL_CALL_START" && payload.call) this.#unclosed.add(event.toolCallId);
    if ("subagentRunId" in event && event.subagentRunId !== undefined) return;
    if (payload.call) this.#calls.push(["toolCallId" in event ? event.toolCallId : undefined, payload.call]);
    else if (event.type === "TEXT_MESSAGE_CONTENT" || event.type === "TEXT_MESSAGE_CHUNK")
      this.text += event.delta ?? "";
    // The source ran this call itself, as a provider does with its built-in tools.
    else if (event.type === "TOOL_CALL_RESULT") this.#calls = this.#calls.filter(([id]) => id !== event.toolCallId);
  }
}
