import type { Limits } from "../../types/options.js";
import { inCleanContext } from "../clean-context.js";
import type { TurnRecord } from "../conversation/turn-record.js";
import type { Wait } from "../conversation/waits.js";
import { MAX_DELAY_MS } from "../options/check.js";

/** How long a wait may be held up by running calls before that is worth a warning. */
const HELD_UP_MS = 30_000;

/** What falls due: a wait runs out, or the turn has run too long, had no stream, been quiet, held a wait up, or rested for long enough to leave memory. */
export type Due = Wait | "overran" | "abandoned" | "quiet" | "heldUp" | "rested";

/** What a turn's deadlines count from. Each is absent while it does not apply. */
export interface Clocks {
  /** The record whose waits may run out. */
  waiting?: TurnRecord;
  runningSince?: number;
  abandonAt?: number;
  quietAt?: number;
  heldUpSince?: number;
  restingSince?: number;
}

function firstOf(clocks: Clocks, { runMs, residentMs }: Limits): [at: number, due: Due] | undefined {
  const {
    waiting,
    runningSince = Infinity,
    abandonAt = Infinity,
    quietAt = Infinity,
    heldUpSince = Infinity,
    restingSince = Infinity,
  } = clocks;
  const wait = waiting?.nextToExpire;
  let first: [number, Due] | undefined = wait && [wait.expiresAt, wait];
  const consider = (at: number, due: Due) => void (at < (first?.[0] ?? Infinity) && (first = [at, due]));
  consider(runningSince + runMs, "overran");
  consider(abandonAt, "abandoned");
  consider(quietAt, "quiet");
  consider(heldUpSince + HELD_UP_MS, "heldUp");
  consider(restingSince + residentMs, "rested");
  return first;
}

/** A turn's one timer, set for whichever of its deadlines comes first. */
export class Deadlines {
  readonly #limits: Limits;
  readonly #now: () => number;
  readonly #clocks: () => Clocks;
  readonly #act: (due: Due) => void;
  #timer?: NodeJS.Timeout;

  constructor(limits: Limits, now: () => number, clocks: () => Clocks, act: (due: Due) => void) {
    this.#limits = limits;
    this.#now = now;
    this.#clocks = clocks;
    this.#act = act;
  }

  /** To be called whenever the deadlines may have changed. */
  update(): void {
    clearTimeout(this.#timer);
    const first = firstOf(this.#clocks(), this.#limits);
    const delayMs = first && Math.min(MAX_DELAY_MS, Math.max(0, first[0] - this.#now()));
    this.#timer = first && inCleanContext(() => setTimeout(() => this.check(), delayMs).unref());
  }

  /** Acts on the first deadline, if it has come. */
  check(): void {
    const first = firstOf(this.#clocks(), this.#limits);
    if (first && first[0] <= this.#now()) this.#act(first[1]);
    this.update();
  }
}
