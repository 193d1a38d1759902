import assert from "node:assert/strict";
import { createMemoryStore } from "../../lib/store/memory.js";
import { aborted } from "../support/core.js";
import { cluster, latch } from "../support/replicas.js";
import { input } from "../support/server.js";

describe("a stop whose answer is lost between replicas", () => {
  it("does not stop the next turn when it is tried again", async () => {
    const store = createMemoryStore();
    const nextHasBegun = latch();
    const mayFinish = latch();
    let isFirstAnswer = true;
    const replica = cluster({
      ...store,
      async send(holder, message) {
        if (!message.includes("done") || !isFirstAnswer) return store.send(holder, message);
        isFirstAnswer = false;
        await nextHasBegun;
        // Out of sequence, which breaks the link as a lost message does.
        return store.send(holder, JSON.stringify({ ...JSON.parse(message), sequence: 99 }));
      },
    });
    async function agent(turn) {
      turn.text("Working");
      if (turn.input === "first") return aborted(turn.signal);
      nextHasBegun.open();
      await mayFinish;
    }
    const [a, b] = [await replica({ agent }), await replica({ agent })];
    const first = await a.openDetachable(input("first"));
    const stopping = fetch(`${b.url}/agent/default/stop/t`, { method: "POST" });
    assert.equal((await first.done).at(-1).outcome.type, "cancelled");
    const second = await a.openDetachable(input("second"));
    assert.equal((await stopping).status, 200);
    mayFinish.open();
    assert.equal((await second.done).at(-1).outcome.type, "success");
  });
});
