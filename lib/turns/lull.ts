import type { TurnRecord } from "../conversation/turn-record.js";
import { isLong } from "../conversation/waits.js";
import type { Outflow } from "./outflow.js";

const QUIET_MS = 1000;
/** A step is silent while it works. But it may also be awaiting the wait, in a way that nothing shows. */
const QUIET_STEP_MS = 30_000;

/**
 * A loop with a long wait open may be awaiting it, as with `Promise.all`, or may have left it behind, as with `Promise.race`.
 * Only its silence tells, so where there is doubt the turn steps aside only after a lull in what it writes.
 */
export class Lull {
  /** When the lull that is under way will have been long enough. */
  endsAt?: number;
  readonly #outflow: Outflow;
  readonly #now: () => number;
  /** The waits that the loop has gone on without. */
  #passed?: Set<string>;
  #began?: { at: number; eventCount: number };

  constructor(outflow: Outflow, now: () => number) {
    this.#outflow = outflow;
    this.#now = now;
  }

  /** The loop has had something else to go on with. Calls are made side by side, so the end of one casts no doubt on the others. */
  wentOn({ open }: TurnRecord, afterCall = false): void {
    for (const { id, toolCallId } of open) if (!afterCall || !toolCallId) (this.#passed ??= new Set()).add(id);
  }

  /** Whether the turn may step aside. A step is `unknown` if no journal tells whether the wait is inside it. */
  isOver({ open }: TurnRecord, steps: "none" | "unknown" | "atWork"): boolean {
    const isPassed = open.filter(isLong).every(({ id }) => this.#passed?.has(id));
    const { eventCount } = this.#outflow;
    const now = this.#now();
    if (this.#began?.eventCount !== eventCount) this.#began = { at: now, eventCount };
    const isStepping = steps === "atWork" || (steps === "unknown" && isPassed);
    const endsAt = this.#began.at + (isStepping ? QUIET_STEP_MS : isPassed || steps === "unknown" ? QUIET_MS : 0);
    this.endsAt = endsAt > now ? endsAt : undefined;
    return this.endsAt === undefined;
  }

  reset(): void {
    this.#began = this.endsAt = undefined;
  }
}
