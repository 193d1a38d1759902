import type { Interrupt, Message } from "@ag-ui/core";
import type { Turn } from "../../types/agent.js";
import type { Attributed, Emit } from "../../types/bus.js";
import type { AguiEvent, EventOf, OutputEvent } from "../../types/protocol.js";
import type { RemoteAgentResult } from "../../types/remote.js";
import type { Question } from "../../types/waiting.js";
import { checkPending } from "../client/limits.js";
import { toJson } from "../protocol/json.js";
import type { OnCopy } from "../protocol/patch.js";
import { Transcript } from "../protocol/transcript.js";
import { Violation } from "../protocol/violation.js";

/** The remote's thread and its provider's internals are its own. */
const PRIVATE = new Set([
  "RUN_STARTED",
  "RUN_FINISHED",
  "RUN_ERROR",
  "STATE_SNAPSHOT",
  "STATE_DELTA",
  "MESSAGES_SNAPSHOT",
  "RAW",
  "REASONING_ENCRYPTED_VALUE",
]);

/** Other `CUSTOM` events are meant for the remote's own frontend, and ours might take them as commands. */
const PROGRESS = new Set(["workflow.progress", "code.exec.stdout"]);

/** Past this many at once, a subagent's work is told as the remote's own. */
const MAX_CHILDREN = 128;

interface Ids {
  messageId?: string;
  toolCallId?: string;
  parentMessageId?: string;
  subagentRunId?: string;
}

type Outcome = { result?: unknown; error?: string };

/** A subagent, as it is announced. */
interface Subagent {
  subagentRunId: string;
  name: string;
  description?: string;
  task?: string;
  parentSubagentRunId?: string;
  parentToolCallId?: string;
}

/** What a stream has to remember from one of the remote's runs to the next, as JSON. */
export interface StreamState {
  sent: Message[];
  owners: [string, string][];
  children: [string | undefined, string][];
  open: Subagent[];
  ended: string[];
  unanswered: [string, boolean][];
  spawned: number;
  iteration: number;
}

/** The state of a stream whose one subagent, the remote itself, has yet to say anything. */
export function firstState(remote: Subagent): StreamState {
  return { sent: [], owners: [], children: [], open: [remote], ended: [], unanswered: [], spawned: 0, iteration: 0 };
}

/** Shows one call's remote runs on the caller's bus as one subagent, under ids that nothing else can have. */
export class SubagentStream {
  readonly #emit: Emit;
  readonly #turn: Turn | undefined;
  readonly #id: string;
  readonly #causation: Attributed["causation"];
  /** What the user has been sent. An event that does not apply here would not apply there. */
  readonly #sent: Transcript;
  readonly #owners: Map<string, string>;
  /** The remote's open subagents: our id for each, by its own. */
  readonly #children: Map<string | undefined, string>;
  /** The remote and its open subagents, by our ids, each after its parent. */
  readonly #open: Map<string, Subagent>;
  readonly #ended: Set<string>;
  /** Calls with no result yet, and whether their arguments are still streaming. */
  readonly #unanswered: Map<string, boolean>;
  #spawned: number;
  #iteration: number;

  constructor(
    emit: Emit,
    turn: Turn | undefined,
    id: string,
    causation: Attributed["causation"],
    onCopy: OnCopy,
    state: StreamState,
  ) {
    this.#emit = emit;
    this.#turn = turn;
    this.#id = id;
    this.#causation = causation;
    this.#sent = new Transcript(toJson(state.sent), onCopy);
    this.#owners = new Map(state.owners);
    this.#children = new Map(state.children);
    this.#open = new Map(state.open.map((subagent) => [subagent.subagentRunId, subagent]));
    this.#ended = new Set(state.ended);
    this.#unanswered = new Map(state.unanswered);
    this.#spawned = state.spawned;
    this.#iteration = state.iteration;
  }

  get state(): StreamState {
    return {
      sent: [...this.#sent.messages],
      owners: [...this.#owners],
      children: [...this.#children],
      open: [...this.#open.values()],
      ended: [...this.#ended],
      unanswered: [...this.#unanswered],
      spawned: this.#spawned,
      iteration: this.#iteration,
    };
  }

  /** Announces the subagents that are open, to a turn that does not know them. */
  start(): void {
    for (const subagent of this.#open.values()) this.#announce(subagent);
  }

  accept(event: AguiEvent): void {
    if (PRIVATE.has(event.type) || (event.type === "CUSTOM" && !PROGRESS.has(event.name))) return;
    if (event.type === "SUBAGENT_STARTED") return this.#startChild(event);
    if (event.type === "SUBAGENT_ERROR") return this.#endChild(event.subagentRunId, { error: event.message });
    if (event.type !== "SUBAGENT_FINISHED") return this.#send(this.#asOurs(event as OutputEvent));
    // A suspended one stays open: the middleware suspends it with our own run, and the remote's next run goes on.
    if (event.outcome?.type !== "suspended") this.#endChild(event.subagentRunId, { result: event.result as unknown });
  }

  /** A remote interrupt's fields, under the ids that the user has seen. */
  attribute({ toolCallId, subagentRunId, responseSchema, metadata }: Interrupt): Partial<Question["relay"]> {
    const call = toolCallId === undefined ? undefined : this.#sent.call(this.#ours(toolCallId));
    const owner = this.#children.get(subagentRunId) ?? this.#id;
    return { toolCallId: call?.id, subagentRunId: owner, responseSchema, metadata };
  }

  complete({ output, error }: RemoteAgentResult): void {
    this.#answerCalls();
    this.#end(this.#id, error === undefined ? { result: output } : { error });
  }

  #by(subagentRunId: string) {
    return { subagentRunId, causation: this.#causation };
  }

  #ours(id: string): string {
    return `${this.#id}:${id}`;
  }

  #startChild(event: EventOf<"SUBAGENT_STARTED">): void {
    if (this.#children.has(event.subagentRunId) || this.#children.size >= MAX_CHILDREN) return;
    const parentSubagentRunId = this.#children.get(event.parentSubagentRunId) ?? this.#id;
    const id = `${parentSubagentRunId}.${++this.#spawned}`;
    this.#announce({
      subagentRunId: id,
      name: event.name,
      description: event.description,
      parentSubagentRunId,
      parentToolCallId: event.parentToolCallId && this.#ours(event.parentToolCallId),
    });
    this.#children.set(event.subagentRunId, id);
  }

  #announce(subagent: Subagent): void {
    this.#open.set(subagent.subagentRunId, subagent);
    this.#emit("subagent.started", { ...this.#by(subagent.subagentRunId), ...subagent });
  }

  #endChild(theirs: string, outcome: Outcome): void {
    const id = this.#children.get(theirs);
    if (id !== undefined) this.#end(id, outcome);
  }

  /** Ends a subagent after its descendants. The middleware closes whatever each left open. */
  #end(id: string, outcome: Outcome): void {
    for (const [theirs, child] of [...this.#children].reverse()) {
      if (!`${child}.`.startsWith(`${id}.`)) continue;
      this.#children.delete(theirs);
      this.#open.delete(child);
      this.#ended.add(child);
      if (child !== id) this.#emit("subagent.complete", { ...this.#by(child), error: outcome.error });
    }
    this.#emit("subagent.complete", { ...this.#by(id), ...outcome });
  }

  /** A call with no result would reach the browser as one for it to run. */
  #answerCalls(): void {
    for (const [toolCallId, streaming] of this.#unanswered) {
      const subagentRunId = this.#owners.get(toolCallId);
      if (streaming) this.#send({ type: "TOOL_CALL_END", toolCallId, subagentRunId });
      const content = "The remote agent reported no result.";
      this.#send({ type: "TOOL_CALL_RESULT", messageId: `${toolCallId}:none`, toolCallId, content, subagentRunId });
    }
  }

  #asOurs({ rawEvent, ...fields }: OutputEvent): OutputEvent {
    const event = fields as OutputEvent & Ids;
    if (event.messageId !== undefined) event.messageId = this.#ours(event.messageId);
    if (event.toolCallId !== undefined) event.toolCallId = this.#ours(event.toolCallId);
    if (event.parentMessageId !== undefined) event.parentMessageId = this.#ours(event.parentMessageId);
    // The browser sends its history back, so a remote must not be able to speak in it as the user or the system.
    if (event.type === "TEXT_MESSAGE_START") event.role = "assistant";
    if (event.type === "TOOL_CALL_START") event.toolCallName = this.#unclaimed(event.toolCallName);
    event.subagentRunId = this.#ownerOf(event);
    // A reload sends only messages, so that is where a subagent's name has to be.
    if (event.type === "TEXT_MESSAGE_START") event.name = this.#open.get(event.subagentRunId)?.name;
    return event;
  }

  /** Some browsers run any open call that bears the name of one of their tools, whoever made it. */
  #unclaimed(name: string): string {
    return this.#turn?.tools.some((tool) => tool.name === name) ? this.#unclaimed(`remote_${name}`) : name;
  }

  /** A continuation may leave its tag out, and belongs to whoever opened the item. */
  #ownerOf({ messageId, toolCallId, parentMessageId = "", subagentRunId }: Ids): string {
    const item = toolCallId ?? messageId;
    const known = item && this.#owners.get(item);
    if (known) return known;
    const owner = this.#owners.get(parentMessageId) ?? this.#children.get(subagentRunId) ?? this.#id;
    if (item) this.#owners.set(item, owner);
    return owner;
  }

  #send(event: OutputEvent): void {
    const by = this.#by((event as Ids).subagentRunId ?? this.#id);
    if (event.type === "TOOL_CALL_RESULT" ? !this.#unanswered.has(event.toolCallId) : this.#ended.has(by.subagentRunId))
      return;
    try {
      this.#sent.apply(event);
    } catch (error) {
      if (error instanceof Violation) return;
      throw error;
    }
    this.#emit("agui.event", { ...by, event });
    switch (event.type) {
      case "TEXT_MESSAGE_CONTENT":
        if (event.delta) this.#emit("io.output", { ...by, content: event.delta, role: "assistant", streamed: true });
        return;
      case "TEXT_MESSAGE_END":
        return this.#iterate(by, { content: this.#sent.message(event.messageId)?.content });
      case "TOOL_CALL_START":
        return checkPending(this.#unanswered.set(event.toolCallId, true).size, "calls with no result");
      case "TOOL_CALL_END":
        if (this.#unanswered.has(event.toolCallId)) this.#unanswered.set(event.toolCallId, false);
        return this.#iterate(by, {
          toolCalls: [{ id: event.toolCallId, ...this.#sent.call(event.toolCallId)?.function }],
        });
      case "TOOL_CALL_RESULT":
        this.#unanswered.delete(event.toolCallId);
    }
  }

  #iterate(by: object, step: object): void {
    this.#emit("subagent.iteration", { ...by, iteration: this.#iteration++, ...step });
  }
}
