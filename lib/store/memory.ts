import type { ThreadRecord, ThreadStore } from "../../types/store.js";
import { Shelf, type Shelved } from "./shelf.js";

interface Entry {
  version: number;
  holder?: string;
  /** A thread has one or the other: it is shelved when it is released, if it is long. */
  record?: ThreadRecord;
  shelved?: Shelved;
}

interface MemoryStore extends ThreadStore {
  /** Drops an idle thread at once. The router's memory limit, which also counts live threads, decides which. */
  evict(key: string): void;
}

/** How much of the memory limit may be kept beyond it for reuse: a little more than one eviction frees. */
const SPARE_SHARE = 1 / 32;

/** The default store. It keeps a held thread's record by reference, so a save costs nothing however long the history is. */
export function createMemoryStore(memoryBytes = 0): MemoryStore {
  const entries = new Map<string, Entry>();
  const leases = new Map<string, number>();
  const mailboxes = new Map<string, (message: string) => void>();
  const isAlive = (holder: string) => (leases.get(holder) ?? 0) > Date.now();
  const shelf = new Shelf(memoryBytes * SPARE_SHARE);

  function replace(entry: Entry, record?: ThreadRecord, shelved?: Shelved): void {
    if (entry.shelved) shelf.remove(entry.shelved);
    entry.record = shelved ? undefined : record;
    entry.shelved = shelved;
  }

  return {
    claim(key, holder, leaseMs) {
      const entry = entries.get(key) ?? { version: 0, holder, record: undefined, shelved: undefined };
      if (entry.holder && entry.holder !== holder && isAlive(entry.holder))
        return Promise.resolve({ heldBy: entry.holder });
      entries.set(key, entry);
      entry.holder = holder;
      leases.set(holder, Date.now() + leaseMs);
      const record = entry.shelved ? shelf.read(entry.shelved) : entry.record;
      return Promise.resolve({ claim: { holder, version: ++entry.version }, record });
    },

    renew(holder, leaseMs) {
      const wasAlive = isAlive(holder);
      leases.set(holder, Date.now() + leaseMs);
      return Promise.resolve(wasAlive);
    },

    write(key, { holder, version }, { record, release }) {
      const entry = entries.get(key);
      if (entry?.holder !== holder || entry.version !== version) return Promise.resolve(false);
      if (record !== undefined) replace(entry, record ?? undefined);
      if (release) entry.holder = undefined;
      if (release && entry.record) replace(entry, entry.record, shelf.put(entry.record));
      else if (release && !entry.shelved) entries.delete(key);
      return Promise.resolve(true);
    },

    send(holder, message) {
      const receive = mailboxes.get(holder);
      if (receive) setImmediate(receive, message);
      return Promise.resolve(receive !== undefined);
    },

    listen(holder, receive) {
      mailboxes.set(holder, receive);
      return Promise.resolve(() => Promise.resolve(void mailboxes.delete(holder)));
    },

    evict(key) {
      const entry = entries.get(key);
      if (entry) replace(entry);
      entries.delete(key);
    },
  };
}
