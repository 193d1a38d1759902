import type { Limits } from "../../types/options.js";
import { Refusal } from "../errors.js";

/** What one thread takes, and whether it can be given up. */
export interface Usage {
  account: string | undefined;
  bytes: number;
  turns: number;
  /** Idle threads go first, then waiting turns that lose little by it: durable ones, and those parked on frontend tools. */
  tier?: "idle" | "waiting";
}

class Pool {
  threads = 0;
  bytes = 0;
  evictableBytes = 0;
  turns = 0;
  /** Oldest first. */
  readonly idle = new Set<string>();
  readonly waiting = new Set<string>();

  count(key: string, { bytes, turns, tier }: Usage, sign: 1 | -1): void {
    this.threads += sign;
    this.bytes += sign * bytes;
    this.turns += sign * turns;
    if (tier) this.evictableBytes += sign * bytes;
    if (tier && sign > 0) this[tier].add(key);
    else if (tier) this[tier].delete(key);
  }
}

/** How much of `limits.memoryBytes` one caller may have. */
const PRINCIPAL_SHARE = 1 / 8;
/** How far past a limit the turns that were admitted under it may grow. */
const OVERDRAFT = 1.25;
/** The most that one turn may add to its thread, even where callers have no shares. */
const TURN_SHARE = 1 / 4;
/** A turn that has added no more than this is not what has filled the memory. */
const INNOCENT_BYTES = 64 * 1024;
/** Finding the oldest entry of a set that is emptied from the front is slow, so each search frees a little extra. */
const SLACK = 0.98;

/** The budget for the threads and turns that are held in this process, for everyone and for each caller. */
export class Capacity {
  readonly #limits: Limits;
  /** Must `record` the thread's smaller usage before it returns. */
  readonly #evict: (key: string, forget: boolean) => void;
  readonly #usage = new Map<string, Usage>();
  readonly #everyone = new Pool();
  readonly #accounts = new Map<string, Pool>();

  constructor(limits: Limits, evict: (key: string, forget: boolean) => void) {
    this.#limits = limits;
    this.#evict = evict;
  }

  usageOf(key: string): Readonly<Usage> | undefined {
    return this.#usage.get(key);
  }

  /** Replaces what a thread takes; with no usage, it takes nothing any more. */
  record(key: string, usage?: Usage): void {
    const before = this.#usage.get(key);
    if (before) this.#count(key, before, -1);
    if (usage) this.#count(key, usage, 1);
    if (usage) this.#usage.set(key, usage);
    else this.#usage.delete(key);
    if (before?.account !== undefined && this.#accounts.get(before.account)?.threads === 0) {
      this.#accounts.delete(before.account);
    }
  }

  /** Makes room for this much more, or throws a 429 or a 503. */
  admit(account: string | undefined, bytes: number, turns: 0 | 1): void {
    if (bytes === 0 && turns === 0) return;
    const { memoryBytes, turnsPerPrincipal } = this.#limits;
    if (account !== undefined) {
      const pool = this.#accounts.get(account) ?? new Pool();
      const short = this.#makeRoom(pool, bytes, memoryBytes * PRINCIPAL_SHARE, turns ? turnsPerPrincipal : Infinity);
      const limit = short === "turns" ? "limits.turnsPerPrincipal" : "their share of limits.memoryBytes";
      if (short) throw new Refusal("too_many_requests", `The caller's open conversations are at ${limit}.`);
    }
    const short = this.#makeRoom(this.#everyone, bytes, memoryBytes, turns ? this.#limits.turns : Infinity);
    if (short) throw new Refusal("overloaded", `The server is at limits.${short}. Try again shortly.`);
  }

  /** As {@link admit}, for a stored thread that is about to be read. One alone may be larger than its caller's share. */
  admitStored(account: string | undefined, bytes: number): void {
    const pool = account === undefined ? undefined : this.#accounts.get(account);
    const isAlone = !pool || pool.bytes - pool.evictableBytes < INNOCENT_BYTES;
    if (isAlone && pool)
      this.#makeRoom(pool, Math.min(bytes, pool.evictableBytes), this.#limits.memoryBytes * PRINCIPAL_SHARE, Infinity);
    this.admit(isAlone ? undefined : account, bytes, 0);
  }

  /** Whether a turn that has added this much must add no more, since nothing is left to give up for it. */
  isOverdrawn(account: string | undefined, added: number): boolean {
    if (added <= INNOCENT_BYTES) return false;
    const { memoryBytes } = this.#limits;
    const own = account === undefined ? 0 : (this.#accounts.get(account)?.bytes ?? 0);
    return (
      added > memoryBytes * TURN_SHARE ||
      own > memoryBytes * PRINCIPAL_SHARE * OVERDRAFT ||
      this.#everyone.bytes > memoryBytes * OVERDRAFT
    );
  }

  /** Gives up what can be, after threads have grown. */
  trim(account: string | undefined): void {
    const pool = account === undefined ? undefined : this.#accounts.get(account);
    if (pool) this.#makeRoom(pool, 0, this.#limits.memoryBytes * PRINCIPAL_SHARE, Infinity);
    this.#makeRoom(this.#everyone, 0, this.#limits.memoryBytes, Infinity);
  }

  #makeRoom(pool: Pool, bytes: number, maxBytes: number, maxTurns: number): "turns" | "memoryBytes" | undefined {
    // Nothing is given up for a request that would be refused all the same.
    if (bytes > 0 && pool.bytes - pool.evictableBytes + bytes > maxBytes) return "memoryBytes";
    this.#evictWhile(pool.waiting, false, () => pool.turns >= maxTurns);
    if (pool.turns >= maxTurns) return "turns";
    if (pool.bytes + bytes <= maxBytes) return undefined;
    this.#evictWhile(pool.idle, true, () => pool.bytes + bytes > maxBytes * SLACK);
    this.#evictWhile(pool.waiting, true, () => pool.bytes + bytes > maxBytes);
    return pool.bytes + bytes > maxBytes ? "memoryBytes" : undefined;
  }

  #evictWhile(keys: Set<string>, forget: boolean, isFull: () => boolean): void {
    if (!isFull()) return;
    for (const key of keys) {
      this.#evict(key, forget);
      if (!isFull()) return;
    }
  }

  #count(key: string, usage: Usage, sign: 1 | -1): void {
    this.#everyone.count(key, usage, sign);
    if (usage.account === undefined) return;
    let pool = this.#accounts.get(usage.account);
    if (!pool) this.#accounts.set(usage.account, (pool = new Pool()));
    pool.count(key, usage, sign);
  }
}
