import type { AguiEvent, EventOf } from "../../types/protocol.js";
import type { Call } from "../conversation/calls.js";
import type { Log } from "../log.js";
import { exceeds, MAX_EVENT_BYTES } from "../protocol/abridge.js";
import { Chunks } from "../protocol/chunks.js";
import { formatPath } from "../protocol/conform.js";
import { isDelta } from "../protocol/deltas.js";
import { isObject, toJson } from "../protocol/json.js";
import { isPortable } from "../protocol/patch.js";
import { inPieces, isStateEvent } from "../protocol/pieces.js";
import { conformEvent } from "../protocol/shapes.js";
import { quote, Violation } from "../protocol/violation.js";
import type { Runtime } from "./runtime.js";
import { StateAllowance } from "./state-allowance.js";
import type { ToolCalls } from "./tool-calls.js";
import type { Owner, Workspace, Writer } from "./writer.js";

const ASIDES = new Set(["STATE_SNAPSHOT", "STATE_DELTA", "STEP_STARTED", "STEP_FINISHED", "CUSTOM"]);

/** Most events are flat, and need no trip through JSON to be made safe. */
function copyOf(event: unknown): unknown {
  return isObject(event) && Object.values(event).every((value) => typeof value === "string")
    ? { ...event }
    : toJson(event);
}

/** Whether a client can be sent it, if need be in pieces or abridged. */
function fits(event: AguiEvent): boolean {
  if (event.type === "TOOL_CALL_RESULT" || event.type === "MESSAGES_SNAPSHOT") return true;
  if ("delta" in event && typeof event.delta === "string") return true;
  return !(isStateEvent(event) ? inPieces(event, MAX_EVENT_BYTES) : [event]).some((piece) =>
    exceeds(piece, MAX_EVENT_BYTES),
  );
}

function isWholeObject(json: string): boolean {
  try {
    return isObject(JSON.parse(json));
  } catch {
    return false;
  }
}

/** Takes the AG-UI events that a host writes itself: checks them, and keeps their ids clear of the history's. */
export class HostEvents {
  readonly #space: Workspace;
  readonly #writer: Writer;
  readonly #toolCalls: ToolCalls;
  readonly #log: Log;
  readonly #stateAllowance: StateAllowance;
  readonly #chunks = new Chunks((event) => this.#write(event));
  /** Each message that the host has named in this turn: its id on the wire, and what it may be reopened as. */
  readonly #messages = new Map<string, { id: string; role?: string; owner: Owner }>();
  readonly #spanIds = new Map<string, string>();
  #opened?: Call;
  /** The event that the host gave, as against those that stand for a chunk. */
  #given?: AguiEvent;

  constructor(space: Workspace, writer: Writer, toolCalls: ToolCalls, { log, settings }: Runtime) {
    this.#space = space;
    this.#writer = writer;
    this.#toolCalls = toolCalls;
    this.#log = log;
    this.#stateAllowance = new StateAllowance(settings.limits);
  }

  /** Returns the call that the event opened, if it did. Throws when the event is malformed or out of order. */
  accept(given: unknown, owner: Owner): Call | undefined {
    const event = copyOf(given);
    const removed = (path: Parameters<typeof formatPath>[0]) =>
      this.#log.warnOnce(
        { path: formatPath(path) },
        "the agent emitted a field that AG-UI 1.0 does not define; it was dropped",
      );
    if (!conformEvent(event, removed)) throw new Violation("it is not an AG-UI 1.0 event");
    if (event.type.startsWith("RUN_")) throw new Violation(`only the middleware sends ${event.type}`);
    if (isStateEvent(event)) this.#stateAllowance.check(this.#space.state.document, event);
    if (!fits(event))
      throw new Violation(`${event.type} holds a value of about 8 MB or more, which no client could read`);
    if (owner !== undefined && event.type !== "MESSAGES_SNAPSHOT") event.subagentRunId ??= owner;
    this.#opened = undefined;
    this.#given = event;
    // On the wire these would end a chunked item. But chunks never reach it, and an edit beside a call is not its end.
    if (ASIDES.has(event.type)) this.#write(event);
    else this.#chunks.accept(event);
    return this.#opened;
  }

  endChunks(owner: Owner): void {
    this.#chunks.close(owner);
  }

  /** A call made of chunks has no end of its own, but its arguments cannot go on once they are a whole object. */
  endWholeCalls(): void {
    for (const opener of this.#chunks.open) {
      if (opener.type !== "TOOL_CALL_START") continue;
      const args = this.#space.transcript.call(this.#callId(opener.toolCallId))?.function.arguments;
      if (args && isWholeObject(args)) this.#chunks.close(opener.subagentRunId);
    }
  }

  #write(event: AguiEvent): void {
    const writer = this.#writer;
    if (isDelta(event) && event.delta === "" && !event.metadata) return;
    switch (event.type) {
      case "TEXT_MESSAGE_START":
      case "REASONING_MESSAGE_START": {
        const messageId = this.#claimMessageId(event.messageId, event.role ?? "assistant", event.subagentRunId);
        const reopened = this.#space.transcript.message(messageId);
        if (reopened && event.type === "TEXT_MESSAGE_START")
          event.name = "name" in reopened ? reopened.name : undefined;
        return void writer.startMessage({ ...event, role: event.role ?? "assistant", messageId } as typeof event);
      }
      case "TEXT_MESSAGE_CONTENT":
      case "TEXT_MESSAGE_END":
      case "REASONING_MESSAGE_CONTENT":
      case "REASONING_MESSAGE_END":
        event.messageId = this.#messages.get(event.messageId)?.id ?? event.messageId;
        writer.commit(event);
        writer.lastHostDelta = event.type === "TEXT_MESSAGE_CONTENT" ? event.delta : undefined;
        return;
      case "REASONING_START":
        if (!writer.ordering.isOpen("reasoning span", this.#spanIds.get(event.messageId) ?? "")) {
          // A span may share its message's id, and then shares its fate if the history has that id.
          this.#spanIds.set(event.messageId, this.#claimMessageId(event.messageId, "reasoning", event.subagentRunId));
          writer.endMessage(event.subagentRunId);
        }
        return writer.commit({ ...event, messageId: this.#spanIds.get(event.messageId) ?? event.messageId });
      case "REASONING_END":
        return writer.commit({ ...event, messageId: this.#spanIds.get(event.messageId) ?? event.messageId });
      case "REASONING_ENCRYPTED_VALUE": {
        const id = event.subtype === "message" ? this.#messages.get(event.entityId)?.id : this.#callId(event.entityId);
        return writer.commit({ ...event, entityId: id ?? event.entityId, subagentRunId: undefined });
      }
      case "TOOL_CALL_START":
        return this.#startCall(event);
      case "TOOL_CALL_ARGS":
      case "TOOL_CALL_END":
        event.toolCallId = this.#callId(event.toolCallId);
        // Running a call closes it, which the chunks that made it do not know.
        if (
          event.type === "TOOL_CALL_END" &&
          event !== this.#given &&
          !writer.ordering.isOpen("tool call", event.toolCallId)
        )
          return;
        return writer.commit(event);
      case "TOOL_CALL_RESULT":
        return void this.#toolCalls.finish(event.toolCallId, event);
      case "STATE_SNAPSHOT":
      case "STATE_DELTA":
        return writer.changeState(event);
      case "ACTIVITY_SNAPSHOT":
      case "ACTIVITY_DELTA":
        return this.#writeActivity(event);
      case "MESSAGES_SNAPSHOT":
        return this.#replaceMessages(event);
      case "SUBAGENT_STARTED":
        if (writer.attributed?.has(event.subagentRunId)) {
          throw new Violation(`subagent ${quote(event.subagentRunId)} must be announced before its output, and once`);
        }
        // A parent that has finished may have done so in an earlier run, which this one cannot name.
        if (!writer.ordering.isOpen("subagent", event.parentSubagentRunId ?? "")) delete event.parentSubagentRunId;
        event.parentToolCallId = this.#space.calls.named(event.parentToolCallId)[0]?.id ?? event.parentToolCallId;
        return writer.commit(event);
      case "SUBAGENT_FINISHED":
      case "SUBAGENT_ERROR":
        return writer.endSubagent(event);
      default:
        return writer.commit(event);
    }
  }

  #callId(hostId: string): string {
    return this.#space.calls.named(hostId).at(-1)?.id ?? hostId;
  }

  /** The host may reopen a message of this turn. Any other id that the thread has is replaced by a fresh one. */
  #claimMessageId(hostId: string, role: string, owner: Owner): string {
    const writer = this.#writer;
    const claimed = this.#messages.get(hostId);
    if (claimed?.role === role && claimed.owner === owner) return claimed.id;
    const id = claimed || writer.isTaken(hostId) ? writer.mint("msg") : hostId;
    this.#messages.set(hostId, { id, role, owner });
    return id;
  }

  #startCall(start: EventOf<"TOOL_CALL_START">): void {
    const writer = this.#writer;
    if (writer.ordering.isOpen("tool call", this.#callId(start.toolCallId))) {
      throw new Violation(`tool call ${quote(start.toolCallId)} is already open`);
    }
    if (start.parentMessageId !== undefined) {
      const parent = this.#space.transcript.message(this.#messages.get(start.parentMessageId)?.id ?? "");
      start.subagentRunId ??= parent?.subagentRunId;
      start.parentMessageId = this.#claimMessageId(start.parentMessageId, "assistant", start.subagentRunId);
    }
    const frontend = start.subagentRunId === undefined && this.#toolCalls.isFrontend(start.toolCallName);
    this.#opened = writer.startCall(start, { frontend, parentId: writer.spawnerOf(start.subagentRunId) });
  }

  #replaceMessages(snapshot: EventOf<"MESSAGES_SNAPSHOT">): void {
    const writer = this.#writer;
    const seen = new Set<string>();
    for (const { id, role } of snapshot.messages) {
      const held = this.#space.transcript.message(id);
      if (seen.has(id) || (held && held.role !== role))
        throw new Violation(`MESSAGES_SNAPSHOT reuses the id ${quote(id)}`);
      seen.add(id);
    }
    writer.endMessages();
    if (writer.ordering.open.some(({ type }) => type.endsWith("MESSAGE_START") || type === "TOOL_CALL_START")) {
      throw new Violation("MESSAGES_SNAPSHOT cannot replace a message or a call that is still being streamed");
    }
    for (const message of this.#messages.values()) message.role = undefined;
    writer.commit(snapshot);
  }

  #writeActivity(event: EventOf<"ACTIVITY_SNAPSHOT" | "ACTIVITY_DELTA">): void {
    const writer = this.#writer;
    const { messageId, activityType } = event;
    const held = this.#space.transcript.message(messageId);
    if (!held && event.type === "ACTIVITY_SNAPSHOT" && !writer.isTaken(messageId)) return writer.commit(event);
    if (held?.role !== "activity") throw new Violation(`${quote(messageId)} does not name an activity`);
    if (event.type === "ACTIVITY_SNAPSHOT") {
      return writer.commit(event.replace === false ? { ...event, subagentRunId: held.subagentRunId } : event);
    }
    if (isPortable(event.patch)) return writer.commit({ ...event, subagentRunId: undefined });
    const { subagentRunId } = held;
    this.#space.transcript.apply(event);
    writer.commit({
      type: "ACTIVITY_SNAPSHOT",
      messageId,
      activityType,
      content: held.content,
      subagentRunId,
      metadata: event.metadata,
    });
  }
}
