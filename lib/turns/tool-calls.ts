import { randomUUID } from "node:crypto";
import type { Tool as ToolDefinition } from "@ag-ui/core";
import type { BusEvents } from "../../types/bus.js";
import type { ToolResult } from "../../types/run.js";
import { type Call, NOT_COMPLETED } from "../conversation/calls.js";
import type { ResultContent } from "../conversation/results.js";
import { quote, Violation } from "../protocol/violation.js";
import type { TurnCore } from "./core.js";
import type { Questions } from "./questions.js";

type Turn = TurnCore & { readonly questions: Questions };

type Invocation = BusEvents["tool.invoke"];

/** The catalogue queries that the middleware makes itself, to learn the server's tools. */
const probes = new WeakSet<object>();

/** Follows a turn's calls from invocation to result, and plays the executor of those that the client runs. */
export class ToolCalls {
  readonly #turn: Turn;
  #advertised: readonly ToolDefinition[] = [];
  #offered?: ToolDefinition[];

  constructor(turn: Turn) {
    this.#turn = turn;
  }

  advertise(tools: readonly ToolDefinition[]): void {
    // Frontend tools come after the server's, which keeps the start of a prompt the same for every client.
    if (tools.length > 0) this.#turn.runtime.channel.listenLast("tool.catalog.query");
    this.#advertised = tools;
    this.#offered = undefined;
  }

  get frontendTools(): readonly ToolDefinition[] {
    if (this.#advertised.length === 0) return this.#advertised;
    if (!this.#offered) {
      const probe = { turnId: this.#turn.id, tools: [] as ToolDefinition[] };
      probes.add(probe);
      this.#turn.runtime.channel.emit("tool.catalog.query", probe);
      this.#offered = this.#unshadowing(this.#advertised, probe.tools);
    }
    return this.#offered;
  }

  isFrontend(name: string): boolean {
    return this.frontendTools.some((tool) => tool.name === name);
  }

  /** A tool that the host lists in its own query is a server tool from then on. */
  extendCatalog(query: BusEvents["tool.catalog.query"]): void {
    if (probes.has(query)) return;
    this.#offered = this.#unshadowing(this.frontendTools, query.tools);
    query.tools.push(...this.#offered);
  }

  invoke(invocation: Invocation): void {
    const { conversation, writer, facts } = this.#turn;
    const { id, name, handled, parentCallId } = invocation;
    if (typeof id !== "string" || typeof name !== "string") throw new Violation("id and name must be strings");
    const given = invocation.arguments ?? {};
    const args = typeof given === "string" ? given : (JSON.stringify(given) ?? "{}");
    const namesakes = conversation.calls.named(id).filter((call) => call.name === name);
    const announced = namesakes.find((call) => !call.started);
    const repeated = announced || handled ? undefined : namesakes.find((call) => call.args === args);
    const frontend = (invocation.frontend ??= (announced ?? repeated)?.frontend || this.isFrontend(name));
    invocation.handled ||= frontend;
    if (repeated) return;
    // Announced, it would be run by the client after the loop had been told that it failed.
    if (frontend && parentCallId !== undefined) {
      if (handled) invocation.id = writer.mint("call");
      return this.#answer(invocation.id, name, { error: "A frontend tool cannot be called from inside another tool." });
    }

    const call = announced ?? this.#announce(invocation, args, frontend);
    if (writer.ordering.isOpen("tool call", call.id)) writer.commit({ type: "TOOL_CALL_END", toolCallId: call.id });
    // The adapter reads the id back, so that calls which the model gave one id can be told apart.
    if (handled) invocation.id = call.id;
    const requestedBy = call.requestedBy ?? (facts.principal && { ...facts.principal, claims: {} });
    Object.assign(call, { started: true, frontend, args, requestedBy });
    if (handled) conversation.calls.dropAlias(call);
    if (frontend) this.#awaitClient(call);
    else this.#disown(call);
    this.#turn.reconsider();
  }

  /** Takes the host's result for one of its calls. */
  finish(hostId: string, result: ResultContent): void {
    const { conversation, writer, questions, thread } = this.#turn;
    const { calls, transcript, waits } = conversation;
    const [call] = calls.named(hostId);
    if (!call) {
      if (calls.get(hostId) || !transcript.call(hostId) || transcript.resultOf(hostId)) {
        throw new Violation(`no call ${quote(hostId)} is waiting for a result`);
      }
      return writer.result(hostId, result);
    }
    if (call.frontend && call.started) {
      // The protocol leaves a frontend call's result to the client, so only the model hears this one.
      conversation.setError(call, typeof result.content === "string" ? result.content : NOT_COMPLETED);
    } else {
      this.#disown(call);
      writer.result(call.id, result);
    }
    calls.finish(call);
    for (const wait of waits.open.filter(({ toolCallId, spawnerId }) => (toolCallId ?? spawnerId) === call.id))
      questions.withdraw(wait, "cancelled");
    if (call.approval === "granted") thread.saveSoon();
    this.#turn.reconsider();
  }

  /** Wakes the calls that a continuation answered. With `final`, those that it should have answered get an error. */
  collect(final: boolean): void {
    const { conversation } = this.#turn;
    for (const call of conversation.calls.pending) {
      if (!call.frontend) continue;
      if (final && call.delivered && !conversation.transcript.resultOf(call.id))
        conversation.setError(call, "The client did not return a result.");
      if (call.started) this.#resolve(call);
    }
  }

  /** Has the frontend calls that the client passed over announced to it afresh. */
  offerAgain(): void {
    const { conversation } = this.#turn;
    for (const call of conversation.calls.pending) {
      if (!call.frontend || conversation.transcript.resultOf(call.id)) continue;
      call.delivered = false;
      conversation.unseen = true;
    }
  }

  /** Fails a frontend call that nothing will answer any more. */
  abandon(call: Call): void {
    this.#turn.conversation.setError(call, NOT_COMPLETED);
    this.#answer(call.hostId, call.name, { error: NOT_COMPLETED });
  }

  #unshadowing(tools: readonly ToolDefinition[], server: readonly ToolDefinition[]): ToolDefinition[] {
    const taken = new Set(["", ...server.map(({ name }) => name)]);
    return tools.filter(({ name }) => !taken.has(name) && taken.add(name));
  }

  #announce({ id, name, parentCallId, subagentRunId }: Invocation, delta: string, frontend: boolean): Call {
    const { conversation, writer } = this.#turn;
    const parentId = conversation.calls.named(parentCallId)[0]?.id ?? writer.spawnerOf(subagentRunId);
    const call = writer.startCall(
      { type: "TOOL_CALL_START", toolCallId: id, toolCallName: name, subagentRunId },
      { frontend, parentId },
    );
    writer.commit({ type: "TOOL_CALL_ARGS", toolCallId: call.id, delta, subagentRunId });
    writer.commit({ type: "TOOL_CALL_END", toolCallId: call.id, subagentRunId });
    return call;
  }

  /** A call that was taken for the client's can turn out to be the server's, and the client's result is then void. */
  #disown(call: Call): void {
    const { conversation } = this.#turn;
    conversation.setError(call, undefined);
    if (!conversation.transcript.resultOf(call.id)) return;
    conversation.transcript.removeResult(call.id);
    conversation.revision++;
    this.#turn.needsRepair = true;
  }

  #awaitClient(call: Call): void {
    if (this.#resolve(call)) return;
    const question = { prompt: `Run the tool ${call.name}.` };
    this.#turn.conversation.waits.open.push({
      id: `int-${randomUUID()}`,
      kind: "tool",
      requestId: call.hostId,
      question,
      toolCallId: call.id,
      expiresAt: Date.now() + this.#turn.runtime.settings.limits.frontendToolMs,
    });
  }

  #resolve(call: Call): boolean {
    const { calls, transcript, waits } = this.#turn.conversation;
    const message = transcript.resultOf(call.id);
    if (!message && call.error === undefined) return false;
    const error = message ? message.error : call.error;
    calls.finish(call);
    waits.open = waits.open.filter(({ kind, toolCallId }) => kind !== "tool" || toolCallId !== call.id);
    this.#answer(call.hostId, call.name, error ? { error } : { output: message?.content }, call);
    return true;
  }

  /** Always later than the `tool.invoke`, so that the host has had time to start listening. */
  #answer(id: string, name: string, result: ToolResult, call?: Call): void {
    const { runtime, conversation, id: turnId } = this.#turn;
    void runtime.channel.screen({ turnId, id, name }, result).then((screened) => {
      if (call && screened !== result) conversation.setError(call, screened.error);
      runtime.channel.emitOwn("tool.result", { turnId, id, ...screened });
    });
  }
}
