import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import type { AguiEvent } from "../../types/protocol.js";
import type { Stream } from "../streams/stream.js";

const isCongested = (stream: Stream) => stream.congested;

/** The streams attached to a turn. The fastest sets the pace, so a slow tab holds up nobody else. */
export class Audience {
  streams: Stream[] = [];
  #waiting: (() => void)[] = [];

  get congested(): boolean {
    return this.streams.length > 0 && this.streams.every(isCongested);
  }

  add(stream: Stream, onFlush: () => void, onGone: () => void): void {
    stream.onFlush = onFlush;
    this.streams = this.streams.concat(stream);
    // Named first, so that V8 does not put them, and with them the turn, in the old generation.
    const onDrain = () => this.#wake();
    const onClose = () => {
      this.streams = this.streams.filter((other) => other !== stream);
      onGone();
      this.#wake();
    };
    stream.onDrain = onDrain;
    stream.onClose = onClose;
    this.#wake();
  }

  /** Detaches the streams, for their run to be ended. */
  take(): Stream[] {
    const { streams } = this;
    this.streams = [];
    for (const stream of streams) stream.onClose = stream.onDrain = stream.onFlush = undefined;
    this.#wake();
    return streams;
  }

  send(event: AguiEvent): void {
    for (const stream of this.streams) stream.send(event);
  }

  /** Returns whether a write is now due, before which `onFlush` will be called. */
  expectDelta(): boolean {
    for (const stream of this.streams) stream.expectDelta();
    return this.streams.length > 0;
  }

  async drain(): Promise<void> {
    for (const stream of this.streams) stream.hurry();

    await nextTurnOfLoop();
    while (this.streams.length > 0 && this.streams.every(({ blocked }) => blocked)) {
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
