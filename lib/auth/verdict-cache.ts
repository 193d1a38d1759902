import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Verdict } from "./verdict.js";

/** A verdict, and the time until which it may be reused. Without one it is not kept. */
export interface TimedVerdict {
  verdict: Verdict;
  until?: number;
}

/** Reuses verdicts by token. Concurrent requests with one token share a check, which none of them can cancel. */
export class VerdictCache {
  // Anyone can cause rejections, so they are kept apart and cannot push real callers out.
  readonly #accepted = new LRUCache<string, Required<TimedVerdict>>({ max: 10_000 });
  readonly #denied = new LRUCache<string, Required<TimedVerdict>>({ max: 4_096 });
  readonly #pending = new Map<string, Promise<Verdict>>();
  readonly #check: (token: string) => Promise<TimedVerdict>;

  constructor(check: (token: string) => Promise<TimedVerdict>) {
    this.#check = check;
  }

  readonly verify = (token: string): Verdict | Promise<Verdict> => {
    const key = hash("sha256", token, "base64");
    const kept = this.#accepted.get(key) ?? this.#denied.get(key);
    if (kept && Date.now() < kept.until) return kept.verdict;

    let pending = this.#pending.get(key);
    if (!pending) {
      pending = this.#refresh(key, token).finally(() => this.#pending.delete(key));
      this.#pending.set(key, pending);
    }
    return pending;
  };

  forgetAccepted(): void {
    this.#accepted.clear();
  }

  async #refresh(key: string, token: string): Promise<Verdict> {
    this.#accepted.delete(key);
    const { verdict, until = 0 } = await this.#check(token);
    if (Date.now() < until) ("principal" in verdict ? this.#accepted : this.#denied).set(key, { verdict, until });
    return verdict;
  }
}
