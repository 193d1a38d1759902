import assert from "node:assert/strict";
import { Redis } from "ioredis";
import { createClient } from "redis";
import { createRedisStore } from "../../lib/store/redis.js";

describe("a store for each tenant, on one connection", () => {
  const onRedis = (client, name) => createRedisStore({ client, prefix: name });

  for (const [driver, connect, open] of [
    ["redis", () => createClient(), onRedis],
    ["ioredis", () => new Redis({ lazyConnect: true }), onRedis],
  ]) {
    it(`adds one listener to it, which keeps its errors from ending the process: ${driver}`, () => {
      const connection = connect();
      for (let tenant = 0; tenant < 12; tenant++) open(connection, `tenant_${tenant}`);
      assert.equal(connection.listenerCount("error"), 1);
    });
  }
});
