import type { Claim, ThreadStore } from "../../types/store.js";
import { Refusal } from "../errors.js";
import type { Log } from "../log.js";
import { withinTime } from "../time-limit.js";
import { Seal } from "./seal.js";

/** How long a dead process keeps its threads from the others. */
export const LEASE_MS = 6000;
export const RENEW_MS = 2000;
const TIMEOUT_MS = 3000;

/** What the holder's owner does as time passes and messages come. */
export interface Holdings {
  readonly holdsAny: boolean;
  /** The lease has been renewed. If it had `lapsed`, another process may have claimed any of the threads. */
  renewed(lapsed: boolean): void;
  receive(message: string): void;
}

/** This router as the store knows it: a lease that it keeps alive, and a mailbox. A failing store is a 503. */
export class Holder {
  readonly seal = new Seal();
  readonly id = this.seal.id;
  readonly #store: ThreadStore;
  readonly #remote: boolean;
  readonly #prefix: string;
  readonly #holdings: Holdings;
  readonly #log: Log;
  #listening?: Promise<() => Promise<void>>;
  #ready = false;
  #timer?: NodeJS.Timeout;
  #renewedAt = Date.now();
  #failing = false;

  /** `name` keeps this router's threads apart in a store that it shares. Its own store in memory needs none. */
  constructor(store: ThreadStore, name: string | undefined, holdings: Holdings, log: Log) {
    this.#store = store;
    this.#remote = name !== undefined;
    this.#prefix = name === undefined ? "" : `${name}:`;
    this.#holdings = holdings;
    this.#log = log;
  }

  claim(key: string): ReturnType<ThreadStore["claim"]> {
    // Others send a thread's requests to its holder, so the mailbox must be open before anything is held.
    if (!this.#ready) return this.#start().then(() => this.claim(key));
    return this.#call(() => this.#store.claim(this.#prefix + key, this.id, LEASE_MS));
  }

  write(key: string, claim: Claim, change: Parameters<ThreadStore["write"]>[2]): Promise<boolean> {
    return this.#call(() => this.#store.write(this.#prefix + key, claim, change));
  }

  send(holder: string, message: string): Promise<boolean> {
    return this.#call(() => this.#store.send(holder, message));
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#call(async () => (await this.#listening)?.()).catch(() => undefined);
  }

  async #start(): Promise<void> {
    this.#timer ??= setInterval(() => void this.#renew(), RENEW_MS).unref();
    await this.#call(() => {
      this.#listening ??= this.#store.listen(this.id, (message) => this.#holdings.receive(message));
      this.#listening.catch(() => (this.#listening = undefined));
      return this.#listening;
    });
    this.#ready = true;
  }

  async #renew(): Promise<void> {
    const now = Date.now();
    if (this.#holdings.holdsAny) {
      const wasAlive = await this.#call(() => this.#store.renew(this.id, LEASE_MS)).catch(() => undefined);
      if (wasAlive === undefined) return;
      // A claim also extends the lease, and so can hide a lapse from the store's answer, but not from the clock.
      this.#holdings.renewed(!wasAlive || Date.now() - this.#renewedAt > LEASE_MS);
    }
    this.#renewedAt = now;
  }

  #call<T>(operation: () => Promise<T>): Promise<T> {
    return this.#remote ? this.#callRemote(operation) : operation();
  }

  async #callRemote<T>(operation: () => Promise<T>): Promise<T> {
    try {
      const result = await withinTime(TIMEOUT_MS, `the store did not answer within ${TIMEOUT_MS} ms`, operation);
      this.#failing = false;
      return result;
    } catch (err) {
      if (!this.#failing) this.#log.error({ err }, "the store is unavailable");
      this.#failing = true;
      throw storeUnavailable();
    }
  }
}

export function storeUnavailable(): Refusal {
  return new Refusal("store_unavailable", "The conversation store is unavailable. Try again shortly.");
}
