import assert from "node:assert/strict";
import { setImmediate as elsewhere } from "node:timers/promises";
import { answering, cluster, latch } from "../support/replicas.js";
import { input } from "../support/server.js";

describe("steps of one name, each after an await that is not recorded", () => {
  /** Runs `work`, asks, crashes, and resolves to the end of the replay and what was logged. */
  async function replayed(work) {
    async function run(turn) {
      const result = await work(turn);
      await turn.ask({ prompt: "Go on?" });
      return result;
    }
    const replica = cluster();
    const [a, b] = [await replica({ agent: { run, durable: true } }), await replica({ agent: { run, durable: true } })];
    const asked = await a.post(input());
    await a.crash();
    return { ...(await b.post(answering(asked, { freeText: "Yes" }))), logs: a.logs };
  }

  it("fail the replay if they overlapped, since it could swap their results", async () => {
    const [first, second] = [latch(), latch()];
    const { last } = await replayed(async (turn) => {
      return Promise.all([
        elsewhere().then(() => turn.step("load", () => (first.open(), second.then(() => "ada's")))),
        first.then(elsewhere).then(() => turn.step("load", () => (second.open(), "bob's"))),
      ]);
    });
    assert.equal(last.code, "turn_diverged");
  });

  it("are replayed in order if they did not, with a warning", async () => {
    const { last, logs } = await replayed(async (turn) => {
      const results = [];
      for (const name of ["ada", "bob"]) results.push(await elsewhere().then(() => turn.step("load", () => name)));
      return results;
    });
    assert.deepEqual(last.result, ["ada", "bob"]);
    assert.deepEqual([logs[0].operation, /its own name/.test(logs[0].message)], ['step "load" #2', true]);
  });
});
