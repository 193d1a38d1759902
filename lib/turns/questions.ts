import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { RequestEvent, ResponseEvent } from "../../types/bus.js";
import type { ToolResult } from "../../types/run.js";
import { type Reply, unanswered } from "../conversation/interrupts.js";
import { questionIn } from "../conversation/question.js";
import { parseArguments, toContent } from "../conversation/results.js";
import type { Wait } from "../conversation/waits.js";
import { validatorFor } from "../options/host-schema.js";
import { toJson } from "../protocol/json.js";
import { Violation } from "../protocol/violation.js";
import type { TurnCore } from "./core.js";

/** Opens a turn's questions and approvals, and tells the host how each ended. */
export class Questions {
  readonly #turn: TurnCore;

  constructor(turn: TurnCore) {
    this.#turn = turn;
  }

  find(requestId: unknown): Wait | undefined {
    return this.#turn.conversation.waits.open.find((wait) => wait.kind !== "tool" && wait.requestId === requestId);
  }

  /** Throws for a request that cannot be put to the user. */
  open(request: RequestEvent): void {
    const { conversation, writer, runtime } = this.#turn;
    const { id: requestId, kind = "question", argsSchema, subagentRunId } = request;
    if (typeof requestId !== "string") throw new Violation("id must be a string");
    if (kind !== "question" && kind !== "approval") throw new Violation('kind must be "question" or "approval"');
    if (!this.#turn.begun) throw new Violation("a gate cannot ask a question");
    if (this.find(requestId)) return;
    const question = questionIn(request);
    if (argsSchema) validatorFor(argsSchema);

    const call = conversation.calls.named(request.toolCallId)[0];
    const named = kind === "approval" && typeof request.toolCallId === "string" ? request.toolCallId : undefined;
    if (call) call.asked = true;
    if (call && kind === "approval") {
      call.approval ??= "pending";
      // The user must be shown what will run.
      const announced = conversation.transcript.call(call.id)?.function.arguments;
      if (call.args !== undefined && !isDeepStrictEqual(parseArguments(announced), parseArguments(call.args)))
        this.#turn.needsRepair = conversation.setArguments(call.id, call.args) || this.#turn.needsRepair;
    }
    const { questionMs } = runtime.settings.limits;
    const { timeoutMs = Infinity } = question;
    conversation.waits.open.push({
      id: `int-${randomUUID()}`,
      kind,
      requestId,
      question,
      toolCallId: call?.id ?? named,
      spawnerId: writer.spawnerOf(subagentRunId),
      subagentRunId: question.relay?.subagentRunId ?? subagentRunId,
      argsSchema,
      expiresAt: Date.now() + Math.min(timeoutMs, questionMs),
      timesOut: timeoutMs <= questionMs,
    });
    this.#turn.reconsider();
  }

  /** Records the user's reply. Returns whether its wait was still open. */
  record(reply: Reply): boolean {
    const { wait, response, result } = reply;
    const { conversation } = this.#turn;
    if (!conversation.settle(reply)) return false;
    if (result) this.#keep(wait.toolCallId, result);
    if (wait.toolCallId !== undefined && response.approved && response.editedArgs !== undefined) {
      if (conversation.setArguments(wait.toolCallId, JSON.stringify(response.editedArgs)))
        this.#turn.needsRepair = true;
    }
    return true;
  }

  tell({ wait, response }: Reply, principal?: ResponseEvent["principal"]): void {
    if (wait.kind === "tool") return;
    // A copy, since the thread keeps the original.
    const payload = { ...toJson(response), turnId: this.#turn.id, id: wait.requestId, ...(principal && { principal }) };
    this.#turn.runtime.channel.emitOwn("hitl.responded", payload);
  }

  /** Ends a wait that the user did not answer. */
  withdraw(wait: Wait, status: "cancelled" | "expired"): void {
    const reply = unanswered(wait, status);
    if (!this.#turn.conversation.settle(reply)) return;
    this.#turn.wake();
    this.tell(reply);
  }

  /** The host has had the answer by another way, such as a chat message to an approver. */
  answeredElsewhere({ turnId, id, principal, ...response }: ResponseEvent): void {
    const wait = this.find(id);
    if (wait && this.record({ wait, response: toJson(response) })) this.#turn.wake();
  }

  /** Records a result that came in a `resume` entry. The client has it already, so it is not echoed. */
  #keep(callId: string | undefined, result: ToolResult): void {
    const { conversation, writer } = this.#turn;
    if (callId === undefined || conversation.transcript.resultOf(callId)) return;
    const { content } = toContent(result);
    conversation.transcript.add({
      id: writer.mint("msg"),
      role: "tool",
      toolCallId: callId,
      content,
      ...(result.error && { error: result.error }),
    });
  }
}
