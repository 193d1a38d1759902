export const MAIL_AT_ONCE = 256;
const BUSY_POLL_MS = 4;
/** How long after a wake-up the next is still counted on. */
const TRUST_MS = 1000;

/**
 * Fetches a process's messages from their table: when it is woken, and at intervals, so a wake-up that is lost costs only time.
 * Unless it is being woken, the intervals are short while messages are coming and going, and grow while they are not.
 */
export class Mailbox {
  readonly #fetch: () => Promise<number>;
  readonly #idleMs: number;
  #delayMs: number;
  #timer?: NodeJS.Timeout;
  #fetching?: Promise<void>;
  #again = false;
  #stopped = false;
  #wokenAt = -Infinity;

  /** `fetch` resolves to how many there were. */
  constructor(fetch: () => Promise<number>, idleMs: number) {
    this.#fetch = fetch;
    this.#delayMs = this.#idleMs = idleMs;
    this.#wait();
  }

  /** An answer is likely soon. */
  expect(): void {
    if (this.#delayMs <= 2 * BUSY_POLL_MS) return;
    this.#delayMs = BUSY_POLL_MS;
    if (!this.#fetching) this.#wait();
  }

  readonly wake = (): void => {
    this.#wokenAt = Date.now();
    this.#check();
  };

  readonly #check = (): void => {
    if (this.#stopped) return;
    this.#again = this.#fetching !== undefined;
    // A failure shows in the lease's renewal, which uses the same database.
    this.#fetching ??= this.#fetch()
      .catch(() => 0)
      .then((found) => {
        this.#fetching = undefined;
        this.#delayMs = found > 0 ? BUSY_POLL_MS : Math.min(this.#idleMs, this.#delayMs * 1.5);
        if (this.#again || found === MAIL_AT_ONCE) this.#check();
        else this.#wait();
      });
  };

  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await this.#fetching;
  }

  #wait(): void {
    clearTimeout(this.#timer);
    const delayMs = Date.now() - this.#wokenAt < TRUST_MS ? this.#idleMs : this.#delayMs;
    if (!this.#stopped) this.#timer = setTimeout(this.#check, delayMs).unref();
  }
}
