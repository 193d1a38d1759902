import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import type { AguiEvent } from "../../types/protocol.js";
import { BATCH_BYTES, isDelta, type Stream } from "../streams/stream.js";

/** What an event that is not a delta counts as, when deciding to let the event loop turn. */
const EVENT_BYTES = 256;

const isCongested = (stream: Stream) => stream.congested;

/** The streams attached to a turn. The fastest sets the pace, so a slow tab holds up nobody else. */
export class Audience {
  streams: Stream[] = [];
  /** Output since the producer last paused. Without a pause, a source that is always ready would starve the host. */
  produced = 0;
  #waiting: (() => void)[] = [];

  get congested(): boolean {
    return this.produced > BATCH_BYTES || (this.streams.length > 0 && this.streams.every(isCongested));
  }

  add(stream: Stream, onGone: () => void): void {
    this.streams = [...this.streams, stream];
    stream.onDrain = () => this.#wake();
    stream.onClose = () => {
      this.streams = this.streams.filter((other) => other !== stream);
      onGone();
      this.#wake();
    };
    this.#wake();
  }

  /** Detaches the streams, for their run to be ended. */
  take(): Stream[] {
    const { streams } = this;
    this.streams = [];
    for (const stream of streams) stream.onClose = stream.onDrain = undefined;
    this.#wake();
    return streams;
  }

  send(event: AguiEvent): void {
    this.produced += isDelta(event) ? event.delta.length : EVENT_BYTES;
    for (const stream of this.streams) stream.send(event);
  }

  async drain(): Promise<void> {
    for (const stream of this.streams) stream.hurry();
    this.produced = 0;
    await nextTurnOfLoop();
    while (this.streams.length > 0 && this.streams.every(({ blocked }) => blocked)) {
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
