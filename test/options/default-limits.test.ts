import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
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
      streamsPerTurn: 16,
      bufferedBytes: 16 * MIB,
      questionMs: 24 * 60 * MINUTE_MS,
      frontendToolMs: 15 * MINUTE_MS,
      detachedMs: 2 * MINUTE_MS,
      runMs: Infinity,
      memoryBytes: 512 * MIB,
    });
  });

  it("leave half of a small heap to the rest of the process", () => {
    const script = `import { toSettings } from "./lib/options/settings.ts";
      console.log(toSettings({ auth: false, agent() {} }).limits.memoryBytes / v8.getHeapStatistics().heap_size_limit)`;
    const flags = ["--max-old-space-size=256", "--import=tsx", "--input-type=module", "--eval", script];
    assert.equal(Number(execFileSync(process.execPath, flags)), 0.5);
  });
});
