/** A call's time limit, whose clock runs only during {@link Deadline.within}. */
export class Deadline {
  readonly #abort = new AbortController();
  readonly #cancel: AbortSignal | undefined;
  leftMs: number;

  constructor(
    readonly limitMs: number,
    cancel: AbortSignal | undefined,
  ) {
    this.leftMs = limitMs;
    this.#cancel = cancel;
  }

  get passed(): boolean {
    return this.#abort.signal.aborted && !this.#cancel?.aborted;
  }

  /** Runs `work` with a signal that aborts when time is up or the call is cancelled. */
  async within<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    this.#cancel?.throwIfAborted();
    const abort = () => this.#abort.abort();
    const began = performance.now();
    const timer = setTimeout(abort, Math.max(this.leftMs, 0));
    this.#cancel?.addEventListener("abort", abort);
    try {
      return await work(this.#abort.signal);
    } finally {
      clearTimeout(timer);
      this.#cancel?.removeEventListener("abort", abort);
      this.leftMs -= performance.now() - began;
    }
  }
}
