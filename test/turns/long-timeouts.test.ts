import assert from "node:assert/strict";
import { input, post, serve } from "../support/server.js";

const DAY_MS = 86_400_000;

describe("a question with a timeout of weeks", () => {
  async function daysOpen(question, limits) {
    const { url } = await serve({ limits, agent: (turn) => turn.ask({ prompt: "Well?", ...question }) });
    const { interrupts } = await post(url, input());
    return Math.round((Date.parse(interrupts[0].expiresAt) - Date.now()) / DAY_MS);
  }

  it("stays open for as long as it says", async () => {
    assert.equal(await daysOpen({ timeoutMs: 30 * DAY_MS }), 30);
    assert.equal(await daysOpen({}), 1);
  });

  it("is cut short by a limit that the host has set", async () => {
    assert.equal(await daysOpen({ timeoutMs: 30 * DAY_MS }, { questionMs: 2 * DAY_MS }), 2);
  });

  it("is cut short by the default if it is a remote agent's", async () => {
    assert.equal(await daysOpen({ timeoutMs: 30 * DAY_MS, relay: { reason: "input_required" } }), 1);
  });
});
