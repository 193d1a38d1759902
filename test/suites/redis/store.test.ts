import assert from "node:assert/strict";
import { createRedisStore } from "../../../lib/store/redis.js";
import { threadStoreContract } from "../../../lib/testing/index.js";
import { eventually } from "../../support/replicas.js";
import { startRedis } from "./redis-server.js";

describe("createRedisStore", () => {
  let redis;
  let client;
  before(async () => (client = await (redis = await startRedis()).connect()));
  after(() => redis.remove());
  beforeEach(() => client.flushAll());

  for (const { name, run } of threadStoreContract(async () => createRedisStore({ client: await redis.connect() })))
    it(name, run);

  async function save(store, key) {
    const { claim } = await store.claim(key, "holder", 60_000);
    await store.write(key, claim, { record: { format: 1 }, release: true });
  }

  it("starts every key and channel with its prefix, and gives every key an expiry", async () => {
    const store = createRedisStore({ client, prefix: "shop:" });
    const stop = await store.listen("holder", () => {});
    await save(store, "saved");
    await store.claim("only claimed", "holder", 60_000);
    await store.renew("another", 60_000);
    const keys = (await client.keys("*")).sort();
    assert.deepEqual(keys, [
      "shop:lease:another",
      "shop:lease:holder",
      "shop:thread:only claimed",
      "shop:thread:saved",
    ]);
    for (const key of keys) assert.ok((await client.pTTL(key)) > 0, key);
    assert.deepEqual(await client.pubSubChannels(), ["shop:mail:holder"]);
    await stop();
  });

  it("forgets a thread after ttlMs", async () => {
    const store = createRedisStore({ client, ttlMs: 300 });
    await save(store, "t");
    assert.equal(await client.exists("agui:thread:t"), 1);
    await eventually(async () => (await client.exists("agui:thread:t")) === 0);
  });

  it("leaves no key behind for a thread that was only looked for", async () => {
    const store = createRedisStore({ client });
    await store.write("t", (await store.claim("t", "holder", 60_000)).claim, { release: true });
    assert.deepEqual(await client.keys("agui:thread:*"), []);
  });

  it("names a mistake in its options", () => {
    assert.throws(() => createRedisStore({ client, ttl: 1 }), /options\.ttl is not a known key/);
    assert.throws(() => createRedisStore({ client: redis.connect }), /options\.client must be object/);
  });
});
