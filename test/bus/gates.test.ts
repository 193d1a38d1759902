import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { setImmediate as nextTick } from "node:timers/promises";
import { createBus } from "../../lib/index.js";
import { converse, echo, latch, record, tool, transcript } from "../support/core.js";
import { input, openRun, post, serve } from "../support/server.js";

const DEFAULT = "Refused by policy.";
const VETOES = [
  ["vetoes", ({ veto }) => veto("Not today."), "Not today."],
  ["vetoes with no reason", ({ veto }) => veto(), DEFAULT],
  ["vetoes after an await", async ({ veto }) => (await nextTick(), veto("Not today.")), "Not today."],
  [
    "vetoes within waitUntil",
    ({ veto, waitUntil }) => void waitUntil(nextTick().then(() => veto("Not today."))),
    "Not today.",
  ],
  ["throws", () => assert.fail("secret"), DEFAULT],
  ["rejects", async () => (await nextTick(), assert.fail("secret")), DEFAULT],
  ["waits for work that rejects", ({ waitUntil }) => void waitUntil(Promise.reject(new Error("secret"))), DEFAULT],
];

describe("before:io.input", () => {
  for (const [what, gate, message] of VETOES) {
    it(`ends the run as vetoed, and changes nothing, when a gate ${what}`, async () => {
      const bus = new EventEmitter();
      const { url } = await serve({ bus, agent: echo });
      await post(url, input());
      const before = await transcript(url);
      const heard = record(bus, "io.input", "cancel.request");
      bus.on("before:io.input", () => {}).once("before:io.input", gate);
      const { types, last } = await post(url, input("forbidden"));
      assert.deepEqual([types, last.code, last.message], [["RUN_STARTED", "RUN_ERROR"], "vetoed", message]);
      assert.deepEqual([heard, await transcript(url)], [[], before]);
      assert.equal((await post(url, input("next"))).text, "You said: next");
    });
  }

  it("is shown the input, and holds the agent until every gate has passed", async () => {
    const order = [];
    const bus = createBus()
      .on("before:io.input", async ({ content }) => (await nextTick(), order.push(`first ${content}`)))
      .on(
        "before:io.input",
        ({ waitUntil }) =>
          void waitUntil(
            nextTick()
              .then(nextTick)
              .then(() => order.push("second")),
          ),
      );
    await converse({ bus, agent: () => void order.push("agent") });
    assert.deepEqual(order, ["first hi", "second", "agent"]);
  });

  it("ignores a veto that comes after the decision", async () => {
    let late;
    const bus = createBus().on("before:io.input", ({ veto }) => void (late = veto));
    assert.equal((await converse({ bus, agent: () => (late("Too late."), nextTick()) })).last.type, "RUN_FINISHED");
  });

  it("frees the thread, and cancels nothing, when the client leaves while a gate is undecided", async () => {
    const gate = latch();
    const bus = createBus().once("before:io.input", () => gate);
    const heard = record(bus, "io.input", "cancel.request");
    const { url } = await serve({ bus, agent: echo });
    (await openRun(url, input("left"))).abort();
    await once(bus, "agui.run.end");
    assert.equal((await post(url, input("next"))).text, "You said: next");
    gate.resolve();
    await nextTick();
    assert.deepEqual(
      heard.map(({ content }) => content),
      ["next"],
    );
  });

  it("is bounded by limits.runMs", async () => {
    const bus = createBus().on("before:io.input", () => latch());
    assert.deepEqual((await converse({ bus, agent: echo, limits: { runMs: 20 } })).last.outcome, { type: "cancelled" });
  });
});

describe("before:tool.result", () => {
  const agent = { run: (turn) => turn.callTool({ id: "c", name: "read" }), tools: [tool("read", () => "classified")] };

  for (const [what, gate, message] of VETOES) {
    it(`gives the loop an error, and nobody the output, when a gate ${what}`, async () => {
      const { events, last, said } = await converse({ bus: new EventEmitter().on("before:tool.result", gate), agent });
      const error = `The result was withheld: ${message}`;
      assert.deepEqual([last.result, said[1].content], [{ error }, error]);
      assert.doesNotMatch(JSON.stringify(events), /classified|secret/);
    });
  }

  it("is shown the call and its output", async () => {
    const bus = createBus();
    const heard = record(bus, "before:tool.result");
    assert.deepEqual((await converse({ bus, agent })).last.result, { output: "classified" });
    assert.deepEqual(
      heard.map(({ id, name, output }) => [id, name, output]),
      [["c", "read", "classified"]],
    );
  });
});
