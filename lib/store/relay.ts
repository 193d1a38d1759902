import { randomUUID } from "node:crypto";
import { Refusal } from "../errors.js";
import { type Sink, type SinkListener, toFrame } from "../streams/sink.js";
import { Hold, type Transit } from "../streams/transit.js";
import { type Holder, LEASE_MS, RENEW_MS, storeUnavailable } from "./holder.js";
import { type Envelope, Link } from "./link.js";

/** How far the holder may run ahead of what the client has read. */
const WINDOW = 256 * 1024;

/** The holder's end of a stream whose client is connected to another replica. */
class RelayedSink implements Sink {
  listener?: SinkListener;
  readonly hold: Hold;
  readonly #link: Link;
  /** What the store has yet to take. */
  #unsent = 0;
  #written = 0;
  #read = 0;

  constructor(link: Link, hold: Hold) {
    this.#link = link;
    this.hold = hold;
    link.onBreak = () => this.listener?.left();
    link.onLetter = (letter) => {
      if (letter.type !== "read") return;
      this.#read = letter.length;
      if (this.buffered < WINDOW) this.listener?.drained();
    };
  }

  get closed(): boolean {
    return this.#link.closed;
  }

  get buffered(): number {
    return this.#written - this.#read;
  }

  write(text: string): boolean {
    this.#written += text.length;
    this.#send(text, false);
    return this.buffered < WINDOW;
  }

  end(text: string): void {
    this.#send(text, true);
    this.#link.close();
  }

  abort(): void {
    this.#link.break();
  }

  #send(text: string, last: boolean): void {
    if (this.hold.set(this.#unsent + text.length)) return this.abort();
    const { length } = text;
    this.#unsent += length;
    this.#link.send({ type: "frames", text, last }, () => this.hold.set((this.#unsent -= length)));
  }
}

/** Passes a request to the replica that holds its thread, and the frames back. */
export class Relay<Request extends { account?: string }> {
  readonly #holder: Holder;
  readonly #unread: Transit;
  readonly #serve: (request: Request, sink: Sink) => Promise<boolean>;
  readonly #links = new Map<string, Link>();
  #timer?: NodeJS.Timeout;
  #farewell = { code: "turn_lost", message: "The connection to the server that was running this turn was lost." };

  constructor(holder: Holder, unread: Transit, serve: (request: Request, sink: Sink) => Promise<boolean>) {
    this.#holder = holder;
    this.#unread = unread;
    this.#serve = serve;
  }

  get idle(): boolean {
    return this.#links.size === 0;
  }

  /** Resolves `undefined` when the holder did not take the request, which can then be tried again. */
  forward(peer: string, request: Request, sink?: Sink): Promise<boolean | undefined> {
    const link = this.#open(randomUUID(), peer);
    return new Promise((resolve, reject) => {
      let received = 0;
      let reported = 0;
      const report = () => link.send({ type: "read", length: (reported = received) });
      if (sink) sink.listener = { drained: report, left: () => link.break() };

      link.onBreak = () => {
        if (received > 0) sink?.end(toFrame({ type: "RUN_ERROR", ...this.#farewell }));
        resolve(undefined);
      };
      link.onLetter = (letter) => {
        if (letter.type === "frames") {
          received += letter.text.length;
          if (letter.last) link.close();
          if (letter.last) sink?.end(letter.text);
          else if (sink?.write(letter.text) && received - reported > WINDOW / 4) report();
          resolve(true);
        } else if (letter.type === "served" && !sink) {
          resolve(letter.result);
          link.break();
        } else if (letter.type === "refused") {
          link.close();
          // A holder that is shutting down is about to hand the thread over.
          if (letter.code === "shutting_down") resolve(undefined);
          else reject(new Refusal(letter.code, letter.message));
        }
      };
      link.send({ type: "request", request });
      sink?.watch?.();
    });
  }

  receive(message: string): void {
    const envelope = JSON.parse(message) as Envelope;
    const isNew = envelope.type === "request";
    const link = isNew ? this.#open(envelope.link, envelope.from) : this.#links.get(envelope.link);
    link?.receive(envelope);
    if (link && isNew) void this.#answer(link, envelope.request as Request);
  }

  close(farewell: { code: string; message: string }): void {
    this.#farewell = farewell;
    for (const link of this.#links.values()) link.break();
    clearInterval(this.#timer);
  }

  async #answer(link: Link, request: Request): Promise<void> {
    try {
      const sink = new RelayedSink(link, new Hold(this.#unread, request.account));
      link.send({ type: "served", result: await this.#serve(request, sink) });
    } catch (error) {
      const { code, message } = error instanceof Refusal ? error : storeUnavailable();
      link.send({ type: "refused", code, message });
      link.close();
    }
  }

  #open(id: string, peer: string): Link {
    const link = new Link(id, peer, this.#holder, () => this.#links.delete(id));
    this.#links.set(id, link);
    this.#timer ??= setInterval(() => this.#sweep(), RENEW_MS / 2).unref();
    return link;
  }

  #sweep(): void {
    for (const link of this.#links.values()) {
      if (Date.now() - link.heardAt > LEASE_MS) link.break();
      else link.send({ type: "ping" });
    }
  }
}
