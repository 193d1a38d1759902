import { estimateBytes } from "../protocol/size.js";
import type { OnCopy } from "../protocol/patch.js";
import { AguiClientError } from "./error.js";

const MAX_PENDING = 2048;
export const MAX_RESPONSE_BYTES = 64 * 2 ** 20;

/** Each thing that a peer leaves pending is looked through for the next, so they cannot be as many as its bytes allow. */
export function checkPending(count: number, what: string): void {
  if (count > MAX_PENDING) throw new AguiClientError("too_large", `the response has more than ${MAX_PENDING} ${what}`);
}

/** How much a peer may make us hold: what it sends, what its patches duplicate and what its snapshots carry over. */
export class ResponseLimit {
  readonly #limit: number;
  #spent = 0;

  constructor(limit = MAX_RESPONSE_BYTES) {
    this.#limit = limit;
  }

  spend(bytes: number): void {
    this.#spent += bytes;
    if (this.#spent <= this.#limit) return;
    throw new AguiClientError("too_large", `the response is larger than maxResponseBytes (${this.#limit})`);
  }

  readonly onCopy: OnCopy = (value) => this.spend(estimateBytes(value));
}
