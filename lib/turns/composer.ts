import type { Message } from "@ag-ui/core";
import type { AguiEvent } from "../../types/protocol.js";
import type { Call } from "../conversation/calls.js";
import { interimResult } from "../conversation/results.js";
import { HostEvents } from "./host-events.js";
import type { Input, Mark, Output } from "./output.js";
import type { Runtime } from "./runtime.js";
import { ToolCalls } from "./tool-calls.js";
import { type Workspace, Writer } from "./writer.js";

/** Turns what the agent writes into messages, state and calls in a workspace, and into events. It knows nothing of waiting or storing. */
export class Composer {
  readonly writer: Writer;
  readonly toolCalls: ToolCalls;
  /** Whether something that clients were sent has been changed, so that they need a snapshot. */
  revised = false;
  readonly #space: Workspace;
  readonly #runtime: Runtime;
  #hostEvents?: HostEvents;
  #step?: string;

  constructor(
    space: Workspace,
    send: (event: AguiEvent) => void,
    isFrontend: (name: string) => boolean,
    runtime: Runtime,
  ) {
    this.#space = space;
    this.#runtime = runtime;
    this.writer = new Writer(space, send);
    this.toolCalls = new ToolCalls(space, this.writer, isFrontend, () => (this.revised = true));
  }

  get mark(): Mark {
    const last = this.#space.transcript.messages.at(-1);
    const calls = last?.role === "assistant" ? last.toolCalls?.length : 0;
    return {
      messageId: last?.id,
      length: typeof last?.content === "string" ? last.content.length : 0,
      calls: calls ?? 0,
    };
  }

  /** Whether a call's arguments are still on their way. */
  get isStreamingCall(): boolean {
    this.#hostEvents?.endWholeCalls();
    return this.writer.ordering.open.some(({ type }) => type === "TOOL_CALL_START");
  }

  /** Returns the call that the output opened or invoked, if it did. Throws for one that is malformed or out of order. */
  apply(output: Output): Call | undefined {
    const { writer, toolCalls } = this;
    switch (output.type) {
      case "text":
        return void writer.text(output.delta, output.owner);
      case "reasoning":
        return void writer.reasoning(output.delta, output.owner);
      case "message":
        return void writer.output(output.content, output.streamed, output.owner);
      case "endMessage":
        writer.endMessage(output.owner);
        return void this.#hostEvents?.endChunks(output.owner);
      case "step":
        return void this.#startStep(output.name);
      case "event":
        return (this.#hostEvents ??= new HostEvents(this.#space, writer, toolCalls, this.#runtime)).accept(
          output.event,
          output.owner,
        );
      case "invoke":
        return toolCalls.invoke(output);
      case "arguments":
        return void toolCalls.setArguments(output.id, output.args);
      case "result":
        return void toolCalls.finish(output.id, output.result);
      case "withdraw":
        return void this.#withdraw(output.since);
    }
  }

  pause(interim: Extract<Input, { type: "pause" }>["interim"]): void {
    const { calls } = this.#space;
    for (const [id, why] of interim) {
      const call = calls.get(id);
      if (!call || call.interim) continue;
      this.writer.result(id, interimResult(why));
      calls.update(call, { interim: true });
    }
    this.writer.endMessages();
  }

  /** Takes back the messages and calls that are still being streamed. */
  withdrawUnfinished(): void {
    const { transcript } = this.#space;
    for (const opener of this.writer.ordering.open) {
      if (opener.type === "TOOL_CALL_START") this.#removeCall(opener.toolCallId);
      else if (opener.type.endsWith("MESSAGE_START") && "messageId" in opener)
        transcript.remove(transcript.message(opener.messageId));
    }
  }

  #startStep(stepName: string): void {
    const { writer } = this;
    const last = this.#step;
    if (last !== undefined && writer.ordering.isOpen("step", `:${last}`))
      writer.commit({ type: "STEP_FINISHED", stepName: last });
    writer.commit({ type: "STEP_STARTED", stepName });
    this.#step = stepName;
  }

  /** A subagent's work stays, and so does a call that has been invoked or answered, since it may have taken effect. */
  #withdraw({ messageId, length, calls: callCount }: Mark): void {
    const { transcript, calls } = this.#space;
    this.#hostEvents?.endChunks(undefined);
    this.writer.endStreaming(({ subagentRunId }) => subagentRunId === undefined);
    const at = transcript.messages.findLastIndex(({ id }) => id === messageId);
    if (at < 0 && messageId !== undefined) return;
    for (const message of transcript.messages.slice(Math.max(0, at))) {
      if (message.subagentRunId !== undefined || (message.role !== "assistant" && message.role !== "reasoning"))
        continue;
      const isMarked = message.id === messageId;
      const own = (message.role === "assistant" && message.toolCalls?.slice(isMarked ? callCount : 0)) || [];
      for (const { id } of own) if (calls.get(id)?.stage === "announced") this.#removeCall(id);
      const content = message.content?.slice(0, isMarked ? length : 0);
      const index = transcript.messages.lastIndexOf(message);
      if (index < 0 || (isMarked && content === message.content)) continue;
      transcript.remove(message);
      if (content || (message.role === "assistant" && message.toolCalls?.length))
        transcript.insert({ ...message, content } as Message, index);
    }
    this.revised = true;
  }

  #removeCall(id: string): void {
    const { transcript, calls } = this.#space;
    const call = calls.get(id);
    transcript.removeCall(id);
    if (call) calls.finish(call);
  }
}
