import type { RefusalCode } from "../../types/errors.js";
import type { Holder } from "./holder.js";

/** What two replicas say to each other about one request. */
type Letter =
  | { type: "request"; request: unknown }
  /** The holder has dealt with the request. Frames may still follow. */
  | { type: "served"; result: boolean }
  | { type: "refused"; code: RefusalCode; message: string }
  | { type: "frames"; text: string; last: boolean }
  /** How much text the client has read so far. */
  | { type: "read"; length: number }
  | { type: "ping" }
  | { type: "gone" };

export type Envelope = Letter & { link: string; from: string; sequence: number };

/** One request's messages between two replicas. It breaks when one is lost, or the other side goes or falls silent. */
export class Link {
  onLetter?: (letter: Letter) => void;
  onBreak?: () => void;
  heardAt = Date.now();
  closed = false;

  readonly #id: string;
  readonly #peer: string;
  readonly #holder: Holder;
  readonly #forget: () => void;
  #sent = 0;
  #received = 0;

  constructor(id: string, peer: string, holder: Holder, forget: () => void) {
    this.#id = id;
    this.#peer = peer;
    this.#holder = holder;
    this.#forget = forget;
  }

  /** Calls `sent` once this process no longer holds the letter. */
  send(letter: Letter, sent?: () => void): void {
    if (this.closed) return sent?.();
    const envelope: Envelope = { ...letter, link: this.#id, from: this.#holder.id, sequence: this.#sent++ };
    void this.#holder
      .send(this.#peer, JSON.stringify(envelope))
      .then(
        (heard) => heard || this.break(),
        () => this.break(),
      )
      .finally(sent);
  }

  receive(envelope: Envelope): void {
    this.heardAt = Date.now();
    if (envelope.sequence !== this.#received++ || envelope.type === "gone") this.break();
    else this.onLetter?.(envelope);
  }

  break(): void {
    if (this.closed) return;
    this.send({ type: "gone" });
    this.close();
    this.onBreak?.();
  }

  close(): void {
    this.closed = true;
    this.#forget();
  }
}
