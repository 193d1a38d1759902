import { randomUUID } from "node:crypto";
import { isObject, type JsonObject } from "../protocol/json.js";
import { closerOf, type Ordering } from "../protocol/ordering.js";
import { upgradeBinaryParts } from "../protocol/shapes.js";

const THINKING = new Map([
  ["THINKING_START", "REASONING_START"],
  ["THINKING_TEXT_MESSAGE_START", "REASONING_MESSAGE_START"],
  ["THINKING_TEXT_MESSAGE_CONTENT", "REASONING_MESSAGE_CONTENT"],
  ["THINKING_TEXT_MESSAGE_END", "REASONING_MESSAGE_END"],
  ["THINKING_END", "REASONING_END"],
]);

/**
 * Rewrites what 0.x and Nexus servers send as 1.0, before anything is checked. Each shape identifies itself, so no
 * version is guessed, and a malformed value passes through to be refused.
 */
export class Dialects {
  readonly #deliver: (event: JsonObject) => void;
  readonly #ordering: Ordering;
  /** Whether the run declared a version, which rules out the shapes that 1.0 calls malformed. */
  #current = false;
  #spanId: string | undefined;
  #thoughtId: string | undefined;
  #snapshot: unknown;

  constructor(deliver: (event: JsonObject) => void, ordering: Ordering) {
    this.#deliver = deliver;
    this.#ordering = ordering;
  }

  accept(event: JsonObject): void {
    const type = event.type;
    if (type === "TEXT_MESSAGE_CONTENT" || typeof type !== "string") return this.#deliver(event);
    const renamed = THINKING.get(type);
    if (renamed) return this.#reason({ ...event, type: renamed });
    if (type === "RUN_STARTED") this.#begin(event);
    if (type === "MESSAGES_SNAPSHOT") this.#upgradeMessages(event.messages);
    if (this.#current) return this.#deliver(event);
    if (type === "STATE_SNAPSHOT") this.#snapshot = event.snapshot;
    if (type === "RUN_FINISHED" && typeof event.outcome === "string") this.#upgradeOutcome(event);
    if (type.startsWith("REASONING_") && event.messageId === undefined) return this.#reason(event);
    this.#deliver(event);
  }

  #begin(event: JsonObject): void {
    this.#current = event.protocolVersion != null;
    this.#spanId = this.#thoughtId = this.#snapshot = undefined;
    if (isObject(event.input)) this.#upgradeMessages(event.input.messages);
  }

  #upgradeMessages(messages: unknown): void {
    upgradeBinaryParts(messages);
    if (this.#current || !Array.isArray(messages)) return;
    // Nexus leaves out every empty string.
    for (const message of messages) if (isObject(message) && message.role === "tool") message.content ??= "";
  }

  /** Reasoning that has no ids, and from Nexus no start or end around its text either. */
  #reason(event: JsonObject): void {
    switch (event.type) {
      case "REASONING_START":
        return this.#deliver({ ...event, messageId: (this.#spanId = randomUUID()) });
      case "REASONING_MESSAGE_START":
        return this.#deliver({ ...event, messageId: (this.#thoughtId = randomUUID()), role: "reasoning" });
      case "REASONING_MESSAGE_CONTENT":
        if (!this.#thoughtId) this.#reason({ type: "REASONING_MESSAGE_START" });
        return this.#deliver({ ...event, messageId: this.#thoughtId });
      case "REASONING_MESSAGE_END":
        this.#deliver({ ...event, messageId: this.#thoughtId });
        return void (this.#thoughtId = undefined);
      case "REASONING_END":
        if (this.#thoughtId) this.#reason({ type: "REASONING_MESSAGE_END" });
        return this.#deliver({ ...event, messageId: this.#spanId });
      default:
        this.#deliver(event);
    }
  }

  /** Nexus names the outcome in a string, and closes nothing before it parks or cancels. */
  #upgradeOutcome(event: JsonObject): void {
    const { outcome: type, result } = event;
    if (type === "interrupt" && isObject(result)) {
      event.outcome = { type, interrupts: [this.#interruptOf(result)] };
      delete event.result;
    } else if (type === "cancelled" || type === "success") event.outcome = { type };
    else return;
    for (const opener of this.#ordering.open.reverse()) this.#deliver(closerOf(opener));
  }

  #interruptOf({ interruptId: id, prompt: message, ...metadata }: JsonObject): JsonObject {
    this.#takeAnchor("interrupt", id);
    const call = this.#takeAnchor("toolCall", id);
    const about = call ? { reason: "frontend_tool", toolCallId: call.toolCallId } : { reason: "input_required" };
    return { id, message, ...about, metadata };
  }

  /** Left in the state, an anchor would go back with the answer and be stored as the application's data. */
  #takeAnchor(key: string, id: unknown): JsonObject | undefined {
    const anchor = isObject(this.#snapshot) ? this.#snapshot[key] : undefined;
    if (!isObject(anchor) || anchor.interruptId !== id) return undefined;
    this.#deliver({ type: "STATE_DELTA", delta: [{ op: "remove", path: `/${key}` }] });
    return anchor;
  }
}
