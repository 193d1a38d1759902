import assert from "node:assert/strict";
import { toSettings } from "../../lib/options/settings.js";

describe("the default limits", () => {
  it("are the documented ones", () => {
    const [MIB, MINUTE_MS] = [2 ** 20, 60_000];
    assert.deepEqual(toSettings({ auth: false, agent() {} }).limits, {
      bodyBytes: 16 * MIB,
      jsonDepth: 128,
      jsonValues: 500_000,
      messages: 20_000,
      tools: 512,
      turns: 20_000,
      turnsPerPrincipal: 256,
      bufferedBytes: 16 * MIB,
      questionMs: 24 * 60 * MINUTE_MS,
      frontendToolMs: 15 * MINUTE_MS,
      detachedMs: 2 * MINUTE_MS,
      runMs: Infinity,
      memoryBytes: 512 * MIB,
    });
  });
});
