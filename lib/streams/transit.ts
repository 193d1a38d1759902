import { Refusal } from "../errors.js";

/** A request or a response that holds less than this is not counted. */
export const TRANSIT_STEP_BYTES = 128 * 1024;

/**
 * Bounds the bodies that are being read, or the responses that are not, which slow clients could otherwise fill the
 * memory with. This is apart from the threads' budget, so that a server which is full can still be sent its answers.
 */
export class Transit {
  readonly #maxForOne: number;
  readonly #maxForAll: number;
  readonly #byAccount = new Map<string, number>();
  #total = 0;

  constructor(maxForOne: number, maxForAll: number) {
    this.#maxForOne = maxForOne;
    this.#maxForAll = Math.max(maxForOne, maxForAll);
  }

  /** A refusal, if there is no room for one request or response to go from `held` to `bytes`. */
  check(account: string | undefined, held: number, bytes: number): Refusal | undefined {
    const growth = bytes - held;
    if (growth <= 0) return undefined;
    // One response alone may be any size: a thread can outgrow the largest body.
    if (account !== undefined && (this.#byAccount.get(account) ?? 0) + growth > Math.max(this.#maxForOne, bytes)) {
      return new Refusal("too_many_requests", "The caller has too much data in transit.");
    }
    if (this.#total + growth <= Math.max(this.#maxForAll, bytes)) return undefined;
    return new Refusal("overloaded", "The server has too much data in transit. Try again shortly.");
  }

  add(account: string | undefined, growth: number): void {
    this.#total += growth;
    if (account === undefined) return;
    const own = (this.#byAccount.get(account) ?? 0) + growth;
    if (own > 0) this.#byAccount.set(account, own);
    else this.#byAccount.delete(account);
  }
}

/** One request's or response's share of the data in transit. */
export class Hold {
  readonly #transit: Transit;
  readonly #account: string | undefined;
  #bytes = 0;

  constructor(transit: Transit, account: string | undefined) {
    this.#transit = transit;
    this.#account = account;
  }

  /** The same caller's share of another budget. */
  on(transit: Transit): Hold {
    return new Hold(transit, this.#account);
  }

  check(bytes: number): Refusal | undefined {
    return bytes < TRANSIT_STEP_BYTES ? undefined : this.#transit.check(this.#account, this.#bytes, bytes);
  }

  /** Returns a refusal, and changes nothing, if there is no room. */
  set(bytes: number): Refusal | undefined {
    const refusal = this.check(bytes);
    if (refusal || bytes === this.#bytes) return refusal;
    this.#transit.add(this.#account, bytes - this.#bytes);
    this.#bytes = bytes;
    return undefined;
  }
}
