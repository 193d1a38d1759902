import type { RunFinishedOutcome, TokenUsage } from "@ag-ui/core";
import type { Limits } from "../../types/options.js";
import type { AguiEvent, RunInput } from "../../types/protocol.js";
import { COUNTED_FROM_BYTES } from "../byte-budget.js";
import type { Log } from "../log.js";
import type { Profile } from "../profiles/profile.js";
import { abridgeContent, exceeds, fitMessages, MAX_EVENT_BYTES } from "../protocol/abridge.js";
import { type Delta, isPlainDelta, isSameItem } from "../protocol/deltas.js";
import { inPieces, isStateEvent } from "../protocol/pieces.js";
import type { Scheduler } from "./scheduler.js";
import type { Sink, SinkListener } from "./sink.js";

/** How a run ends, before a subscription puts its own ids on it. */
export type Terminal = { usage?: TokenUsage[] } & (
  | { outcome: RunFinishedOutcome; result?: unknown; metadata?: Record<string, unknown> }
  | { code: string; message: string }
);

/** What the subscriptions of one router share. */
export interface SubscriptionSettings {
  readonly log: Log;
  readonly limits: Limits;
  readonly scheduler: Scheduler;
  /** Those that are open. */
  readonly open: Set<Subscription>;
  readonly untranslated: (what: string) => void;
}

/** How much output gathers before a producer should let it be written. */
export const BATCH_BYTES = 64 * 1024;
/** Longer text goes in several deltas, so that no frame is too large for a client. */
const MAX_DELTA_LENGTH = 2 ** 20;

/** One client's view of one run. It merges deltas, translates events for its client, and has them written together. */
export class Subscription implements SinkListener {
  readonly runId: string;
  onDrained?: () => void;
  /** Called when it is over, however that came about. */
  onClosed?: (subscription: Subscription, cutOff: boolean) => void;
  closed = false;
  /** When the sink last took a write, as near as the sweep can tell. A write clears it, to save reading the clock. */
  wroteAt?: number;
  /** Whether the reader has yet to catch up with that write. */
  blocked = false;
  activeIn = 0;

  readonly #threadId: string;
  readonly #sink: Sink;
  readonly #profile: Profile;
  readonly #settings: SubscriptionSettings;
  #scheduled: "no" | "soon" | "now" = "no";
  /** What the next flush does. */
  #next: "write" | "end" | "abort" | "nothing" = "write";
  #largestFrame = 0;
  /** The item of the latest delta, and its text that has yet to be written. */
  #item?: Delta;
  #text = "";
  /** Roughly what the client holds of the thread, and would send back. */
  readonly #held: { bytes: number; messages: number };
  #holdsState: boolean;
  #unanswered?: Set<string>;

  constructor(sink: Sink, input: RunInput, inputBytes: number, profile: Profile, settings: SubscriptionSettings) {
    const { threadId, runId } = input;
    this.runId = runId;
    this.#threadId = threadId;
    this.#sink = sink;
    this.#profile = profile;
    this.#settings = settings;
    this.#held = { bytes: inputBytes, messages: input.messages.length };
    this.#holdsState = input.state !== undefined;
    sink.listener = this;
    settings.open.add(this);
  }

  get congested(): boolean {
    return this.blocked || this.#sink.gathered + this.#text.length > BATCH_BYTES;
  }

  /** Whether the client holds so much that a request of its own could soon be refused. A snapshot abridges that. */
  get isOverfull(): boolean {
    const { bodyBytes, messages } = this.#settings.limits;
    return this.#held.bytes + this.#text.length > bodyBytes * 0.75 || this.#held.messages > messages * 0.75;
  }

  /** The event is read at once, so its sender may use it again. */
  send(event: AguiEvent): void {
    if (this.#next !== "write") return;
    if (isPlainDelta(event) && this.#item && isSameItem(this.#item, event)) {
      this.#text += event.delta;
      if (this.#scheduled !== "no") return;
      this.#scheduled = "soon";
      return this.#settings.scheduler.soon(this);
    }
    this.#addText();
    // The protocol reads an absent state as `{}`, but not every client starts from that.
    if (event.type === "STATE_DELTA" && !this.#holdsState) this.send({ type: "STATE_SNAPSHOT", snapshot: {} });
    if (isPlainDelta(event)) [this.#item, this.#text] = [event, event.delta];
    else this.#add(this.#note(event));
    this.hurry();
  }

  /**
   * Counts what is gathered, for a stream that is not its turn's first. Those may use half of the budget. With no room it
   * is dropped: at the next flush, since its turn is in mid-event.
   */
  countAsCopy(): void {
    const { gathered, buffered, hold } = this.#sink;
    if (gathered >= COUNTED_FROM_BYTES && this.#next === "write" && hold?.set(buffered + gathered, 0.5))
      this.#next = "abort";
  }

  /** Has what is gathered written in this turn of the event loop. */
  hurry(): void {
    if (this.#scheduled === "now") return;
    this.#scheduled = "now";
    this.#settings.scheduler.now(this);
  }

  /** Sends the last events and the terminal ones, and ends the response. */
  end(events: AguiEvent[], ...terminals: Terminal[]): void {
    if (this.closed) return;
    if (this.#next === "abort") return this.abort();
    this.#addText();
    const noted = events.flatMap((event) => this.#note(event));
    this.#add([...noted, ...terminals.map((terminal) => this.#stamp(terminal))]);
    this.#close("end");
    // Runs that end together are written together, which wakes their readers once. A large ending cannot wait: only
    // what has been flushed is counted against the limits.
    if (this.#sink.gathered > BATCH_BYTES) this.flush();
    else this.hurry();
  }

  /** Lets go of the sink, which another replica is to feed. */
  detach(): void {
    this.flush();
    this.onClosed = undefined;
    this.#close("nothing");
  }

  flush(): void {
    const next = this.#next;
    this.#scheduled = "no";
    try {
      if (next === "write") this.#write();
      else if (next === "abort") this.abort();
      else if (next === "end") {
        this.#next = "nothing";
        this.#sink.end();
      }
    } catch (err) {
      // The host may have wrapped the response, and its wrapper may throw.
      this.#settings.log.error({ err, runId: this.runId }, "a stream could not be written");
      this.abort();
    }
  }

  heartbeat(): void {
    this.#sink.heartbeat();
    this.flush();
  }

  abort(): void {
    this.#sink.abort();
    this.left();
  }

  drained(): void {
    this.blocked = false;
    this.onDrained?.();
  }

  left(cutOff = false): void {
    this.#close("nothing", cutOff);
  }

  #close(next: "end" | "nothing", cutOff = false): void {
    this.#next = next;
    if (this.closed) return;
    this.closed = true;
    this.#settings.open.delete(this);
    this.onClosed?.(this, cutOff);
  }

  #write(): void {
    this.#addText();
    const sink = this.#sink;
    if (sink.gathered === 0) return;
    // One snapshot may be larger than the limit without the reader being at fault.
    if (this.blocked && sink.buffered > this.#settings.limits.bufferedBytes + this.#largestFrame) return this.abort();
    if (!this.blocked) this.wroteAt = undefined;
    if (!sink.flush()) this.blocked = true;
  }

  #addText(): void {
    for (let text = this.#text; text !== ""; text = text.slice(MAX_DELTA_LENGTH))
      this.#sink.add({ ...this.#item, delta: text.slice(0, MAX_DELTA_LENGTH) });
    this.#held.bytes += this.#text.length;
    this.#text = "";
  }

  #add(events: AguiEvent[]): void {
    for (const event of this.#profile.encode(events, this.#settings.untranslated)) {
      const length = this.#sink.add(event);
      const { type } = event as AguiEvent;
      this.#largestFrame = Math.max(this.#largestFrame, length);
      if (type === "MESSAGES_SNAPSHOT") this.#held.bytes = length;
      else if (type === "TOOL_CALL_RESULT") this.#held.bytes += length;
    }
  }

  /** Notes what an event tells the client, and returns it in a size that the client can take. */
  #note(event: AguiEvent): AguiEvent[] {
    const { limits } = this.#settings;
    const maxBytes = Math.min(MAX_EVENT_BYTES, limits.bodyBytes / 2);
    if (event.type === "TOOL_CALL_START") (this.#unanswered ??= new Set()).add(event.toolCallId);
    else if (isStateEvent(event)) {
      this.#holdsState = true;
      return inPieces(event, MAX_EVENT_BYTES);
    } else if (event.type === "MESSAGES_SNAPSHOT") {
      const messages = fitMessages(event.messages, maxBytes, Math.ceil(limits.messages / 2));
      this.#held.messages = messages.length;
      return [{ ...event, messages }];
    } else if (event.type === "TOOL_CALL_RESULT") {
      this.#unanswered?.delete(event.toolCallId);
      const { content } = event;
      if (exceeds(content, maxBytes)) return [{ ...event, content: abridgeContent(content) }];
    }
    return [event];
  }

  #stamp(terminal: Terminal): AguiEvent {
    if ("code" in terminal) return { type: "RUN_ERROR", ...terminal };
    const pending = terminal.outcome.type === "success" && this.#unanswered?.size ? [...this.#unanswered] : undefined;
    const outcome = pending ? { type: "success" as const, pendingToolCallIds: pending } : terminal.outcome;
    const { result, usage, metadata } = terminal;
    return { type: "RUN_FINISHED", threadId: this.#threadId, runId: this.runId, outcome, result, usage, metadata };
  }
}
