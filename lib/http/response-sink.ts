import { type OutgoingHttpHeaders, OutgoingMessage, type ServerResponse } from "node:http";
import type { Writable } from "node:stream";
import type { Sink } from "../streams/sink.js";
import { type Hold, TRANSIT_STEP_BYTES } from "./transit.js";

const HEADERS = {
  "Content-Type": "text/event-stream",
  // `no-transform` keeps compression() from holding frames back, and `X-Accel-Buffering` does the same for nginx.
  "Cache-Control": "no-cache, no-store, no-transform",
  "X-Accel-Buffering": "no",
};

// eslint-disable-next-line @typescript-eslint/unbound-method -- compared, never called
const nativeWrite = OutgoingMessage.prototype.write;

/** An HTTP response as an event stream. */
export class ResponseSink implements Sink {
  onDrain?: () => void;
  onClose?: () => void;
  readonly #response: ServerResponse & { flush?: () => void };
  readonly #lingerMs: number;
  readonly #hold: Hold;
  #started = false;
  #blocked = false;

  /** `lingerMs` is how long a finished response may go unread. */
  constructor(response: ServerResponse, lingerMs: number, hold: Hold) {
    this.#hold = hold;
    this.#response = response;
    this.#lingerMs = lingerMs;
    const closed = () => (hold(0), this.onClose?.());
    response.on("close", closed);
    // A response that is pipelined behind another has no socket yet, and would not hear of the connection's end.
    if (!response.socket) {
      const { socket } = response.req;
      socket.once("close", closed);
      response.once("socket", () => socket.off("close", closed));
    }
    response.on("error", () => this.abort());
  }

  /** A host's own middleware, such as a timeout, may have answered the request in our place. */
  get closed(): boolean {
    const response = this.#response;
    return (
      response.destroyed ||
      response.writableEnded ||
      response.req.socket.destroyed ||
      (response.headersSent && !this.#started)
    );
  }

  get buffered(): number {
    return this.#response.writableLength;
  }

  write(text: string): boolean {
    const response = this.#response;
    if (this.closed) return (this.onClose?.(), true);
    const { socket } = response;
    // Node frames a chunk in four writes. One does the same, where nothing can tell: the head has gone, the body is
    // chunked (so this is HTTP/1.1), and nobody has wrapped or corked the response.
    if (
      this.#started &&
      socket &&
      response.chunkedEncoding &&
      response.write === nativeWrite &&
      !response.writableCorked
    ) {
      return socket.write(`${Buffer.byteLength(text).toString(16)}\r\n${text}\r\n`) || this.#block(socket);
    }
    if (!this.#started) this.#start(HEADERS);
    const flowing = response.write(text);
    response.flush?.();
    return flowing || this.#block(response);
  }

  end(text: string): void {
    const response = this.#response;
    if (this.closed) return;
    // A response that is whole by its first write goes out in one piece, with no chunks to frame.
    if (!this.#started) this.#start({ "Content-Length": Buffer.byteLength(text), ...HEADERS });
    response.end(text);
    if (response.writableLength === 0) return;
    this.#countUnread();
    const timer = setTimeout(() => this.abort(), this.#lingerMs).unref();
    response.once("close", () => clearTimeout(timer));
  }

  abort(): void {
    this.#response.destroy();
  }

  #start(headers: OutgoingHttpHeaders): void {
    this.#started = true;
    this.#response.writeHead(200, headers);
  }

  #countUnread(): void {
    if (this.buffered >= TRANSIT_STEP_BYTES && this.#hold(this.buffered)) this.abort();
  }

  #block(target: Writable): false {
    this.#countUnread();
    if (this.#blocked) return false;
    this.#blocked = true;
    target.once("drain", () => {
      this.#blocked = false;
      this.#hold(0);
      this.onDrain?.();
    });
    return false;
  }
}
