import assert from "node:assert/strict";
import { input, post, serve } from "../support/server.js";

describe("an interrupt's id", () => {
  it("is random, so that equal requests to equal servers get different ones", async () => {
    const body = input();
    async function raise() {
      const { url } = await serve({ agent: (turn) => turn.ask({ prompt: "Sure?" }) });
      return (await post(url, body)).interrupts[0].id;
    }
    const [first, second] = [await raise(), await raise()];
    assert.notEqual(first, second);
    assert.match(first, /[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[\da-f]{4}-[\da-f]{12}/);
  });
});
