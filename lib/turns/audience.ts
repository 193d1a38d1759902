import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import type { AguiEvent } from "../../types/protocol.js";
import { NONE, plus } from "../lean.js";
import type { Stream, StreamListener } from "../streams/stream.js";

const isCongested = (stream: Stream) => stream.congested;

/** What an audience needs of its turn. */
interface Performer {
  readonly writer: { settle(): void };
  lose(stream: Stream): void;
}

/** The streams attached to a turn. The fastest sets the pace, so a slow tab holds up nobody else. */
export class Audience implements StreamListener {
  streams: readonly Stream[] = NONE;
  readonly #turn: Performer;
  #waiting?: (() => void)[];

  constructor(turn: Performer) {
    this.#turn = turn;
  }

  get congested(): boolean {
    return this.streams.length > 0 && this.streams.every(isCongested);
  }

  add(stream: Stream): void {
    stream.listener = this;
    this.streams = plus(this.streams, stream);
    this.drained();
  }

  /** Detaches the streams, for their run to be ended. */
  take(): readonly Stream[] {
    const { streams } = this;
    this.streams = NONE;
    for (const stream of streams) stream.listener = undefined;
    this.drained();
    return streams;
  }

  flushing(): void {
    this.#turn.writer.settle();
  }

  drained(): void {
    const waiting = this.#waiting;
    this.#waiting = undefined;
    waiting?.forEach((resolve) => resolve());
  }

  lost(stream: Stream): void {
    this.streams = this.streams.filter((other) => other !== stream);
    this.#turn.lose(stream);
    this.drained();
  }

  send(event: AguiEvent): void {
    const { streams } = this;
    for (const stream of streams) {
      stream.send(event);
      if (stream !== streams[0]) stream.countAsCopy();
    }
  }

  /** Returns whether a write is now due, before which the writer will be asked to settle. */
  expectDelta(): boolean {
    for (const stream of this.streams) stream.expectDelta();
    return this.streams.length > 0;
  }

  async drain(): Promise<void> {
    for (const stream of this.streams) stream.hurry();

    await nextTurnOfLoop();
    while (this.streams.length > 0 && this.streams.every(({ blocked }) => blocked)) {
      await new Promise<void>((resolve) => (this.#waiting ??= []).push(resolve));
    }
  }
}
