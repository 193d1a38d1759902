import { PROTOCOL_VERSION, type RunFinishedOutcome, type TokenUsage } from "@ag-ui/core";
import type { AguiEvent, RunInput } from "../../types/protocol.js";
import { flatten } from "../lean.js";
import type { Log } from "../log.js";
import type { Profile } from "../profiles/profile.js";
import { type Delta, isPlainDelta, isSameItem, itemOf } from "../protocol/deltas.js";
import { type Sink, type SinkListener, toFrame } from "./sink.js";
import { type Hold, type Transit, TRANSIT_STEP_BYTES } from "./transit.js";

/** How a run ends, before a stream puts its own ids on it. */
export type Terminal = { usage?: TokenUsage[] } & (
  { outcome: RunFinishedOutcome; result?: unknown } | { code: string; message: string }
);

/** What the streams of one router share. */
export interface Pacing {
  readonly log: Log;
  readonly bufferedBytes: number;
  /** The budget for what a turn's further streams have gathered, until the next flush. */
  readonly copies: Transit;
  /** Asks for a `flush()`. Only deltas may be held back for the flush interval. */
  schedule(stream: Stream, urgent: boolean): void;
  forget(stream: Stream): void;
  readonly lost: (what: string) => void;
}

/** Whoever feeds a stream. */
export interface StreamListener {
  /** A write is about to go out, and whatever has been held back should go with it. */
  flushing?(): void;
  drained?(): void;
  /** The stream is over, however that came about. */
  lost(stream: Stream): void;
}

/** How much output gathers before a producer should let it be written. */
export const BATCH_BYTES = 64 * 1024;

/** One client's view of one run. It gathers frames, and writes them together. */
export class Stream implements SinkListener {
  readonly runId: string;
  listener?: StreamListener;
  closed = false;
  /** When the sink last took a write, as near as the sweep can tell. A write clears it, to save reading the clock. */
  wroteAt?: number;
  /** Whether the reader has yet to catch up with that write. */
  blocked = false;

  readonly #threadId: string;
  readonly #sink: Sink;
  readonly #profile: Profile;
  readonly #pacing: Pacing;
  #scheduled: "no" | "soon" | "now" = "no";
  #frames = "";
  /** Whether the frames that are waiting are the last, or were too many and are gone. */
  #next: "write" | "end" | "abort" = "write";
  /** Counts them, if they are a large copy of another stream's. */
  #gathered?: Hold;
  #largestFrame = 0;
  /** The item of the latest delta, and the start of its frames. */
  #item?: Delta;
  #prefix = "";
  #holdsState: boolean;
  #unanswered?: Set<string>;

  constructor(sink: Sink, input: RunInput, profile: Profile, pacing: Pacing) {
    const { threadId, runId, parentRunId } = input;
    this.runId = runId;
    this.#threadId = threadId;
    this.#sink = sink;
    this.#profile = profile;
    this.#pacing = pacing;
    this.#holdsState = input.state !== undefined;
    sink.listener = this;
    this.send({ type: "RUN_STARTED", threadId, runId, parentRunId, protocolVersion: PROTOCOL_VERSION });
  }

  get congested(): boolean {
    return this.blocked || this.#frames.length > BATCH_BYTES;
  }

  send(event: AguiEvent): void {
    if (this.closed || this.#next === "abort") return;
    if (isPlainDelta(event)) {
      this.#appendDelta(event);
      return this.expectDelta();
    }
    // The protocol reads an absent state as `{}`, but not every client starts from that.
    if (event.type === "STATE_DELTA" && !this.#holdsState) this.send({ type: "STATE_SNAPSHOT", snapshot: {} });
    this.#note(event);
    this.#append([event]);
    this.hurry();
  }

  /** Counts what is gathered. With no room, the stream is dropped: at the next flush, since its turn is in mid-event. */
  countAsCopy(): void {
    const { length } = this.#frames;
    if (length < TRANSIT_STEP_BYTES || !(this.#gathered ??= this.#sink.hold?.on(this.#pacing.copies))?.set(length))
      return;
    this.#frames = "";
    this.#gathered.set(0);
    this.#next = "abort";
  }

  /** Has a write follow, in this turn of the event loop or after the flush interval. */
  expectDelta(): void {
    if (this.#scheduled === "no") this.#schedule(false);
  }

  /** Has what is gathered written in this turn of the event loop, whatever the flush interval. */
  hurry(): void {
    if (this.#scheduled !== "now") this.#schedule(true);
  }

  /** Sends the last events and the terminal ones, and ends the response. */
  end(events: AguiEvent[], ...terminals: Terminal[]): void {
    if (this.closed) return;
    if (this.#next === "abort") return this.abort();
    for (const event of events) this.#note(event);
    this.#append([...events, ...terminals.map((terminal) => this.#stamp(terminal))]);
    this.#next = "end";
    this.left();
    // Runs that end together are written together, which wakes their readers once. A large ending cannot wait: only
    // what has reached the sink is counted against the limits.
    if (this.#frames.length > BATCH_BYTES) this.flush();
    else this.hurry();
  }

  flush(): void {
    try {
      if (!this.closed) this.listener?.flushing?.();
      this.#scheduled = "no";
      const text = this.#frames;
      this.#frames = "";
      this.#gathered?.set(0);
      if (this.#next === "end" && text !== "") this.#sink.end(text);
      else if (this.closed) return;
      else if (this.#next === "abort") this.abort();
      else if (text !== "") this.#write(text);
    } catch (err) {
      // The host may have wrapped the response, and its wrapper may throw.
      this.#pacing.log.error({ err, runId: this.runId }, "a stream could not be written");
      this.abort();
    }
  }

  heartbeat(): void {
    this.#frames += ":\n\n";
    this.flush();
  }

  abort(): void {
    this.#sink.abort();
    this.left();
  }

  drained(): void {
    this.blocked = false;
    this.listener?.drained?.();
  }

  left(): void {
    if (this.closed) return;
    this.closed = true;
    this.#gathered?.set(0);
    this.#pacing.forget(this);
    this.listener?.lost(this);
  }

  #write(text: string): void {
    // One snapshot may be larger than the limit without the reader being at fault.
    if (this.blocked && this.#sink.buffered > this.#pacing.bufferedBytes + this.#largestFrame) return this.abort();
    if (!this.blocked) this.wroteAt = undefined;
    if (!this.#sink.write(text)) this.blocked = true;
  }

  #schedule(urgent: boolean): void {
    this.#scheduled = urgent ? "now" : "soon";
    this.#pacing.schedule(this, urgent);
  }

  #appendDelta(event: Delta): void {
    if (!this.#item || !isSameItem(this.#item, event)) {
      const { type, subagentRunId } = (this.#item = event);
      const id = type === "TOOL_CALL_ARGS" ? "toolCallId" : "messageId";
      const tag = subagentRunId === undefined ? "" : `,"subagentRunId":${JSON.stringify(subagentRunId)}`;
      this.#prefix = `data: {"type":"${type}","${id}":${JSON.stringify(itemOf(event))}${tag},"delta":`;
      flatten(this.#prefix);
    }
    this.#frames += `${this.#prefix}${JSON.stringify(event.delta)}}\n\n`;
  }

  #append(events: AguiEvent[]): void {
    for (const event of this.#profile.encode(events, this.#pacing.lost)) {
      const frame = toFrame(event);
      this.#largestFrame = Math.max(this.#largestFrame, frame.length);
      this.#frames += frame;
    }
  }

  #note(event: AguiEvent): void {
    if (event.type === "TOOL_CALL_START") (this.#unanswered ??= new Set()).add(event.toolCallId);
    else if (event.type === "TOOL_CALL_RESULT") this.#unanswered?.delete(event.toolCallId);
    else if (event.type === "STATE_SNAPSHOT") this.#holdsState = true;
  }

  #stamp(terminal: Terminal): AguiEvent {
    if ("code" in terminal) return { type: "RUN_ERROR", ...terminal };
    const pending = terminal.outcome.type === "success" && this.#unanswered?.size ? [...this.#unanswered] : undefined;
    const outcome = pending ? { type: "success" as const, pendingToolCallIds: pending } : terminal.outcome;
    const { result, usage } = terminal;
    return { type: "RUN_FINISHED", threadId: this.#threadId, runId: this.runId, outcome, result, usage };
  }
}
