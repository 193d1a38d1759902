import { createHash } from "node:crypto";

/** A digest of one response so far. It is taken as the response streams, and again from the history, to show a change. */
export class ResponseDigest {
  readonly #hash = createHash("sha256");
  /** Hashed only on demand, since most responses never ask. */
  #pending = "";

  /** Adds text, reasoning or arguments. */
  add(delta: string): void {
    this.#pending += delta;
  }

  /** Begins a block: text, reasoning, or a call under its id and name. */
  open(...labels: string[]): void {
    this.add(`\0${labels.join()}\0`);
  }

  get digest(): string {
    // In UTF-8, half a surrogate pair would read the same as its replacement.
    this.#hash.update(this.#pending, "utf16le");
    this.#pending = "";
    return this.#hash.copy().digest("base64url").slice(0, 16);
  }
}
