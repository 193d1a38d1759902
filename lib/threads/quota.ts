import { LRUCache } from "lru-cache";
import { Refusal } from "../errors.js";
import type { StoreConnection } from "../store/connection.js";
import type { Lists } from "../thread-log/lists.js";

const PAGE = 1000;
/** How long an owner who is at the limit is refused before their threads are added up again. */
const RECHECK_MS = 2000;

/**
 * `limits.storedBytes`. An owner's threads are added up from their list each time that this process has written a
 * sixteenth of the room that was left, so that a request seldom pays for it, and no two commits share a counter.
 */
export class Quota {
  readonly #limit: number;
  readonly #store: StoreConnection;
  readonly #lists: Lists;
  /** How much more may be written for each owner before the next count, and when the last found no room. */
  readonly #owners = new LRUCache<string, { credit: number; fullAt?: number }>({ max: 10_000 });
  /** The counts that are under way. Each resolves to its owner's room. */
  readonly #counts = new Map<string, Promise<number>>();

  constructor(limit: number, store: StoreConnection, lists: Lists) {
    this.#limit = limit;
    this.#store = store;
    this.#lists = lists;
  }

  /** How far the sizes in a list may be from the truth. */
  get step(): number {
    return this.#limit / 65_536;
  }

  spend(owner: string, bytes: number): void {
    const account = this.#owners.get(owner);
    if (account) account.credit -= bytes;
  }

  forget(owner: string): void {
    this.#owners.set(owner, { credit: 0 });
  }

  /** Rejects with a 429 if an owner has no room for this much more. Returns nothing when there is no need to count. */
  check({ owner, account }: { owner?: string; account?: string }, bytes: number): Promise<void> | undefined {
    if (this.#store.isPrivate || owner === undefined || account === undefined) return undefined;
    // A random start, so that restarts do not put the count off for ever.
    const known = this.#owners.get(owner) ?? { credit: (Math.random() * this.#limit) / 1024 };
    this.#owners.set(owner, known);
    return known.credit >= bytes ? undefined : this.#checkRoom(owner, bytes, known.fullAt);
  }

  async #checkRoom(owner: string, bytes: number, fullAt = -Infinity): Promise<void> {
    const refusal = new Refusal(
      "too_many_requests",
      "The caller's conversations are at limits.storedBytes. Delete some to go on.",
    );
    if (Date.now() - fullAt < RECHECK_MS) throw refusal;
    const count = this.#counts.get(owner) ?? this.#roomOf(owner).finally(() => this.#counts.delete(owner));
    this.#counts.set(owner, count);
    if ((await count) < bytes) throw refusal;
  }

  async #roomOf(owner: string): Promise<number> {
    const lists = this.#lists.allOf(owner);
    let total = 0;
    for (let after: string | undefined = ""; after !== undefined;) {
      const range: { after: string; limit: number } = { after, limit: PAGE };
      const page = await this.#store.call((store) => store.list(lists, range));
      for (const { value } of page) total += (JSON.parse(value) as { size?: number }).size ?? 0;
      after = page[PAGE - 1]?.position;
    }
    const room = this.#limit - total;
    this.#owners.set(owner, { credit: room / 16, fullAt: room <= 0 ? Date.now() : undefined });
    return room;
  }
}
