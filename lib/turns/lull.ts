import type { TurnRecord } from "../conversation/turn-record.js";
import { isLong } from "../conversation/waits.js";
import type { Outflow } from "./outflow.js";

const QUIET_MS = 1000;

/**
 * A loop that has gone on with a long wait still open may be awaiting it, as with `Promise.all`, or have left it behind, as
 * with `Promise.race`. Only its silence tells, so it steps aside again for such a wait only after a lull in what it writes.
 */
export class Lull {
  /** When the lull that is being waited for will have been long enough. */
  endsAt?: number;
  readonly #outflow: Outflow;
  readonly #now: () => number;
  /** The waits that were open when the turn last rested. */
  #earlier?: Set<string>;
  #eventCount = 0;

  constructor(outflow: Outflow, now: () => number) {
    this.#outflow = outflow;
    this.#now = now;
  }

  rest({ waits }: TurnRecord): void {
    this.#earlier = new Set(waits.keys());
    this.endsAt = undefined;
  }

  /** Whether the loop may have left all of its long waits behind. If so, a lull is waited for. */
  isUncertain({ open }: TurnRecord): boolean {
    // One that is part of a call is awaited, since the call is.
    const isDoubted = open.filter(isLong).every(({ id, toolCallId }) => !toolCallId && this.#earlier?.has(id));
    if (isDoubted && this.endsAt === undefined && open.some(isLong)) this.#begin();
    return isDoubted;
  }

  /** Called at `endsAt`. */
  check(): void {
    if (this.#outflow.eventCount !== this.#eventCount) return this.#begin();
    this.#earlier = this.endsAt = undefined;
  }

  #begin(): void {
    this.#eventCount = this.#outflow.eventCount;
    this.endsAt = this.#now() + QUIET_MS;
  }
}
