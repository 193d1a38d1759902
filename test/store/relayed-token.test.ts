import assert from "node:assert/strict";
import { createMemoryStore } from "../../lib/store/memory.js";
import { bearerTokens, wantBearerTokens } from "../../lib/turns/credential.js";
import { input, post, serve } from "../support/server.js";

describe("a caller's token, where token exchange is in use", () => {
  it("reaches the replica that holds the turn, and the store cannot read it", async () => {
    wantBearerTokens();
    const store = createMemoryStore();
    const { send } = store;
    const sent = [];
    store.send = (holder, message) => (sent.push(message), send(holder, message));
    const seen = [];
    const options = {
      store,
      auth: {
        validators: [() => ({ id: "user-a" })],
        authorize: (principal, { headers }) => Boolean(bearerTokens.set(principal, headers.authorization)),
      },
      agent: async (turn) => (await turn.ask({ prompt: "?" }), seen.push(bearerTokens.get(turn.principal))),
    };
    const [holder, other] = [await serve(options), await serve(options)];

    const { interrupts } = await post(holder.url, input(), { authorization: "first-secret" });
    const resume = [{ interruptId: interrupts[0].id, status: "resolved" }];
    await post(other.url, input({ messages: [], resume }), { authorization: "second-secret" });
    assert.deepEqual(seen, ["second-secret"]);
    assert.ok(sent.length > 0 && !sent.join().includes("secret"));
  });
});
