import { weigh } from "../protocol/json.js";
import type { OnCopy } from "../protocol/patch.js";
import { AguiClientError } from "./error.js";

/** How much a peer may make us hold: what it sends, and what its patches duplicate. */
export class Allowance {
  readonly #limit: number;
  #spent = 0;

  constructor(limit = 64 * 2 ** 20) {
    this.#limit = limit;
  }

  spend(bytes: number): void {
    this.#spent += bytes;
    if (this.#spent <= this.#limit) return;
    throw new AguiClientError("too_large", `the response is larger than maxResponseBytes (${this.#limit})`);
  }

  readonly onCopy: OnCopy = (value) => this.spend(weigh(value));
}
