import type { EventEmitter } from "node:events";
import type { RedisClient } from "../../../types/store.js";
import { ignore } from "../shared.js";

type Word = string | number;

/** What the store needs of a client, whichever package made it. */
export interface Redis {
  /** The client's own `keyPrefix`. */
  readonly keyPrefix: string;
  /** The part of that which the client does not put on a script's keys by itself. */
  readonly unappliedPrefix: string;
  /** Rejects at once while the client is not connected: it would queue the command, long past the request's refusal. */
  command<Reply>(words: Word[]): Promise<Reply>;
  /** Opens a connection for one channel, which reconnects whatever the host's client is set to do. Resolves to a function that closes it. */
  subscribe(channel: string, receive: (message: string) => void): Promise<() => void>;
}

interface NodeRedis extends RedisClient {
  isReady: boolean;
  isOpen: boolean;
  options?: { keyPrefix?: string | Buffer; socket?: object };
  sendCommand(words: string[], options: object): Promise<unknown>;
  duplicate(overrides?: object): NodeRedis;
  connect(): Promise<unknown>;
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>;
  destroy(): void;
}

interface IoRedis {
  status: string;
  isCluster: boolean;
  options: { keyPrefix?: string };
  call(name: Word, words: Word[]): Promise<unknown>;
  duplicate(overrides: object): IoRedis;
  subscribe(channel: string): Promise<unknown>;
  on(event: string, listener: (channel: string, message: string) => void): unknown;
  disconnect(): void;
}

const RECONNECT_MS = 250;

const notConnected = () => Promise.reject(new Error("the Redis client is not connected"));

async function opened(subscribing: Promise<unknown>, close: () => void): Promise<() => void> {
  try {
    await subscribing;
    return close;
  } catch (error) {
    close();
    throw error;
  }
}

function fromNodeRedis(client: NodeRedis): Redis {
  const keyPrefix = String(client.options?.keyPrefix ?? "");
  return {
    keyPrefix,
    unappliedPrefix: keyPrefix,
    // The empty mapping undoes any that the host has set, such as one that makes text a Buffer.
    command: <Reply>(words: Word[]) =>
      client.isReady ? (client.sendCommand(words.map(String), { typeMapping: {} }) as Promise<Reply>) : notConnected(),
    subscribe(channel, receive) {
      if (!client.isReady) return notConnected();
      const own = client.duplicate({
        socket: { ...client.options?.socket, socketTimeout: undefined, reconnectStrategy: () => RECONNECT_MS },
      });
      own.on("error", ignore);
      return opened(
        own.connect().then(() => own.subscribe(channel, receive)),
        () => void (own.isOpen && own.destroy()),
      );
    },
  };
}

function fromIoRedis(client: IoRedis): Redis {
  const isDown = () => ["reconnecting", "close", "end"].includes(client.status);
  return {
    keyPrefix: client.options.keyPrefix ?? "",
    unappliedPrefix: "",
    command: <Reply>(words: Word[]) =>
      isDown() ? notConnected() : (client.call(words[0] ?? "", words.slice(1)) as Promise<Reply>),
    subscribe(channel, receive) {
      if (isDown()) return notConnected();
      const own = client.duplicate({
        retryStrategy: () => RECONNECT_MS,
        enableOfflineQueue: true,
        autoResubscribe: true,
        socketTimeout: undefined,
      });
      own.on("error", ignore);
      own.on("message", (_, message) => receive(message));
      return opened(own.subscribe(channel), () => own.disconnect());
    },
  };
}

/** Throws for a client that the store cannot use. */
export function redisFor(client: RedisClient): Redis {
  const io = client as unknown as Partial<IoRedis>;
  const redis =
    typeof io.call === "function" && typeof io.status === "string" && !io.isCluster
      ? fromIoRedis(io as IoRedis)
      : "isPubSubActive" in client
        ? fromNodeRedis(client as unknown as NodeRedis)
        : undefined;
  if (!redis)
    throw new TypeError(
      "createRedisStore: options.client must come from createClient() of redis, or new Redis() of ioredis. A cluster, a pool and redis's createSentinel() are not supported",
    );
  // An `error` event with no listener ends the process. An outage shows in the commands that it fails.
  // One serves however many stores share the client.
  (client as unknown as EventEmitter).off("error", ignore).on("error", ignore);
  return redis;
}
