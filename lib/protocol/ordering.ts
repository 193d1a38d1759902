import type { Message } from "@ag-ui/core";
import type { AguiEvent, EventOf } from "../../types/protocol.js";
import { quote, Violation } from "./violation.js";

export type Opener = EventOf<
  | "TEXT_MESSAGE_START"
  | "REASONING_START"
  | "REASONING_MESSAGE_START"
  | "TOOL_CALL_START"
  | "STEP_STARTED"
  | "SUBAGENT_STARTED"
>;

type Owner = string | undefined;
type Family = "text message" | "reasoning span" | "reasoning message" | "tool call" | "step" | "subagent";

/** The kinds of thing that have an owner. Each has ids of its own. */
type Kind = "message" | "activity" | "call" | "subagent";

/** The event that closes what `opener` opened. */
export function closerOf(opener: Opener): AguiEvent {
  const tag = opener.subagentRunId === undefined ? {} : { subagentRunId: opener.subagentRunId };
  switch (opener.type) {
    case "TEXT_MESSAGE_START":
      return { type: "TEXT_MESSAGE_END", messageId: opener.messageId, ...tag };
    case "REASONING_START":
      return { type: "REASONING_END", messageId: opener.messageId, ...tag };
    case "REASONING_MESSAGE_START":
      return { type: "REASONING_MESSAGE_END", messageId: opener.messageId, ...tag };
    case "TOOL_CALL_START":
      return { type: "TOOL_CALL_END", toolCallId: opener.toolCallId, ...tag };
    case "STEP_STARTED":
      return { type: "STEP_FINISHED", stepName: opener.stepName, ...tag };
    case "SUBAGENT_STARTED":
      return { type: "SUBAGENT_FINISHED", subagentRunId: opener.subagentRunId };
  }
}

const stepKey = (event: { stepName: string; subagentRunId?: string }): string =>
  event.subagentRunId === undefined ? `:${event.stepName}` : JSON.stringify([event.subagentRunId, event.stepName]);

/**
 * The protocol's rules on what may follow what, for a stream whose chunks have been expanded. An event that breaks
 * them throws a {@link Violation} and changes nothing.
 */
export class Ordering {
  #phase: "new" | "running" | "finished" | "failed";
  /** Everything open, oldest first, by family and id. */
  readonly #open = new Map<string, Opener>();
  /** What was last opened or continued. Looking it up again for each token would cost more than all the rest. */
  #latest?: { family: Family; id: string; key: string; opener: Opener };
  /** Who owns each message, call and subagent that the run has seen, closed ones included. */
  #owners: Partial<Record<Kind, Map<string, Owner>>> = {};

  constructor(phase: "new" | "running" = "new") {
    this.#phase = phase;
  }

  /** Whether the last run has had its terminal event. */
  get ended(): boolean {
    return this.#phase === "finished" || this.#phase === "failed";
  }

  /** The events that opened what is still open, oldest first. */
  get open(): Opener[] {
    return [...this.#open.values()];
  }

  get openCount(): number {
    return this.#open.size;
  }

  isOpen(family: Family, id: string): boolean {
    return this.#open.has(`${family}:${id}`);
  }

  /** Whether the run has used this message id, even for a message that a snapshot has since removed. */
  hasSeen(messageId: string): boolean {
    return this.#has("message", messageId) || this.#has("activity", messageId);
  }

  accept(event: AguiEvent): void {
    if (this.#phase !== "running") return this.#acceptBetweenRuns(event);
    switch (event.type) {
      case "TEXT_MESSAGE_CONTENT":
        return void this.#continue("text message", event.messageId, event);
      case "REASONING_MESSAGE_CONTENT":
        return void this.#continue("reasoning message", event.messageId, event);
      case "TOOL_CALL_ARGS":
        return void this.#continue("tool call", event.toolCallId, event);
      case "TEXT_MESSAGE_START":
        return this.#start("text message", event.messageId, event, "message");
      case "REASONING_START":
        return this.#start("reasoning span", event.messageId, event, "message");
      case "REASONING_MESSAGE_START":
        return this.#start("reasoning message", event.messageId, event, "message");
      case "TOOL_CALL_START":
        return this.#startCall(event);
      case "STEP_STARTED":
        return this.#start("step", stepKey(event), event);
      case "SUBAGENT_STARTED":
        return this.#startSubagent(event);
      case "TEXT_MESSAGE_END":
        return this.#end("text message", event.messageId, event);
      case "REASONING_END":
        return this.#end("reasoning span", event.messageId, event);
      case "REASONING_MESSAGE_END":
        return this.#end("reasoning message", event.messageId, event);
      case "TOOL_CALL_END":
        return this.#end("tool call", event.toolCallId, event);
      case "STEP_FINISHED":
        return this.#end("step", stepKey(event), event);
      case "SUBAGENT_FINISHED":
      case "SUBAGENT_ERROR":
        return this.#end("subagent", event.subagentRunId, event);
      case "TOOL_CALL_RESULT":
        return this.#own("message", event.messageId, event.subagentRunId);
      case "ACTIVITY_SNAPSHOT":
        if (event.replace === false && this.#has("activity", event.messageId)) return;
        return this.#own("activity", event.messageId, event.subagentRunId);
      case "ACTIVITY_DELTA":
        return void this.#ownerOf("activity", event.messageId, event);
      case "REASONING_ENCRYPTED_VALUE":
        return void this.#ownerOf(event.subtype === "message" ? "message" : "call", event.entityId, event);
      case "MESSAGES_SNAPSHOT":
        return this.#learnOwners(event.messages);
      case "RUN_STARTED":
        throw new Violation("RUN_STARTED arrived while a run was still active");
      case "RUN_FINISHED":
        return this.#finish();
      case "RUN_ERROR":
        this.#phase = "failed";
    }
  }

  #acceptBetweenRuns(event: AguiEvent): void {
    if (event.type === "RUN_STARTED") {
      this.#phase = "running";
      this.#open.clear();
      this.#latest = undefined;
      this.#owners = {};
      this.#learnOwners(event.input?.messages ?? []);
    } else if (event.type === "RUN_ERROR" && this.#phase !== "failed") {
      this.#phase = "failed";
    } else {
      throw new Violation(
        `${event.type} arrived ${this.#phase === "new" ? "before RUN_STARTED" : "after the run ended"}`,
      );
    }
  }

  #finish(): void {
    for (const key of this.#open.keys()) {
      const [, family = "", id = ""] = /^(.*?):(.*)$/s.exec(key) ?? [];
      throw new Violation(`RUN_FINISHED arrived while ${family} ${quote(id)} was open`);
    }
    this.#phase = "finished";
  }

  #start(family: Family, id: string, event: Opener, kind?: Kind): void {
    const key = `${family}:${id}`;
    if (this.#open.has(key)) throw new Violation(`${event.type} names ${family} ${quote(id)}, which is already open`);
    if (kind !== undefined) {
      const owner = this.#ownerOf(kind, id, event);
      this.#own(kind, id, owner);
      if (owner !== event.subagentRunId) event = { ...event, subagentRunId: owner as string };
    }
    this.#open.set(key, event);
    this.#latest = { family, id, key, opener: event };
  }

  #startCall(event: EventOf<"TOOL_CALL_START">): void {
    const owner =
      event.parentMessageId === undefined ? undefined : this.#ownerOf("message", event.parentMessageId, event);
    const call = owner === undefined ? event : { ...event, subagentRunId: owner };
    this.#start("tool call", event.toolCallId, call, "call");
  }

  #startSubagent(event: EventOf<"SUBAGENT_STARTED">): void {
    const { subagentRunId: id, parentSubagentRunId: parent } = event;
    if (this.#has("subagent", id)) throw new Violation(`SUBAGENT_STARTED reuses the id ${quote(id)}`);
    if (parent !== undefined && !this.#has("subagent", parent)) {
      throw new Violation(`SUBAGENT_STARTED names the parent ${quote(parent)}, which has not started`);
    }
    this.#start("subagent", id, event, "subagent");
  }

  /** Returns the key of the open item. */
  #continue(family: Family, id: string, event: { type: string; subagentRunId?: string }): string {
    if (this.#latest?.id !== id || this.#latest.family !== family) {
      const key = `${family}:${id}`;
      const opener = this.#open.get(key);
      if (!opener) throw new Violation(`${event.type} names ${family} ${quote(id)}, which is not open`);
      this.#latest = { family, id, key, opener };
    }
    const { key, opener } = this.#latest;
    if (event.subagentRunId !== undefined && event.subagentRunId !== opener.subagentRunId) throw wrongOwner(event, id);
    return key;
  }

  #end(family: Family, id: string, event: { type: string; subagentRunId?: string }): void {
    this.#open.delete(this.#continue(family, id, event));
    this.#latest = undefined;
  }

  #has(kind: Kind, id: string): boolean {
    return this.#owners[kind]?.has(id) ?? false;
  }

  #own(kind: Kind, id: string, owner: Owner): void {
    (this.#owners[kind] ??= new Map()).set(id, owner);
  }

  /** An event with no tag belongs to whoever owns the thing it names. */
  #ownerOf(kind: Kind, id: string, event: { type: string; subagentRunId?: string }): Owner {
    if (!this.#has(kind, id)) return event.subagentRunId;
    const owner = this.#owners[kind]?.get(id);
    if (event.subagentRunId !== undefined && event.subagentRunId !== owner) throw wrongOwner(event, `${kind} ${id}`);
    return owner;
  }

  #learnOwners(messages: readonly Message[]): void {
    for (const message of messages) {
      this.#own(message.role === "activity" ? "activity" : "message", message.id, message.subagentRunId);
      if (message.role !== "assistant") continue;
      for (const call of message.toolCalls ?? []) this.#own("call", call.id, message.subagentRunId);
    }
  }
}

function wrongOwner(event: { type: string }, what: string): Violation {
  return new Violation(`the subagentRunId of ${event.type} does not match the owner of ${quote(what)}`);
}
