import type { RedisStoreOptions, ThreadRecord, ThreadStore } from "../../types/store.js";
import { count, optionsChecker, strictObject, withMethods } from "../options/check.js";

export type { RedisClient, RedisStoreOptions } from "../../types/store.js";

const check = optionsChecker(
  "createRedisStore",
  strictObject({ client: withMethods("sendCommand", "duplicate", "on"), prefix: { type: "string" }, ttlMs: count }, [
    "client",
  ]),
);

const CLAIM = `
local thread, leases, holder, leaseMs, ttlMs = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local current = redis.call('HGET', thread, 'holder')
if current and current ~= holder and redis.call('EXISTS', leases .. current) == 1 then return { 0, current } end
redis.call('SET', leases .. holder, '', 'PX', leaseMs)
redis.call('HSET', thread, 'holder', holder)
redis.call('PEXPIRE', thread, ttlMs)
return { redis.call('HINCRBY', thread, 'version', 1), redis.call('HGET', thread, 'record') or '' }`;

const WRITE = `
local thread, holder, version, record, release, ttlMs = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local current = redis.call('HMGET', thread, 'holder', 'version')
if current[1] ~= holder or current[2] ~= version then return 0 end
if record == 'null' then redis.call('HDEL', thread, 'record')
elseif record ~= '' then redis.call('HSET', thread, 'record', record) end
redis.call('PEXPIRE', thread, ttlMs)
if release == 'true' then
  redis.call('HDEL', thread, 'holder')
  if redis.call('HEXISTS', thread, 'record') == 0 then redis.call('DEL', thread) end
end
return 1`;

/** An `error` event with no listener ends the process. An outage shows in the commands that it fails. */
const ignore = (): void => undefined;

/**
 * Creates a store that replicas share through Redis 6.2 or later, so that any of them can take any request and a
 * waiting approval outlives its process.
 *
 * @example
 * const client = await createClient({ url: process.env.REDIS_URL }).connect();
 * app.use("/agui", createAguiMiddleware({ agent, auth, store: createRedisStore({ client }) }));
 */
export function createRedisStore(options: RedisStoreOptions): ThreadStore {
  check(options);
  const { client, prefix = "agui:", ttlMs = 30 * 24 * 3_600_000 } = options;
  client.on("error", ignore);

  /** The client would queue a command until it reconnects, long after the request has been refused. */
  function assertReady(): void {
    if (!client.isReady) throw new Error("the Redis client is not connected");
  }

  async function command<Reply>(...words: (string | number | boolean)[]): Promise<Reply> {
    assertReady();
    return (await client.sendCommand(words.map(String))) as Reply;
  }

  const script = <Reply>(source: string, key: string, ...args: (string | number | boolean)[]) =>
    command<Reply>("EVAL", source, 1, `${prefix}thread:${key}`, ...args, ttlMs);

  return {
    async claim(key, holder, leaseMs) {
      const [version, text] = await script<[number, string]>(CLAIM, key, `${prefix}lease:`, holder, leaseMs);
      if (version === 0) return { heldBy: text };
      return { claim: { holder, version }, record: text ? (JSON.parse(text) as ThreadRecord) : undefined };
    },

    async renew(holder, leaseMs) {
      return (await command("SET", `${prefix}lease:${holder}`, "", "PX", leaseMs, "GET")) !== null;
    },

    async write(key, { holder, version }, { record, release = false }) {
      const text = record === undefined ? "" : JSON.stringify(record);
      return (await script(WRITE, key, holder, version, text, release)) === 1;
    },

    async send(holder, message) {
      return (await command<number>("PUBLISH", `${prefix}mail:${holder}`, message)) > 0;
    },

    async listen(holder, receive) {
      assertReady();
      const subscriber = client.duplicate();
      subscriber.on("error", ignore);
      await subscriber.connect();
      const stop = () => Promise.resolve(subscriber.destroy());
      await subscriber.subscribe(`${prefix}mail:${holder}`, receive).catch(async (error: unknown) => {
        await stop();
        throw error;
      });
      return stop;
    },
  };
}
