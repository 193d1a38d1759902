import { contentToText } from "@ag-ui/core";
import type { AguiEvent, EventOf } from "../../types/protocol.js";
import type { Call, Calls } from "../conversation/calls.js";
import type { ResultContent } from "../conversation/results.js";
import type { SharedState } from "../conversation/state.js";
import { closerOf, type Opener, Ordering } from "../protocol/ordering.js";
import { isPortable } from "../protocol/patch.js";
import type { Transcript } from "../protocol/transcript.js";

/** What a turn writes to: the thread's own, or a copy while it is at its gate, being replayed or has stepped aside. */
export interface Workspace {
  transcript: Transcript;
  state: SharedState;
  calls: Calls;
}

/** A subagent's id, or `undefined` for the agent itself. */
export type Owner = string | undefined;

/** The messages that the writer opens and closes on one owner's behalf. */
interface Lane {
  text?: string;
  reasoning?: string;
  /** The assistant message that the next call belongs to. */
  parent?: string;
  /** The messages streamed since the last whole output. */
  streamed?: string[];
}

/**
 * The one way into a turn's transcript and state, and from there to its streams. It opens and closes messages on the
 * host's behalf, and every event passes the ordering rules first, so nothing that a host does can make a stream ill-formed.
 */
export class Writer {
  readonly ordering = new Ordering("running");
  /** Starts the ids that it makes. */
  runId = "";
  /** The text of the delta that the host has just added to a message of its own. */
  lastHostDelta?: string;
  /** The subagents that have had events. */
  attributed?: Set<string>;
  readonly #space: Workspace;
  readonly #send: (event: AguiEvent) => void;
  readonly #ownLane: Lane = {};
  #subagentLanes?: Map<string, Lane>;
  #minted = 0;
  /** The latest event, if it was a token. It carries the next token too, which has nothing new for the ordering rules. */
  #flowing?: EventOf<"TEXT_MESSAGE_CONTENT">;

  constructor(space: Workspace, send: (event: AguiEvent) => void) {
    this.#space = space;
    this.#send = send;
  }

  /** Throws a `Violation`, and sends nothing, for an event that cannot follow what came before. */
  commit(event: AguiEvent): void {
    this.ordering.accept(event);
    this.#flowing = undefined;
    const { subagentRunId } = event as { subagentRunId?: string };
    if (subagentRunId !== undefined) (this.attributed ??= new Set()).add(subagentRunId);
    this.#space.transcript.apply(event);
    this.#send(event);
  }

  changeState(event: EventOf<"STATE_SNAPSHOT" | "STATE_DELTA">): void {
    const { state } = this.#space;
    if (event.type === "STATE_SNAPSHOT") state.replace(event.snapshot);
    else if (event.delta.length === 0) return;
    else state.patch(event.delta);
    const asSent = event.type === "STATE_SNAPSHOT" || isPortable(event.delta);
    this.#send(asSent ? event : { type: "STATE_SNAPSHOT", snapshot: state.value });
  }

  isTaken(messageId: string): boolean {
    return (
      messageId === "" || this.#space.transcript.message(messageId) !== undefined || this.ordering.hasSeen(messageId)
    );
  }

  /** An id that the thread does not have. */
  mint(kind: "msg" | "call"): string {
    const { transcript, calls } = this.#space;
    for (;;) {
      const id = `${this.runId}-${kind}-${++this.#minted}`;
      if (!this.isTaken(id) && !transcript.call(id) && !calls.get(id)) return id;
    }
  }

  text(delta: string, owner: Owner): void {
    const flowing = this.#flowing;
    if (delta === "") return;
    if (flowing && flowing.subagentRunId === owner) {
      flowing.delta = delta;
      this.#space.transcript.apply(flowing);
      return this.#send(flowing);
    }
    const lane = this.#lane(owner);
    const messageId = (lane.text ??= this.startMessage({
      type: "TEXT_MESSAGE_START",
      messageId: this.mint("msg"),
      role: "assistant",
      subagentRunId: owner,
    }));
    const event = { type: "TEXT_MESSAGE_CONTENT", messageId, delta, subagentRunId: owner } as const;
    this.commit(event);
    this.#flowing = event;
  }

  reasoning(delta: string, subagentRunId: Owner): void {
    if (delta === "") return;
    const lane = this.#lane(subagentRunId);
    if (lane.reasoning === undefined) {
      const messageId = this.mint("msg");
      this.endMessage(subagentRunId);
      this.commit({ type: "REASONING_START", messageId, subagentRunId });
      lane.reasoning = this.startMessage({
        type: "REASONING_MESSAGE_START",
        messageId,
        role: "reasoning",
        subagentRunId,
      });
    }
    this.commit({ type: "REASONING_MESSAGE_CONTENT", messageId: lane.reasoning, delta, subagentRunId });
  }

  /** Sends a whole message, unless it is marked `streamed` and its text really was. */
  output(content: string, streamed: boolean, owner: Owner): void {
    // A host that writes its own messages may echo each delta as an output, for the bus's observers.
    if (streamed && content === this.lastHostDelta) return;
    const { transcript } = this.#space;
    const earlier = this.#lane(owner).streamed?.splice(0) ?? [];
    const said = earlier.map((id) => contentToText(transcript.message(id)?.content as string | undefined)).join("");
    this.endMessage(owner);
    if (streamed && said.includes(content.trim())) return;
    this.text(content, owner);
    this.endMessage(owner);
    this.#lane(owner).streamed = undefined;
  }

  startMessage(start: EventOf<"TEXT_MESSAGE_START" | "REASONING_MESSAGE_START">): string {
    const lane = this.#lane(start.subagentRunId);
    this.endMessage(start.subagentRunId);
    this.commit(start);
    lane.parent = (start.role ?? "assistant") === "assistant" ? start.messageId : undefined;
    if (lane.parent !== undefined) (lane.streamed ??= []).push(lane.parent);
    return start.messageId;
  }

  endMessage(subagentRunId: Owner): void {
    const lane = this.#lane(subagentRunId);
    const { text, reasoning } = lane;
    lane.text = lane.reasoning = undefined;
    // The host can close these itself, by id.
    if (text !== undefined && this.ordering.isOpen("text message", text)) {
      this.commit({ type: "TEXT_MESSAGE_END", messageId: text, subagentRunId });
    }
    if (reasoning !== undefined && this.ordering.isOpen("reasoning message", reasoning)) {
      this.commit({ type: "REASONING_MESSAGE_END", messageId: reasoning, subagentRunId });
    }
    if (reasoning !== undefined && this.ordering.isOpen("reasoning span", reasoning)) {
      this.commit({ type: "REASONING_END", messageId: reasoning, subagentRunId });
    }
  }

  /** Ends the writer's own messages. What comes next starts a new one, as the client may add its own meanwhile. */
  endMessages(): void {
    for (const owner of [undefined, ...(this.#subagentLanes?.keys() ?? [])]) {
      this.endMessage(owner);
      this.#lane(owner).parent = undefined;
    }
  }

  /** Opens a call, under a fresh id if the thread has the host's already. */
  startCall(start: EventOf<"TOOL_CALL_START">, details: Pick<Call, "frontend" | "parentId"> & Partial<Call>): Call {
    const { transcript, calls } = this.#space;
    const { toolCallId: hostId, toolCallName: name, subagentRunId: owner } = start;
    const id = hostId === "" || transcript.call(hostId) || calls.get(hostId) ? this.mint("call") : hostId;
    const lane = this.#lane(owner);
    this.endMessage(owner);
    const parentMessageId = start.parentMessageId ?? (lane.parent ??= this.mint("msg"));
    this.commit({ ...start, toolCallId: id, parentMessageId });
    return calls.put({ id, hostId, name, stage: "announced", ...details });
  }

  /** A result belongs to whoever made the call. */
  result(toolCallId: string, result: ResultContent & { messageId?: string }): void {
    const subagentRunId = this.#space.transcript.holderOf(toolCallId)?.subagentRunId;
    if (this.ordering.isOpen("tool call", toolCallId)) this.commit({ type: "TOOL_CALL_END", toolCallId });
    const lane = this.#lane(subagentRunId);
    if (lane.text === undefined) lane.parent = undefined;
    const messageId =
      result.messageId !== undefined && !this.isTaken(result.messageId) ? result.messageId : this.mint("msg");
    this.commit({ ...result, type: "TOOL_CALL_RESULT", messageId, toolCallId, role: "tool", subagentRunId });
  }

  /** The call that started a subagent, if it is open and one did. */
  spawnerOf(owner: Owner): string | undefined {
    if (owner === undefined) return undefined;
    const subagent = this.ordering.open.find(
      (opener) => opener.type === "SUBAGENT_STARTED" && opener.subagentRunId === owner,
    );
    return subagent?.type === "SUBAGENT_STARTED"
      ? (subagent.parentToolCallId ?? this.spawnerOf(subagent.parentSubagentRunId))
      : undefined;
  }

  /** Ends a subagent, after whatever it and its own subagents left open. */
  endSubagent(end: EventOf<"SUBAGENT_FINISHED" | "SUBAGENT_ERROR">): void {
    const family = new Set<Owner>([end.subagentRunId]);
    const open = this.ordering.isOpen("subagent", end.subagentRunId) ? this.ordering.open : [];
    for (const opener of open) {
      if (opener.type === "SUBAGENT_STARTED" && family.has(opener.parentSubagentRunId))
        family.add(opener.subagentRunId);
    }
    const isItself = (opener: Opener) =>
      opener.type === "SUBAGENT_STARTED" && opener.subagentRunId === end.subagentRunId;
    this.#close(
      open.filter((opener) => family.has(opener.subagentRunId) && !isItself(opener)),
      end.type === "SUBAGENT_ERROR",
    );
    this.commit(end);
    for (const owner of family) this.#subagentLanes?.delete(owner as string);
  }

  /** Closes every message and call that is still being streamed. */
  endStreaming(isMeant: (opener: Opener) => boolean = () => true): void {
    this.endMessages();
    const streaming = this.ordering.open.filter(({ type }) => type !== "STEP_STARTED" && type !== "SUBAGENT_STARTED");
    this.#close(streaming.filter(isMeant), false);
  }

  /** Closes everything, newest first. */
  endAll(cutShort: boolean): void {
    this.#close(this.ordering.open, cutShort);
  }

  #close(open: Opener[], cutShort: boolean): void {
    for (const opener of open.reverse()) {
      if (cutShort && opener.type === "SUBAGENT_STARTED") {
        this.commit({
          type: "SUBAGENT_ERROR",
          subagentRunId: opener.subagentRunId,
          message: "The work was cut short.",
        });
      } else {
        this.commit(closerOf(opener));
      }
    }
  }

  #lane(owner: Owner): Lane {
    if (owner === undefined) return this.#ownLane;
    let lane = this.#subagentLanes?.get(owner);
    if (!lane) (this.#subagentLanes ??= new Map()).set(owner, (lane = {}));
    return lane;
  }
}
