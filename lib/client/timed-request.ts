import { AguiClientError } from "./error.js";

/** Node's `fetch` says only "fetch failed". The cause's code says why, and unlike its message names no address. */
function explain(problem: string, error: unknown): string {
  const { code } = (error as { cause?: { code?: unknown } } | undefined)?.cause ?? {};
  return typeof code === "string" ? `${problem} (${code})` : problem;
}

/** Settles as `work` does, or rejects with the signal's reason if that aborts first. */
export function abortable<T>(work: T | PromiseLike<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason as Error);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    void Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", abort));
  });
}

/** One request and its response, in which no wait outlasts its timeout or the caller's signal. */
export class TimedRequest {
  readonly #abort = new AbortController();
  readonly #signal: AbortSignal | undefined;
  readonly #follow = (): void => this.#abort.abort(this.#signal?.reason);
  readonly #decoder = new TextDecoder();
  #body: ReadableStreamDefaultReader<Uint8Array> | undefined;

  constructor(signal: AbortSignal | undefined) {
    this.#signal = signal;
    if (signal?.aborted) this.#follow();
    signal?.addEventListener("abort", this.#follow);
  }

  async open(send: typeof fetch, url: URL, init: RequestInit, timeoutMs: number): Promise<Response> {
    try {
      // A redirect would carry the conversation, and any custom credential header, to a host nobody chose.
      const sent = send(url, { ...init, redirect: "manual", signal: this.#abort.signal });
      const response = await this.#within(timeoutMs, sent);
      this.#body = response.body?.getReader();
      return response;
    } catch (cause) {
      this.#abort.signal.throwIfAborted();
      throw new AguiClientError("unreachable", explain("the endpoint could not be reached", cause), { cause });
    }
  }

  /** Resolves to the next piece of the body's text, or to `undefined` at its end. */
  async read(timeoutMs: number): Promise<string | undefined> {
    try {
      this.#abort.signal.throwIfAborted();
      const bytes = this.#body && (await this.#within(timeoutMs, this.#body.read())).value;
      return bytes && this.#decoder.decode(bytes, { stream: true });
    } catch (cause) {
      this.#abort.signal.throwIfAborted();
      throw new AguiClientError("truncated", explain("the connection broke", cause), { cause });
    }
  }

  close(): void {
    this.#signal?.removeEventListener("abort", this.#follow);
    this.#body?.cancel().catch(() => {});
  }

  /** The clock runs only while we wait on the server, so a slow reader is never taken for a stalled server. */
  async #within<T>(timeoutMs: number, work: Promise<T>): Promise<T> {
    const stall = () => this.#abort.abort(new AguiClientError("stalled", `nothing came for ${timeoutMs} ms`));
    const timer = setTimeout(stall, timeoutMs);
    try {
      return await work;
    } finally {
      clearTimeout(timer);
    }
  }
}
