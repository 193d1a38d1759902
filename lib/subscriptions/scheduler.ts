import { inCleanContext } from "../clean-context.js";

interface Flushable {
  flush(): void;
  /** The period in which it last had a delta. */
  activeIn: number;
}

const PERIOD_MS = 250;
/** With fewer streams than this sending deltas at once, a write for each costs too little to be worth a delay. */
const BUSY_STREAMS = 64;
/** Short of 50 ms, since a timer fires late and a batch's streams are then written one after another. */
const MAX_HOLD_MS = 47;
/** Streams that begin to hold within this share of the hold are one batch, so each is held for nearly the whole of it. */
const BATCH_SHARE = 1 / 12;

function flushAll(streams: Flushable[]): void {
  for (const stream of streams.splice(0)) stream.flush();
}

/**
 * Decides when streams are written. They share its timers, so a token costs none of its own. A write is a system call,
 * which is most of what a paced token costs, so by default a busy process holds deltas briefly and writes them together.
 */
export class Scheduler {
  readonly #intervalMs: number | undefined;
  #urgent: Flushable[] = [];
  /** The batch that streams with only deltas are joining, and until when. */
  #batch: Flushable[] = [];
  #batchEndsAt = 0;
  #periodTimer?: NodeJS.Timeout;
  #period = 1;
  /** How many streams have had a delta in this period, and in the last. */
  #active = { now: 0, before: 0 };

  /** Without `intervalMs`, how long deltas are held follows the load. */
  constructor(intervalMs: number | undefined) {
    this.#intervalMs = intervalMs;
  }

  /** Has a stream flushed in this turn of the event loop. */
  now(stream: Flushable): void {
    if (this.#urgent.push(stream) === 1) inCleanContext(() => setImmediate(this.flushUrgent));
  }

  /** Has a stream flushed that has only deltas to send. */
  soon(stream: Flushable): void {
    const holdMs = this.#intervalMs ?? this.#holdMsWith(stream);
    if (holdMs === 0) return this.now(stream);
    const now = performance.now();
    if (now >= this.#batchEndsAt) {
      const batch = (this.#batch = []);
      this.#batchEndsAt = now + holdMs * BATCH_SHARE;
      // An open stream keeps the process alive by itself.
      inCleanContext(() => setTimeout(flushAll, holdMs, batch).unref());
    }
    this.#batch.push(stream);
  }

  readonly flushUrgent = (): void => {
    flushAll(this.#urgent);
  };

  close(): void {
    this.flushUrgent();
    clearTimeout(this.#periodTimer);
  }

  #holdMsWith(stream: Flushable): number {
    if (stream.activeIn !== this.#period) this.#active.now++;
    stream.activeIn = this.#period;
    this.#periodTimer ??= inCleanContext(() => setTimeout(this.#endPeriod, PERIOD_MS).unref());
    const streams = this.#active.before;
    return streams < BUSY_STREAMS ? 0 : Math.min(MAX_HOLD_MS, streams / 4);
  }

  readonly #endPeriod = (): void => {
    this.#period++;
    this.#active = { now: 0, before: this.#active.now };
    if (this.#active.before > 0) this.#periodTimer?.refresh();
    else this.#periodTimer = undefined;
  };
}
