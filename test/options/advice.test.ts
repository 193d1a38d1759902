import assert from "node:assert/strict";
import Database from "libsql";
import pg from "pg";
import { createAguiClient, createChat } from "../../lib/client/index.js";
import { createAguiMiddleware } from "../../lib/index.js";
import { createPostgresStore } from "../../lib/store/postgres.js";
import { createSqliteStore } from "../../lib/store/sqlite.js";
import { echo } from "../support/core.js";
import { serve } from "../support/server.js";

const router = (options) => createAguiMiddleware({ auth: false, agent: echo, ...options });
const client = (options) => createAguiClient({ endpoint: "https://example.com/agui", ...options });

describe("an error names the fix", () => {
  for (const [mistake, make, advice] of [
    ["durable a level too high", () => router({ durable: true }), /Did you mean agent\.durable\?$/],
    ["tools a level too high", () => router({ tools: [] }), /Did you mean agent\.tools or limits\.tools\?$/],
    ["a pool as the store", () => router({ store: new pg.Pool() }), /Make a store .* createPostgresStore/],
    ["a pool as the options", () => createPostgresStore(new pg.Pool()), /: pass \{ pool \}, and not the pool itself$/],
    ["a database as the options", () => createSqliteStore(new Database(":memory:")), /: pass \{ database \}/],
    ["a router's token with its scheme", () => router({ auth: { bearerToken: "Bearer s3cret" } }), /no "Bearer "/],
    ["a client's token with its scheme", () => client({ bearerToken: "Bearer s3cret" }), /no "Bearer "/],
    ["a string as the token function", () => client({ token: "s3cret" }), /as bearerToken/],
    ["detachable on a client", () => client({ detachable: true }), /pass it to createChat or client\.run/],
    ["agent on a chat", () => createChat({ client: client(), agent: "a" }), /pass it to createAguiClient/],
  ]) {
    it(`for ${mistake}`, () => {
      assert.throws(make, { name: "TypeError", message: advice });
      assert.throws(make, ({ message }) => !message.includes("s3cret"));
    });
  }

  it("for a chat whose client has the wrong agent's name", async () => {
    const { url } = await serve({ name: "support", agent: echo });
    const chat = createChat({ client: client({ endpoint: url }) });
    assert.equal(await chat.send("Hi"), false);
    assert.match(chat.getSnapshot().error.message, /404: no agent named "default" .* as `agent`/);
  });
});
