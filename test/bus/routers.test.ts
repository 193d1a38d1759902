import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { setImmediate as nextTick } from "node:timers/promises";
import { latch, ofType, record, scriptedBus, tool } from "../support/core.js";
import { input, openRun, post, serve, textOf } from "../support/server.js";

describe("two routers on one bus", () => {
  for (const names of [
    ["sales", "support"],
    ["default", "default"],
  ]) {
    it(`each run their own agent and tools, on one thread id at once, when named ${names.join(" and ")}`, async () => {
      const bus = new EventEmitter();
      const started = [latch(), latch()];
      const agentOf = (index) => ({
        tools: [tool("who", () => `agent ${index}`)],
        async run(turn) {
          started[index].resolve();
          await Promise.all(started);
          turn.text((await turn.callTool({ id: "c", name: "who" })).output);
        },
      });
      const routers = await Promise.all(names.map((name, index) => serve({ bus, name, agent: agentOf(index) })));
      const runs = await Promise.all(routers.map(({ url }) => post(url, input())));
      assert.deepEqual(
        runs.map(({ text }) => text),
        ["agent 0", "agent 1"],
      );
      assert.deepEqual(
        routers.flatMap(({ logs }) => logs),
        [],
      );
    });
  }

  it("name themselves to a listener that serves both, and bridge only their own custom events", async () => {
    const bus = scriptedBus(
      ({ agent, emit }) => (emit("io.output", { content: agent }), emit("lead.scored", { n: 1 })),
    );
    const ends = record(bus, "agui.run.end");
    const sales = await post((await serve({ bus, name: "sales", customEvents: ["lead.scored"] })).url, input());
    const support = await post((await serve({ bus, name: "support" })).url, input());
    assert.deepEqual(
      [sales, support].map(({ text, events }) => [text, ofType(events, "CUSTOM").length]),
      [
        ["sales", 1],
        ["support", 0],
      ],
    );
    assert.deepEqual(
      ends.map(({ agent }) => agent),
      ["sales", "support"],
    );
  });

  it("do not take each other's adapter for an agent", async () => {
    const bus = new EventEmitter();
    await serve({ bus, name: "staffed", agent: () => {} });
    assert.equal((await post((await serve({ bus, name: "empty" })).url, input())).last.code, "no_agent");
  });

  it("leave each other's questions open, and answer one with no turn just once", async () => {
    const bus = new EventEmitter();
    const answers = record(bus, "hitl.responded");
    await serve({ bus, name: "idle" });
    const { url } = await serve({ bus, agent: (turn) => turn.ask({ prompt: "Sure?" }) });
    assert.equal((await post(url, input())).interrupts.length, 1);
    bus.emit("hitl.requested", { id: "stray", prompt: "Anyone?" });
    await nextTick();
    assert.deepEqual(
      answers.map(({ id, status }) => [id, status]),
      [["stray", "cancelled"]],
    );
  });

  it("close apart", async () => {
    const bus = new EventEmitter();
    const closed = latch();
    const agent = async (turn) => turn.text(await closed);
    const [first, second] = [await serve({ bus, agent }), await serve({ bus, agent })];
    const run = await openRun(second.url, input());
    await first.router.close();
    closed.resolve("still here");
    assert.equal(textOf(await run.done), "still here");
  });
});
