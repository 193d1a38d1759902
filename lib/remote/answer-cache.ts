import { LRUCache } from "lru-cache";
import type { Turn } from "../../types/agent.js";
import type { RemoteCacheOptions } from "../../types/remote.js";
import { digest, identityOf } from "../identity.js";

const LARGEST_CHARS = 2 ** 20;

/** Recent answers, by everything that could make two calls differ. */
export class AnswerCache {
  readonly #kept: LRUCache<string, string>;
  readonly #shared: boolean;

  constructor({ size = 128, ttlMs = 300_000, scope = "session" }: RemoteCacheOptions = {}) {
    // With no bound on their number, expired answers must leave without being asked for.
    this.#kept = new LRUCache({ max: size, ttl: ttlMs, ttlAutopurge: size === 0 });
    this.#shared = scope === "shared";
  }

  /** A digest, so that the cache holds neither tokens nor tasks. */
  keyOf(toolName: string, message: string, token: string | undefined, turn: Turn | undefined): string {
    return digest([toolName, message, token, this.#shared || [turn?.sessionId, identityOf(turn?.principal)]]);
  }

  get(key: string): string | undefined {
    return this.#kept.get(key);
  }

  set(key: string, answer: string): void {
    if (answer.length <= LARGEST_CHARS) this.#kept.set(key, answer);
  }
}
