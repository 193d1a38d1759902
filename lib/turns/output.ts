import type { AguiEvent, EventOf } from "../../types/protocol.js";
import type { Conversation } from "../conversation/conversation.js";
import { isPortable } from "../conversation/state.js";
import { type Delta, isPlainDelta, isSameItem } from "../protocol/deltas.js";
import { Ordering } from "../protocol/ordering.js";
import { applyPatch } from "../protocol/patch.js";

/** Where a turn's events go. */
interface Outlet {
  readonly runId: string;
  readonly audience: { expectDelta(): boolean };
  broadcast(event: AguiEvent): void;
}

/** What an event that is not a delta counts as in `produced`. */
const EVENT_BYTES = 256;

/**
 * The one way into a turn's transcript and state, and from there to its streams. Every event passes the ordering
 * rules first, so nothing that a host does can put an ill-formed stream on the wire.
 */
export class Output {
  readonly ordering = new Ordering("running");
  protected readonly conversation: Conversation;
  protected readonly outlet: Outlet;
  /** Roughly how much has been written since the producer last paused. */
  produced = 0;
  /** The subagents that have had events. */
  attributed?: Set<string>;
  /** Adjacent deltas of one item, merged into the first, until the next write or the next other event. */
  #held?: Delta;
  /**
   * The latest event, if it was a token. It carries the next token too, which has nothing new for the ordering rules:
   * with many streams open, most of a token's cost is the memory that it touches.
   */
  #flowing?: Delta;

  constructor(conversation: Conversation, outlet: Outlet) {
    this.conversation = conversation;
    this.outlet = outlet;
  }

  /** Throws a `Violation`, and sends nothing, for an event that cannot follow what came before. */
  commit(event: AguiEvent): void {
    const mergeable = isPlainDelta(event);
    if (mergeable && this.#held && isSameItem(this.#held, event)) return this.#merge(this.#held, event.delta);
    this.ordering.accept(event);
    this.settle();
    this.#flowing = undefined;
    const { subagentRunId } = event as { subagentRunId?: string };
    if (subagentRunId !== undefined) (this.attributed ??= new Set()).add(subagentRunId);
    if (mergeable) return this.#hold(event);
    this.#apply(event);
    this.#count(EVENT_BYTES);
  }

  /** Commits a piece of text that {@link continueText} can follow. */
  protected commitText(event: EventOf<"TEXT_MESSAGE_CONTENT">): void {
    this.commit(event);
    this.#flowing = event;
  }

  /** Returns `false`, and does nothing, unless the latest event was this owner's text. */
  protected continueText(delta: string, subagentRunId: string | undefined): boolean {
    const flowing = this.#flowing;
    if (!flowing || flowing.subagentRunId !== subagentRunId) return false;
    if (this.#held) this.#merge(this.#held, delta);
    else {
      flowing.delta = delta;
      this.#hold(flowing);
    }
    return true;
  }

  #hold(event: Delta): void {
    this.#count(event.delta.length);
    if (this.outlet.audience.expectDelta()) this.#held = event;
    else this.#apply(event);
  }

  #merge(held: Delta, delta: string): void {
    held.delta += delta;
    this.#count(delta.length);
  }

  #count(bytes: number): void {
    this.produced += bytes;
    this.conversation.revision++;
  }

  /** Passes on the deltas that are being merged. */
  settle(): void {
    const held = this.#held;
    this.#held = undefined;
    if (held) this.#apply(held);
  }

  #apply(event: AguiEvent): void {
    this.conversation.transcript.apply(event);
    this.outlet.broadcast(event);
  }

  changeState(event: EventOf<"STATE_SNAPSHOT" | "STATE_DELTA">): void {
    const { conversation } = this;
    this.settle();
    this.produced += EVENT_BYTES;
    if (event.type === "STATE_SNAPSHOT") conversation.state = event.snapshot;
    else if (event.delta.length === 0) return;
    else conversation.state = applyPatch(conversation.state === undefined ? {} : conversation.state, event.delta);
    const asSent = event.type === "STATE_SNAPSHOT" || isPortable(event.delta);
    this.outlet.broadcast(asSent ? event : { type: "STATE_SNAPSHOT", snapshot: conversation.state });
  }
}
