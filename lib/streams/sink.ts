import type { Hold } from "./transit.js";

/** Whoever writes to a sink. An object and not callbacks, as every open stream would hold its own closures. */
export interface SinkListener {
  /** The reader has caught up. */
  drained(): void;
  /** The reader has gone before the end. */
  left(): void;
}

/** Where a stream's text goes: an HTTP response, another replica, or a test. Nothing is sent before the first write. */
export interface Sink {
  /** Whether the reader has gone. */
  readonly closed: boolean;
  /** How much has been written and not yet read. */
  readonly buffered: number;
  /** Its share of the budget for unread output. */
  readonly hold?: Hold;
  /** Returns `false` when the reader is behind; the listener is told once it has caught up. */
  write(text: string): boolean;
  end(text: string): void;
  /** Gives up on the reader. */
  abort(): void;
  listener?: SinkListener;
  /** A sink may look out for its reader's leaving only from its first write. This has it start now. */
  watch?(): void;
}

export function toFrame(event: object): string {
  return `data: ${JSON.stringify(event)}\n\n`;
}
