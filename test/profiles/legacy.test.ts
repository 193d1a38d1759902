import assert from "node:assert/strict";
import { HttpAgent as LegacyAgent } from "agui-client-legacy";
import { describeHosts } from "../support/hosts.js";
import { input, post } from "../support/server.js";
import {
  aborted,
  cancelled,
  frontend,
  ofType,
  resolved,
  resultsIn,
  serverTool,
  strictClient,
} from "../support/waiting.js";

const old = (fields = {}) => input({ protocolVersion: undefined, ...fields });
const PARTS = [
  { type: "text", text: "A chart" },
  { type: "image", source: { type: "data", value: "AAAA", mimeType: "image/png" } },
];

describeHosts("a client from before 1.0", (host) => {
  const lossesIn = (logs) => logs.filter(({ level }) => level === "warn");

  it("gets no outcome on success, where a client that declares 1.0 gets one from the same router", async () => {
    const { url, logs } = await host((turn) => turn.callTool({ id: "f1", name: "locate" }));
    const tools = [frontend("locate")];
    const events = await strictClient(url, LegacyAgent).say("hi", { tools });
    assert.deepEqual([events.at(-1).type, events.at(-1).outcome, lossesIn(logs)], ["RUN_FINISHED", undefined, []]);
    const { last, events: current } = await post(url, input({ threadId: "new", tools }));
    assert.deepEqual([current[0].protocolVersion, last.outcome.pendingToolCallIds], ["1.0", ["f1"]]);
  });

  it("gets subagent events as CUSTOM, across a park", async () => {
    const { url } = await host(async (turn) => {
      for (const subagentRunId of ["a", "b"]) turn.emit({ type: "SUBAGENT_STARTED", subagentRunId, name: "helper" });
      turn.emit({ type: "SUBAGENT_ERROR", subagentRunId: "b", message: "It broke." });
      await turn.ask({ prompt: "?" });
      turn.emit({ type: "SUBAGENT_FINISHED", subagentRunId: "a", result: 7 });
    });
    const client = strictClient(url, LegacyAgent);
    const events = [
      ...(await client.say("hi")),
      ...(await client.send({ resume: client.pendingInterrupts.map(cancelled) })),
    ];
    assert.deepEqual(
      ofType(events, "CUSTOM").map(({ name, value }) =>
        [name, value.subagentRunId, value.error ?? value.result].join(" ").trim(),
      ),
      [
        "subagent.started a",
        "subagent.started b",
        "subagent.complete b It broke.",
        "subagent.suspended a",
        "subagent.started a",
        "subagent.complete a 7",
      ],
    );
  });

  it("gets the text of a result made of parts, in snapshots too, and the loss is logged once", async () => {
    const run = async (turn) => (await turn.callTool({ id: "c1", name: "chart" }), turn.ask({ prompt: "?" }));
    const { url, logs } = await host({ run, tools: [serverTool("chart", { execute: () => PARTS })] });
    for (const threadId of ["a", "b"]) {
      const client = strictClient(url, LegacyAgent, { threadId });
      assert.deepEqual(resultsIn(await client.say("hi")), [["c1", "A chart"]]);
      assert.equal(client.messages[2].content, "A chart");
    }
    assert.deepEqual(
      lossesIn(logs).map(({ message }) => /media in tool results/.test(message)),
      [true],
    );
    assert.deepEqual(resultsIn((await post(url, input())).events), [["c1", PARTS]]);
  });

  it("gets RUN_ERROR cancelled for a stop", async () => {
    const { url } = await host(async (turn) => {
      await fetch(`${url}/agent/default/stop/t`, { method: "POST" });
      await aborted(turn.signal);
    });
    const events = await strictClient(url, LegacyAgent).say("hi");
    assert.deepEqual([events.at(-1).code, ofType(events, "RUN_FINISHED")], ["cancelled", []]);
  });

  it("gets a RUN_FINISHED with no outcome ahead of turn_lost", async () => {
    const { events } = await post((await host(() => {})).url, old({ resume: [resolved({ id: "gone" })] }));
    assert.deepEqual(
      events.slice(1).map(({ type, outcome, code }) => [type, outcome ?? code]),
      [
        ["RUN_FINISHED", undefined],
        ["RUN_ERROR", "turn_lost"],
      ],
    );
  });

  it("gets an interrupt's expiry in its metadata, since it could not move past one that has expired", async () => {
    const { url } = await host((turn) => turn.ask({ prompt: "?" }));
    const [{ expiresAt, metadata }] = (await post(url, old())).interrupts;
    assert.deepEqual([expiresAt, metadata.mode], [undefined, "free_text"]);
    assert.ok(Date.parse(metadata.expiresAt) > Date.now());
  });

  it("can ask what a 1.0 client then answers, since the profile belongs to the run", async () => {
    const { url } = await host((turn) => turn.ask({ prompt: "?" }));
    const { interrupts } = await post(url, old());
    assert.deepEqual((await post(url, input({ messages: [], resume: interrupts.map(cancelled) }))).last.outcome, {
      type: "success",
    });
  });
});
