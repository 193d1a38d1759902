import type { RunResult } from "../../types/client.js";
import type { AguiEvent, EventOf, RunInput } from "../../types/protocol.js";
import { toJson } from "../protocol/json.js";
import { applyPatch, type OnCopy } from "../protocol/patch.js";
import { Transcript } from "../protocol/transcript.js";
import { AnswerText } from "./answer-text.js";

/** What a run starts from. Its messages and state are edited in place. */
export type RunStart = Pick<RunInput, "threadId" | "runId" | "messages" | "state" | "resume">;

/** What a well-ordered stream adds up to. */
export class RunRecord {
  readonly #transcript: Transcript;
  readonly #onCopy: OnCopy;
  readonly #answer: AnswerText;
  #ids: Pick<RunResult, "threadId" | "runId">;
  #state: unknown;
  #calls = new Set<string>();
  #finished: EventOf<"RUN_FINISHED"> | undefined;
  #failed: EventOf<"RUN_ERROR"> | undefined;

  constructor({ threadId, runId, messages, state }: RunStart, onCopy: OnCopy) {
    this.#ids = { threadId, runId };
    this.#state = state ?? {};
    this.#onCopy = onCopy;
    this.#transcript = new Transcript(messages, onCopy);
    this.#answer = new AnswerText(messages);
  }

  get runId(): string {
    return this.#ids.runId;
  }

  get messageCount(): number {
    return this.#transcript.messages.length;
  }

  /** Throws a `Violation`, changing nothing, for an event that has nothing to apply to. */
  apply(event: AguiEvent): void {
    switch (event.type) {
      case "STATE_SNAPSHOT":
        return void (this.#state = toJson<unknown>(event.snapshot));
      case "STATE_DELTA":
        return void (this.#state = applyPatch(this.#state, event.delta, this.#onCopy));
      case "RUN_FINISHED":
        return void (this.#finished = event);
      case "RUN_ERROR":
        return void (this.#failed = event);
      case "RUN_STARTED":
        this.#ids = { threadId: event.threadId, runId: event.runId };
        this.#calls = new Set();
        this.#finished = this.#failed = undefined;
        this.#answer.begin(event.protocolVersion);
        break;
      case "MESSAGES_SNAPSHOT":
        this.#answer.takeSnapshot(event.messages);
        break;
      case "TOOL_CALL_START":
        this.#calls.add(event.toolCallId);
    }
    this.#transcript.apply(event);
    if (event.type === "TEXT_MESSAGE_START") this.#answer.stream(this.#transcript.message(event.messageId));
  }

  get delivered(): Pick<RunResult, "text" | "messages" | "state"> {
    const messages = [...this.#transcript.messages];
    return { text: this.#answer.textIn(messages), messages, state: this.#state };
  }

  get result(): RunResult {
    const failed = this.#failed;
    const outcome = failed ? undefined : (this.#finished?.outcome ?? { type: "success" as const });
    return {
      ...this.#ids,
      outcome: outcome?.type ?? "error",
      ...this.delivered,
      result: failed ? undefined : (this.#finished?.result as unknown),
      interrupts: outcome?.type === "interrupt" ? outcome.interrupts : [],
      pendingToolCallIds: outcome && outcome.type !== "cancelled" ? this.#pending(outcome) : [],
      usage: failed?.usage ?? this.#finished?.usage ?? [],
      ...(failed && { error: { message: failed.message, ...(failed.code !== undefined && { code: failed.code }) } }),
    };
  }

  #pending({ pendingToolCallIds: named = [] }: { type: string; pendingToolCallIds?: string[] }): string[] {
    return named.length > 0 ? named : [...this.#calls].filter((id) => !this.#transcript.resultOf(id));
  }
}
