import type { Listed, Listing, StoredThread, ThreadStore } from "../../types/store.js";
import { firstOf, LAPSED_LEASE_MS } from "./shared.js";

interface Thread extends StoredThread {
  /** The position of each listing, by list and id. */
  places: Map<string, { list: string; position: string }>;
}

/** Past this many changes between two reads, a list is sorted afresh. */
const PATCHED_AT_MOST = 256;

function indexAfter(sorted: string[], position: string): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as string) <= position) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** One list. Its order is brought up to date only when it is read, so that one which nobody reads costs little. */
class List {
  readonly #items = new Map<string, Listed>();
  readonly #changed = new Set<string>();
  #sorted?: string[];

  get isEmpty(): boolean {
    return this.#items.size === 0;
  }

  /** With no item, the position is emptied. */
  set(position: string, item?: Listed): void {
    if (item) this.#items.set(position, item);
    else this.#items.delete(position);
    if (this.#sorted && this.#changed.add(position).size > PATCHED_AT_MOST) {
      this.#sorted = undefined;
      this.#changed.clear();
    }
  }

  page(after: string, limit: number): Listed[] {
    const sorted = (this.#sorted ??= [...this.#items.keys()].sort());
    for (const position of this.#changed) {
      const index = indexAfter(sorted, position);
      const wasThere = sorted[index - 1] === position;
      if (wasThere && !this.#items.has(position)) sorted.splice(index - 1, 1);
      if (!wasThere && this.#items.has(position)) sorted.splice(index, 0, position);
    }
    this.#changed.clear();
    const start = indexAfter(sorted, after);
    return sorted.slice(start, start + limit).map((position) => this.#items.get(position) as Listed);
  }
}

interface MemoryStore extends ThreadStore {
  /** Drops a thread with no tombstone. The router's memory limit decides which. */
  evict(key: string): void;
}

/** A store in this process's memory. */
export function createMemoryStore(): MemoryStore {
  const threads = new Map<string, Thread>();
  const lists = new Map<string, List>();
  const leases = new Map<string, number>();
  const mailboxes = new Map<string, (message: string) => void>();

  function unlist({ list: name, position }: { list: string; position: string }): void {
    const list = lists.get(name) as List;
    list.set(position);
    if (list.isEmpty) lists.delete(name);
  }

  function place(key: string, { places }: Thread, { list: name, id, position, value = "" }: Listing): void {
    const slot = `${name} ${id}`;
    const before = places.get(slot);
    if (before) unlist(before);
    if (position === undefined) return void places.delete(slot);
    places.set(slot, { list: name, position });
    const list = lists.get(name) ?? new List();
    lists.set(name, list);
    list.set(position, { key, position, value });
  }

  function evict(key: string): void {
    threads.get(key)?.places.forEach(unlist);
    threads.delete(key);
  }

  return {
    evict,

    read(key, after = Infinity) {
      const thread = threads.get(key);
      const records = thread?.records.filter(({ sequence }) => sequence > after) ?? [];
      return Promise.resolve(thread && { sequence: thread.sequence, head: thread.head, records });
    },

    commit({ key, expected, sequence, head, erase, records, listings }) {
      const thread: Thread = threads.get(key) ?? { sequence: 0, head: "", records: [], places: new Map() };
      if (thread.sequence !== expected) return Promise.resolve(false);
      threads.set(key, thread);
      thread.sequence = sequence;
      thread.head = head ?? thread.head;
      if (erase.length > 0) thread.records = thread.records.filter(({ part }) => !erase.includes(part));
      for (const record of records) thread.records.push({ sequence, ...record });
      for (const listing of listings) place(key, thread, listing);
      return Promise.resolve(true);
    },

    list(names, { after = "", limit }) {
      return Promise.resolve(
        firstOf(
          names.flatMap((name) => lists.get(name)?.page(after, limit) ?? []),
          limit,
        ),
      );
    },

    delete(key, { sequence, head }) {
      const next = Math.max(sequence, (threads.get(key)?.sequence ?? 0) + 1);
      evict(key);
      threads.set(key, { sequence: next, head, records: [], places: new Map() });
      return Promise.resolve();
    },

    renew(holder, leaseMs) {
      leases.set(holder, Date.now() + leaseMs);
      return Promise.resolve();
    },

    leases() {
      const now = Date.now();
      for (const [holder, until] of leases) if (until < now - LAPSED_LEASE_MS) leases.delete(holder);
      return Promise.resolve(Object.fromEntries([...leases].map(([holder, until]) => [holder, until - now])));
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
  };
}
