import { setMaxListeners } from "node:events";
import { AguiError } from "../errors.js";
import { NONE, plus } from "../lean.js";
import type { Log } from "../log.js";

/** A turn's cancellation. Its `AbortSignal` is made on first use, as one costs a good part of a short run. */
export class Abort {
  #controller?: AbortController;
  #reason?: AguiError;
  #listeners: readonly ((reason: Error) => void)[] = NONE;

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      setMaxListeners(0, this.#controller.signal);
      if (this.#reason) this.#controller.abort(this.#reason);
    }
    return this.#controller.signal;
  }

  subscribe(listener: (reason: Error) => void): () => void {
    this.#listeners = plus(this.#listeners, listener);
    return () => void (this.#listeners = this.#listeners.filter((other) => other !== listener));
  }

  fire({ code, message }: { code: string; message: string }, log: Log): void {
    const reason = (this.#reason = Object.assign(new AguiError(code, message), { name: "AbortError" }));
    this.#controller?.abort(reason);
    for (const listener of this.#listeners) {
      new Promise((resolve) => resolve(listener(reason))).catch((err: unknown) =>
        log.error({ err }, "an abort listener failed"),
      );
    }
  }
}
