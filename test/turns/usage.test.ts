import assert from "node:assert/strict";
import { input, post, serve } from "../support/server.js";
import { resolved, resume } from "../support/waiting.js";

describe("a run's usage", () => {
  const usageOf = async (...entries) =>
    (await post((await serve({ agent: (turn) => entries.forEach(turn.usage) })).url, input())).last.usage;

  it("leaves out what the run before the interrupt reported", async () => {
    const { url } = await serve({
      async agent(turn) {
        turn.usage({ inputTokens: 10, outputTokens: 1 });
        await turn.ask({ prompt: "Go on?" });
        turn.usage({ inputTokens: 20, outputTokens: 2 });
      },
    });
    const asked = await post(url, input());
    const answered = await resume(url, [resolved(asked.interrupts[0], { freeText: "yes" })]);
    assert.deepEqual([asked.last.usage[0].totalTokens, answered.last.usage[0].totalTokens], [11, 22]);
  });

  it("has no zero for a count that nobody gave", async () => {
    assert.deepEqual(await usageOf({ inputTokens: 10 }), [{ inputTokens: 10 }]);
  });

  it("has a total that is its input plus its output", async () => {
    assert.deepEqual(await usageOf({ inputTokens: 1, outputTokens: 2, totalTokens: 99 }), [
      { inputTokens: 1, outputTokens: 2, totalTokens: 3 },
    ]);
    assert.deepEqual(await usageOf({ inputTokens: 1, outputTokens: 2 }, { inputTokens: 10 }), [
      { inputTokens: 11, outputTokens: 2, totalTokens: 13 },
    ]);
  });
});
