import type { Call } from "../conversation/calls.js";
import type { Conversation } from "../conversation/conversation.js";
import { interimResult, NOT_COMPLETED, OUTCOME_UNKNOWN, type ResultContent } from "../conversation/results.js";
import type { TurnRecord } from "../conversation/turn-record.js";
import type { Transcript } from "../protocol/transcript.js";
import { quote, Violation } from "../protocol/violation.js";
import type { Invocation } from "./output.js";
import type { Workspace, Writer } from "./writer.js";

/** The id under which a call that had an interim result appears again. */
export const outcomeIdOf = (callId: string): string => `${callId}-outcome`;

/** Where a call is shown with no result that says what came of it: under its own id, or that of its outcome. */
export function idLackingOutcome(transcript: Transcript, callId: string): string | undefined {
  return [outcomeIdOf(callId), callId].find((id) => {
    const result = transcript.resultOf(id);
    return transcript.call(id) !== undefined && (!result || result.content === OUTCOME_UNKNOWN);
  });
}

/** Sets a call's result where it stands, for a turn that is no longer writing at the thread's end. */
export function amendResult(transcript: Transcript, toolCallId: string, { content, metadata }: ResultContent): void {
  const held = transcript.resultOf(toolCallId);
  const holder = transcript.holderOf(toolCallId);
  if (held) transcript.touch(Object.assign(held, { content, metadata }));
  else if (holder) {
    const { subagentRunId } = holder;
    transcript.add({ id: `${toolCallId}-result`, role: "tool", toolCallId, content, metadata, subagentRunId });
  }
}

/** While another turn has the thread, has a call that is over say so where it said that it was waiting. */
export function showMeanwhile({ front, history }: Conversation, { calls }: TurnRecord, hostId: string): void {
  const [call] = calls.named(hostId);
  if (front && call?.interim)
    amendResult(history.transcript, call.id, interimResult(call.stage === "executing" ? "ran" : "refused"));
}

/** Writes a turn's calls, from their invocation to their result. */
export class ToolCalls {
  /** The calls that have finished, until the turn takes note of them. */
  readonly finished: Call[] = [];
  readonly isFrontend: (name: string) => boolean;
  readonly #space: Workspace;
  readonly #writer: Writer;
  readonly #revise: () => void;

  /** `revise` is called when something that clients have been sent is changed. */
  constructor(space: Workspace, writer: Writer, isFrontend: (name: string) => boolean, revise: () => void) {
    this.#space = space;
    this.#writer = writer;
    this.isFrontend = isFrontend;
    this.#revise = revise;
  }

  /** Whether the client is to run a call, unless the host says otherwise. */
  isClients(hostId: string, name: string): boolean {
    return this.#space.calls.named(hostId).some((call) => call.name === name && call.frontend) || this.isFrontend(name);
  }

  /** Returns the call, or nothing if the host has only repeated itself. */
  invoke(invocation: Invocation): Call | undefined {
    const { calls } = this.#space;
    const { id, name, args, handled, frontend } = invocation;
    const namesakes = calls.named(id).filter((call) => call.name === name);
    const announced = namesakes.find(({ stage }) => stage === "announced");
    if (!announced && !handled && namesakes.some((call) => call.args === args)) return undefined;

    const call = announced?.interim ? this.#announceAgain(announced, args) : (announced ?? this.#announce(invocation));
    if (this.#writer.ordering.isOpen("tool call", call.id))
      this.#writer.commit({ type: "TOOL_CALL_END", toolCallId: call.id });
    const stage = handled || frontend ? "invoked" : "executing";
    calls.update(call, { stage, frontend, args, ...(handled && { hostId: call.id }) });
    if (!frontend) this.#disown(call);
    return call;
  }

  /** Makes the transcript show the arguments that are to run, where those are not what the model announced. */
  setArguments(callId: string, args: string): void {
    const { transcript, calls } = this.#space;
    const call = calls.get(callId);
    const announced = transcript.call(callId)?.function;
    if (call) calls.update(call, { args });
    if (!announced || announced.arguments === args) return;
    announced.arguments = args;
    transcript.touch(transcript.holderOf(callId));
    this.#revise();
  }

  /** Takes the host's result for one of its calls, or for one that a lost turn left without an outcome. */
  finish(hostId: string, result: ResultContent): void {
    const { calls, transcript } = this.#space;
    const [call] = calls.named(hostId);
    if (!call) {
      const id = calls.get(hostId)?.frontend ? undefined : idLackingOutcome(transcript, hostId);
      if (id === undefined) throw new Violation(`no call ${quote(hostId)} is waiting for a result`);
      this.#removeResult(id);
      return this.#writer.result(id, result);
    }
    if (call.frontend && call.stage !== "announced") {
      // The protocol leaves a frontend call's result to the client, so only the model hears this one.
      calls.update(call, { error: typeof result.content === "string" ? result.content : NOT_COMPLETED });
    } else if (call.interim) {
      const again = this.#announceAgain(call, call.args ?? transcript.call(call.id)?.function.arguments ?? "{}");
      this.#writer.result(again.id, result);
      calls.finish(again);
    } else {
      this.#disown(call);
      this.#writer.result(call.id, result);
    }
    calls.finish(call);
    this.finished.push(call);
  }

  /** Finishes the frontend calls that the loop is waiting for, and the client has answered or passed over. */
  collect(): void {
    const { calls, transcript } = this.#space;
    for (const call of calls.pending) {
      if (!call.frontend || call.stage !== "invoked" || (!transcript.resultOf(call.id) && call.error === undefined))
        continue;
      calls.finish(call);
      this.finished.push(call);
    }
  }

  #announce({ id, name, args: delta, parentCallId, owner, frontend }: Invocation, details?: Partial<Call>): Call {
    const writer = this.#writer;
    const parentId = this.#space.calls.named(parentCallId)[0]?.id ?? writer.spawnerOf(owner);
    const call = writer.startCall(
      { type: "TOOL_CALL_START", toolCallId: id, toolCallName: name, subagentRunId: owner },
      { frontend, parentId, ...details },
    );
    writer.commit({ type: "TOOL_CALL_ARGS", toolCallId: call.id, delta, subagentRunId: owner });
    writer.commit({ type: "TOOL_CALL_END", toolCallId: call.id, subagentRunId: owner });
    return call;
  }

  /** A model's API takes a result only right after its call, so a call whose place is taken is made again at the end. */
  #announceAgain(call: Call, args: string): Call {
    const { id, hostId, name, frontend, parentId } = call;
    this.#space.calls.finish(call);
    return this.#announce({ id: outcomeIdOf(id), name, args, frontend }, { hostId, parentId });
  }

  /** A call that was taken for the client's can turn out to be the server's, and the client's result is then void. */
  #disown(call: Call): void {
    if (call.error !== undefined) this.#space.calls.update(call, { error: undefined });
    this.#removeResult(call.id);
  }

  #removeResult(callId: string): void {
    const { transcript } = this.#space;
    if (!transcript.resultOf(callId)) return;
    transcript.remove(transcript.resultOf(callId));
    this.#revise();
  }
}
