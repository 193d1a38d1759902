/**
 * A piece of a thread's log. Like every text that a store is given, its body is well-formed Unicode with no NUL, and the
 * store need not look into it. It holds no credential.
 */
export interface StoredRecord {
  /** The sequence number of the commit that wrote it. */
  sequence: number;
  /** `""` for what lasts, or the id of a turn for what is erased when that ends. A commit has one record for each at most. */
  part: string;
  body: string;
}

/** A thread, as one commit left it. */
export interface StoredThread {
  sequence: number;
  /** A small document that describes it. */
  head: string;
  /** The records that were asked for, in any order. */
  records: StoredRecord[];
}

/** A thread's place in a list, such as its owner's threads or an inbox. */
export interface Listing {
  list: string;
  /** Tells apart the places that one thread has in one list. */
  id: string;
  /** Printable ASCII, unique in the list, which is ordered by its bytes. Without one, the listing is removed. */
  position?: string;
  value?: string;
}

/** One change to a thread. All of it takes effect, or none. */
export interface Commit {
  key: string;
  /** The sequence number that the thread must have, or 0 if there must be no such thread. */
  expected: number;
  /** The one that it is given. It is greater, and may be as large as `Number.MAX_SAFE_INTEGER`. */
  sequence: number;
  /** Absent when it stays as it is. */
  head?: string;
  /** The parts whose earlier records are removed. */
  erase: string[];
  records: Omit<StoredRecord, "sequence">[];
  /** Each replaces the thread's listing that has the same `list` and `id`. */
  listings: Listing[];
  /** A store that expires threads counts their time from now, or from this time if it is later. */
  keepUntil: number;
}

/** A listing that was found. */
export interface Listed {
  key: string;
  position: string;
  value: string;
}

/** Keeps threads. Each method must be atomic, and must reject when the backend cannot be reached. */
export interface ThreadStorage {
  /** Resolves to the thread with its records that are later than the sequence number `after`; without that, with none. */
  read(key: string, after?: number): Promise<StoredThread | undefined>;
  /** Resolves `false`, and changes nothing, unless the thread's sequence number is the one expected. */
  commit(commit: Commit): Promise<boolean>;
  /** Resolves to the first `limit` positions, each once and in order, that are in any of the lists and past `after`. */
  list(lists: readonly string[], range: { after?: string; limit: number }): Promise<Listed[]>;
  /**
   * Removes a thread's records and listings, and leaves `tombstone` as its head, under its sequence number or one more
   * than the thread's, whichever is greater.
   */
  delete(key: string, tombstone: { sequence: number; head: string }): Promise<void>;
}

/** Tells processes which of them are alive, and carries messages between them. */
export interface Cluster {
  /** Has a process's lease last until `leaseMs` from now, by the backend's clock. */
  renew(holder: string, leaseMs: number): Promise<void>;
  /** Resolves to the milliseconds that each lease has left. One that lapsed in the last minute is there, with 0 or less. */
  leases(): Promise<Record<string, number>>;
  /**
   * Passes a message to a process, in order with earlier ones. Resolves to whether the process may still be there: that
   * it is listening or, where the backend cannot tell, that its lease is alive.
   */
  send(holder: string, message: string): Promise<boolean>;
  /**
   * Starts passing a process's messages to `receive`, and resolves, once listening, to a function that stops. What the
   * host should know, such as a lost connection, goes to `warn`.
   */
  listen(
    holder: string,
    receive: (message: string) => void,
    warn: (fields: object, message: string) => void,
  ): Promise<() => Promise<void>>;
}

/** Where threads are kept. `threadStoreContract` in `agui-middleware/testing` checks an implementation. */
export interface ThreadStore extends ThreadStorage, Cluster {}

/** A client from the `redis` package or from `ioredis`. */
export interface RedisClient {
  duplicate(): unknown;
  on(event: "error", listener: (error: unknown) => void): unknown;
}

/** Options of `createRedisStore`. */
export interface RedisStoreOptions {
  /** A client that the host connects and closes. Each router also opens one duplicate of it, to receive messages. */
  client: RedisClient;
  /** Starts every key and channel, after the client's own `keyPrefix`. Default: `"agui:"`. */
  prefix?: string;
  /** How long a thread is kept after it last changed, or after its last wait runs out. Default: 30 days. */
  ttlMs?: number;
}

/** What the SQL stores' options share. */
export interface SqlStoreOptions {
  /** How long a thread is kept after it last changed, or after its last wait runs out. Default: until it is deleted. */
  ttlMs?: number;
}

/** An open database from `node:sqlite`, `better-sqlite3` or `libsql`. */
export interface SqliteDatabase {
  exec(sql: string): unknown;
  prepare(sql: string): unknown;
}

/** Options of `createSqliteStore`. */
export interface SqliteStoreOptions extends SqlStoreOptions {
  /** A database that the host opens and closes. The store sets full syncs and a busy timeout, and from SQLite 3.51.3, WAL mode. */
  database: SqliteDatabase;
}

/** The part of a `pg.Pool` that the store uses. */
export interface PostgresPool {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
  on(event: "error", listener: (error: Error) => void): unknown;
  off(event: "error", listener: (error: Error) => void): unknown;
}

/** Options of `createPostgresStore`. */
export interface PostgresStoreOptions extends SqlStoreOptions {
  /** A pool that the host ends. Each router also opens one connection with the same settings, to be woken on. */
  pool: PostgresPool;
  /** The schema for the store's tables: lower-case letters, digits and `_`. Default: `"agui"`. */
  schema?: string;
}
