import { inCleanContext } from "../clean-context.js";
import type { Log } from "../log.js";
import type { StoreConnection } from "../store/connection.js";
import { ignore } from "../store/shared.js";
import { Seal } from "./seal.js";

/** How long a dead process keeps its threads from the others. */
export const LEASE_MS = 6000;
const RENEW_MS = 2000;
const TICK_MS = 500;
/** How long a process whose lease has lapsed, but which is still connected, is taken to be only held up. */
const STALL_MS = 24_000;

/** `stalled` is a process whose lease has lapsed though its connection is still there: paused, or blocked by its own work. */
export type Presence = "alive" | "stalled" | "gone";

/** This router among those that share its store: a lease that it keeps alive, a mailbox, and what it knows of the others. */
export class Membership {
  readonly seal = new Seal();
  readonly id = this.seal.id;
  /** Called when this process finds that its lease has lapsed, so that any of its threads may have been taken over. */
  onLapse?: () => void;
  readonly #store: StoreConnection;
  readonly #log: Log;
  readonly #receive: (message: string) => void;
  readonly #timer: NodeJS.Timeout;
  #listening?: Promise<() => Promise<void>>;
  #renewing?: Promise<void>;
  #renewedAt = -Infinity;
  /** The leases as they were last read, and when. */
  #known: { leases: Record<string, number>; at: number } = { leases: {}, at: 0 };

  constructor(store: StoreConnection, log: Log, receive: (message: string) => void) {
    this.#store = store;
    this.#log = log;
    this.#receive = (message) => inCleanContext(() => receive(message));
    const keepAlive = () => {
      // After an outage the others give this process only a moment to show that it is still there.
      if (store.isFailing || Date.now() - this.#renewedAt >= RENEW_MS - TICK_MS / 2) this.#renew().catch(ignore);
    };
    this.#timer = inCleanContext(() => setInterval(keepAlive, TICK_MS).unref());
  }

  /** Resolves when others can see that this process is alive, and reach it. Nothing may be held before that. */
  ready(): Promise<void> | undefined {
    return Date.now() - this.#renewedAt < LEASE_MS - RENEW_MS ? undefined : this.#renew();
  }

  async leases(): Promise<Record<string, number>> {
    const at = Date.now();
    const leases = await this.#store.call((store) => store.leases());
    this.#known = { leases, at };
    if (this.#renewedAt > 0 && (leases[this.id] ?? 0) <= 0) this.onLapse?.();
    return leases;
  }

  /** Whether a process had a lease when they were last read that has yet to run out, and has taken its messages since. */
  isKnownAlive(holder: string): boolean {
    const { leases, at } = this.#known;
    return (leases[holder] ?? 0) > Date.now() - at;
  }

  async presenceOf(holder: string, leases?: Record<string, number>): Promise<Presence> {
    const leftMs = (leases ?? (await this.leases()))[holder] ?? -Infinity;
    // In an outage nobody could renew, so a lapse says nothing until they have had time to.
    if (leftMs > 0 || Date.now() - this.#store.failedAt < LEASE_MS - RENEW_MS) return "alive";
    return leftMs > -STALL_MS && (await this.send(holder, "")) ? "stalled" : "gone";
  }

  async send(holder: string, message: string): Promise<boolean> {
    const isTaken = await this.#store.call((store) => store.send(holder, message));
    if (!isTaken) this.#known.at = 0;
    return isTaken;
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#renewing?.catch(ignore);
    await this.#store.call(async () => (await this.#listening)?.()).catch(ignore);
    await this.#store.call((store) => store.renew(this.id, 0)).catch(ignore);
  }

  #renew(): Promise<void> {
    const startedAt = Date.now();
    return (this.#renewing ??= this.#store
      .call(async (store) => {
        this.#listening ??= store.listen(this.id, this.#receive, (fields, message) =>
          this.#log.warnOnce(fields, message),
        );
        await this.#listening.catch((error: unknown) => {
          this.#listening = undefined;
          throw error;
        });
        await store.renew(this.id, LEASE_MS);
        if (this.#renewedAt > 0 && Date.now() - this.#renewedAt > LEASE_MS) this.onLapse?.();
        this.#renewedAt = startedAt;
      })
      .finally(() => (this.#renewing = undefined)));
  }
}
