import type { Limits } from "../../types/options.js";
import { freeze } from "../protocol/json.js";
import { applyPatch } from "../protocol/patch.js";
import type { StateEvent } from "../protocol/pieces.js";
import { countValues, estimateBytes, VALUE_BYTES } from "../protocol/size.js";
import { Violation } from "../protocol/violation.js";

/** How much of a request's limits the state may take. The rest is for the messages. */
const SHARE = 3 / 4;
/** However little room is left, this share of it may be written before the state is measured again, which keeps that linear. */
const STEP = 1 / 32;
/** A turn may write this much unmeasured, so that small edits are cheap, and hold on a state that its client has made large. */
const FREE_BYTES = 16 * 1024;

/** A client sends the state back with each run, so an agent that let it outgrow a request would lock its user out. */
export class StateAllowance {
  readonly #maxBytes: number;
  readonly #maxValues: number;
  /** How much more may be written before the state is measured. */
  #room: number;

  constructor({ bodyBytes, jsonValues }: Limits) {
    this.#maxBytes = bodyBytes * SHARE;
    this.#maxValues = jsonValues * SHARE;
    this.#room = Math.min(FREE_BYTES, this.#roomFor(STEP));
  }

  /** Throws if the event makes the state larger, and too large. */
  check(state: unknown, event: StateEvent): void {
    if ((this.#room -= estimateBytes(event)) >= 0) return;
    const taken = this.#takenBy(
      event.type === "STATE_SNAPSHOT" ? event.snapshot : applyPatch(freeze(state), event.delta),
    );
    if (taken > 1 && taken > this.#takenBy(state))
      throw new Violation(
        "the state would be too large for a client to send back, by limits.bodyBytes or limits.jsonValues",
      );
    this.#room = this.#roomFor(Math.max(STEP, 1 - taken));
  }

  #roomFor(share: number): number {
    return share * Math.min(this.#maxBytes, this.#maxValues * VALUE_BYTES);
  }

  #takenBy(state: unknown): number {
    const json = Buffer.from(JSON.stringify(state));
    return Math.max(json.length / this.#maxBytes, countValues(json) / this.#maxValues);
  }
}
