/** A thread as it is stored: a JSON document that the store need not look into. It holds no credential. */
export interface ThreadRecord {
  /** The version of the document's layout. */
  format: number;
}

/** The right to write one thread. It lasts while its holder's lease does, or until someone else claims the thread. */
export interface Claim {
  /** The process that holds it. */
  holder: string;
  /** Grows with each claim on the thread until it is deleted, so that an earlier claim can be told from the current one. */
  version: number;
}

/**
 * Keeps threads, decides which process holds each, and carries messages between processes. Each method must be
 * atomic, and must reject when the backend cannot be reached. `threadStoreContract` in `agui-middleware/testing`
 * checks an implementation.
 */
export interface ThreadStore {
  /**
   * Claims a thread for `holder`, unless another holder whose lease is alive has it; then resolves `{ heldBy }`.
   * A successful claim also extends the holder's lease to `leaseMs` from now.
   */
  claim(
    key: string,
    holder: string,
    leaseMs: number,
  ): Promise<{ claim: Claim; record?: ThreadRecord } | { heldBy: string }>;
  /** Extends a holder's lease, and so all its claims. Resolves to whether the lease was still alive. */
  renew(holder: string, leaseMs: number): Promise<boolean>;
  /**
   * Changes a claimed thread: `record` replaces it (`null` deletes it; absent, it stays), and `release` gives up the
   * claim. Resolves `false`, changing nothing, when `claim` is no longer the thread's current one.
   */
  write(key: string, claim: Claim, change: { record?: ThreadRecord | null; release?: boolean }): Promise<boolean>;
  /** Passes a message to a holder, in order with earlier ones. Resolves to whether it was listening. */
  send(holder: string, message: string): Promise<boolean>;
  /** Starts passing a holder's messages to `receive`. Resolves, once listening, to a function that stops. */
  listen(holder: string, receive: (message: string) => void): Promise<() => Promise<void>>;
}

/** The part of a client from the `redis` package that the store uses. */
export interface RedisClient {
  readonly isReady: boolean;
  sendCommand(command: string[]): Promise<unknown>;
  duplicate(): RedisClient;
  connect(): Promise<unknown>;
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>;
  destroy(): void;
  on(event: "error", listener: (error: unknown) => void): unknown;
}

/** Options of `createRedisStore`. */
export interface RedisStoreOptions {
  /** A client that the host connects and closes. Each router also opens one duplicate of it, to receive messages. */
  client: RedisClient;
  /** Starts every key and channel. Default: `"agui:"`. */
  prefix?: string;
  /** How long a thread is kept after it was last used. Keep it above `limits.questionMs`. Default: 30 days. */
  ttlMs?: number;
}
