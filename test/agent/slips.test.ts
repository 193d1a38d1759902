import assert from "node:assert/strict";
import { alone, THREAD } from "../support/alone.js";
import { officialClient } from "../support/server.js";
import { serverTool } from "../support/waiting.js";

describe("a slip in the agent", () => {
  it("asks for approval when needsApproval returns nothing", async () => {
    const tools = [serverTool("pay", { needsApproval() {}, execute: () => assert.fail("it ran") })];
    const { say, logs } = await alone({ agent: { tools, run: (turn) => turn.callTool({ name: "pay" }) } });
    assert.equal((await say("Pay")).interrupts.length, 1);
    assert.match(logs[0].message, /needsApproval returned nothing/);
  });

  it("is logged when a question is not awaited", async () => {
    const { say, logs } = await alone({ agent: (turn) => void turn.ask({ prompt: "Sure?" }) });
    await say("Hello");
    assert.match(logs[0].message, /await it/);
  });

  it("cannot grow the state past what its client may send back", async () => {
    function agent(turn) {
      turn.text("ok");
      if (turn.input === "shrink") return turn.state.set("rows", []);
      turn.state.set("rows", []);
      for (let row = 0; row < 3000; row++) turn.state.update(({ rows }) => void rows.push(row));
    }
    const { url, logs } = await alone({ agent, limits: { jsonValues: 2000 } });
    const tab = officialClient(url, THREAD);
    await tab.say("grow").catch(() => {});
    assert.match(logs[0].err.message, /too large for a client to send back/);
    assert.ok(tab.state.rows.length > 1400);
    assert.equal((await tab.say("shrink")).at(-1).outcome.type, "success");
  });
});
