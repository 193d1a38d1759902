import { inCleanContext } from "../clean-context.js";
import type { Log } from "../log.js";
import { type LogSettings, ThreadLog } from "../thread-log/thread-log.js";
import { Capacity } from "./capacity.js";
import { Thread, type ThreadSettings } from "./thread.js";

/** The threads that are in this process, within `limits.memoryBytes`. With no shared store, these are the only copies. */
export class ThreadCache {
  readonly shared: ThreadSettings;
  /** Called when a thread that no request has may need attention. */
  onChange?: (thread: Thread) => void;
  readonly #threads = new Map<string, Thread>();
  readonly #logSettings: LogSettings;
  readonly #log: Log;
  /** Removes a thread from the router's own store. */
  readonly #unlist: ((key: string) => void) | undefined;
  #isTrimming = false;

  constructor(
    shared: Omit<ThreadSettings, "capacity">,
    logSettings: LogSettings,
    unlist: ((key: string) => void) | undefined,
  ) {
    const capacity = new Capacity(shared.runtime.settings.limits, (sessionId, forget) =>
      this.#evict(sessionId, forget),
    );
    this.shared = { ...shared, capacity };
    this.#logSettings = logSettings;
    this.#log = shared.runtime.log;
    this.#unlist = unlist;
  }

  get all(): Thread[] {
    return [...this.#threads.values()];
  }

  /** The thread, which is empty until its log has been refreshed. */
  get(sessionId: string): Thread {
    const known = this.#threads.get(sessionId);
    if (known) return known;
    const thread = new Thread(this.shared, new ThreadLog(this.#logSettings, sessionId));
    thread.onChange = () => this.#changed(thread);
    this.#threads.set(sessionId, thread);
    return thread;
  }

  /** Takes a thread out of the router's own store, and leaves only the ids of its messages. */
  forget({ log, account }: Thread, forgotten: string[]): void {
    this.#unlist?.(log.key);
    log.lose({ format: 0, forgotten });
    const tombstone = this.get(log.sessionId);
    tombstone.account = account;
    tombstone.log.conversation.apply({ type: "reset", forgotten });
    tombstone.leave();
  }

  #changed(thread: Thread): void {
    const { log } = thread;
    const { capacity, isPrivate } = this.shared;
    if (this.#threads.get(log.sessionId) !== thread) return;
    const isEmpty = isPrivate ? thread.bytes === 0 : !log.exists;
    if (log.lost || (thread.isIdle && (isEmpty || thread.isUnwanted))) return this.#drop(thread);
    const { usage } = thread;
    const hasGrown = usage.bytes > (capacity.usageOf(log.sessionId)?.bytes ?? 0);
    capacity.record(log.sessionId, usage);
    if ((hasGrown || usage.tier === "idle") && !this.#isTrimming) {
      this.#isTrimming = true;
      capacity.trim(usage.account);
      this.#isTrimming = false;
    }
    if (!thread.isBusy) this.onChange?.(thread);
  }

  #drop({ log }: Thread): void {
    this.#threads.delete(log.sessionId);
    this.shared.capacity.record(log.sessionId);
  }

  /** Gives up a thread's waiting turns, and with `forget`, the thread too. */
  #evict(sessionId: string, forget: boolean): void {
    const thread = this.#threads.get(sessionId) as Thread;
    const { log } = thread;
    for (const turn of [...thread.turns.values()]) {
      // The request that needs the room is someone else's.
      inCleanContext(() => (turn.canLeave ? turn.leave() : turn.cancel("evicted")));
    }
    if (!forget || this.#threads.get(sessionId) !== thread) return;
    if (!this.#unlist) {
      thread.isUnwanted = true;
      return thread.isIdle ? this.#drop(thread) : this.shared.capacity.record(sessionId);
    }
    // A turn that is waiting has nowhere else to be kept.
    if (log.conversation.turns.size > 0) return;
    if (log.exists)
      this.#log.warnOnce(
        {},
        "the memory is full, so the oldest conversations are being dropped; give the router a store to keep them",
      );
    this.#unlist(log.key);
    this.#drop(thread);
  }
}
