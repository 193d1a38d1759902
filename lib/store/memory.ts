import type { ThreadRecord, ThreadStore } from "../../types/store.js";

interface Entry {
  version: number;
  holder?: string;
  record?: ThreadRecord;
}

interface MemoryStore extends ThreadStore {
  /** Drops an idle thread at once. The router's memory limit, which also counts live threads, decides which. */
  evict(key: string): void;
}

/** The default store. It keeps records by reference, so saving costs nothing however long the history is. */
export function createMemoryStore(): MemoryStore {
  const entries = new Map<string, Entry>();
  const leases = new Map<string, number>();
  const mailboxes = new Map<string, (message: string) => void>();
  const isAlive = (holder: string) => (leases.get(holder) ?? 0) > Date.now();

  return {
    claim(key, holder, leaseMs) {
      const entry = entries.get(key) ?? { version: 0 };
      if (entry.holder && entry.holder !== holder && isAlive(entry.holder))
        return Promise.resolve({ heldBy: entry.holder });
      entries.set(key, entry);
      entry.holder = holder;
      leases.set(holder, Date.now() + leaseMs);
      return Promise.resolve({ claim: { holder, version: ++entry.version }, record: entry.record });
    },

    renew(holder, leaseMs) {
      const wasAlive = isAlive(holder);
      leases.set(holder, Date.now() + leaseMs);
      return Promise.resolve(wasAlive);
    },

    write(key, { holder, version }, { record, release }) {
      const entry = entries.get(key);
      if (entry?.holder !== holder || entry.version !== version) return Promise.resolve(false);
      if (record !== undefined) entry.record = record ?? undefined;
      if (release) entry.holder = undefined;
      if (release && !entry.record) entries.delete(key);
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

    evict: (key) => void entries.delete(key),
  };
}
