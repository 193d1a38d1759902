import assert from "node:assert/strict";
import { once } from "node:events";
import { text as readText } from "node:stream/consumers";
import { setImmediate as nextTick } from "node:timers/promises";
import { HttpAgent as LegacyAgent } from "agui-client-legacy";
import {
  answering,
  as,
  auth,
  connecting,
  describeEverywhere,
  isText,
  latch,
  routesOf,
  unreadResponse,
} from "../support/replicas.js";
import { input, officialClient, serve, textOf, user } from "../support/server.js";

const contentsOf = (messages) => messages.map(({ content }) => content);

/** Resolves, once it has the first text, to a client that is following thread `t`. */
async function officialFollower(url, config = {}) {
  const agent = officialClient(`${url}/agent/default/connect`, { threadId: "t", ...config });
  const joined = latch();
  const done = agent.runAgent({}, { onTextMessageContentEvent: () => void joined.open() });
  await Promise.race([joined, done]);
  return { agent, done };
}

describeEverywhere("connect", (start) => {
  it("answers an unknown thread with an empty stream", async () => {
    const { entry } = await start();
    const { status, events, headers } = await entry.connect("unknown");
    assert.deepEqual([status, events, headers.get("content-type")], [200, [], "text/event-stream"]);
  });

  it("restates a finished thread under the same ids, without calling the agent", async () => {
    const { home, entry, bus, begin } = await start();
    const { run, turn } = await begin(home.open, input({ messages: [user("hi", "u1")], state: { cart: 1 } }));
    turn.end();
    const { messageId } = (await run.done).find(isText("One "));
    const heard = [];
    for (const name of ["io.input", "io.resume", "agui.run.start"]) bus.on(name, () => heard.push(name));

    const { types, events } = await entry.connect("t");
    assert.deepEqual(types, ["RUN_STARTED", "STATE_SNAPSHOT", "MESSAGES_SNAPSHOT", "RUN_FINISHED"]);
    assert.deepEqual(events[1].snapshot, { cart: 1 });
    assert.deepEqual(events[2].messages, [user("hi", "u1"), { id: messageId, role: "assistant", content: "One " }]);
    assert.deepEqual(heard, []);
  });

  it("raises the open interrupts again, and the reloaded page can answer them", async () => {
    const { home, entry, begin } = await start();
    const { run, turn } = await begin(home.open);
    const answer = turn.ask({ prompt: "Name?" });
    const { interrupts } = (await run.done).at(-1).outcome;

    const reloaded = await entry.connect("t");
    assert.deepEqual(reloaded.interrupts, interrupts);
    const continued = entry.post(answering(reloaded, { freeText: "Ada" }));
    turn.text((await answer).freeText);
    turn.end();
    assert.equal((await continued).text, "Ada");
  });

  it("raises a question that was asked while nobody was connected", async () => {
    const { home, entry, bus, begin } = await start();
    const { run, turn } = await begin(home.openDetachable);
    run.abort();
    await run.done;
    const parked = once(bus, "agui.run.end");
    const answer = turn.ask({ prompt: "Name?" });
    await parked;
    const continued = entry.post(answering(await entry.connect("t"), { freeText: "Ada" }));
    assert.equal((await answer).freeText, "Ada");
    turn.end();
    assert.equal((await continued).last.type, "RUN_FINISHED");
  });

  it("rejoins mid-message with snapshots, the reopened message and the live tail", async () => {
    const { home, entry, begin } = await start();
    const { run, turn } = await begin(home.openDetachable, input({ state: { cart: 1 } }));
    turn.text("two ");
    const { messageId } = await run.until(isText("two "));
    run.abort();
    turn.text("three ");

    const again = await entry.follow("t");
    await again.until(isText("three "));
    turn.text("four");
    turn.end();
    const events = await again.done;
    const types = events.map(({ type }) => type);
    assert.deepEqual(types.slice(0, 3), ["RUN_STARTED", "STATE_SNAPSHOT", "MESSAGES_SNAPSHOT"]);
    assert.equal(events.find(({ type }) => type === "TEXT_MESSAGE_START").messageId, messageId);
    assert.equal(textOf(events), "One two three four");
    assert.deepEqual(events.at(-1).outcome, { type: "success" });
  });

  it("gives several tabs the whole run, whichever client each uses", async () => {
    const { home, entry, begin } = await start();
    const { run, turn } = await begin(home.open);
    const tabs = [await officialFollower(entry.url), await officialFollower(entry.url, { Agent: LegacyAgent })];
    turn.text("two");
    turn.end();
    assert.equal(textOf(await run.done), "One two");
    for (const { agent, done } of tabs) {
      await done;
      assert.deepEqual(contentsOf(agent.messages), ["hi", "One two"]);
    }
  });

  it("repeats nothing for a client that still holds the start of the message", async () => {
    const { home, entry, begin } = await start();
    const { run, turn } = await begin(home.openDetachable, input({ messages: [user("hi", "u1")] }));
    const { messageId } = await run.until(isText("One "));
    run.abort();
    const initialMessages = [user("hi", "u1"), { id: messageId, role: "assistant", content: "One " }];
    const { agent, done } = await officialFollower(entry.url, { initialMessages });
    turn.text("two");
    turn.end();
    await done;
    assert.deepEqual(contentsOf(agent.messages), ["hi", "One two"]);
  });

  it("goes on when a following tab leaves", async () => {
    const { home, entry, begin } = await start();
    const { run, turn } = await begin(home.open);
    const left = latch();
    entry.server.once("request", (_, response) => response.once("close", left.open));
    (await entry.follow("t")).abort();
    await left;
    // A request that takes the same way arrives after the news that the tab has left.
    await entry.client.stop("t", { runId: "another run" });
    turn.end();
    assert.deepEqual((await run.done).at(-1).outcome, { type: "success" });
  });

  it("lets a tab that reads nothing hold up nobody, and gives up on it", async () => {
    const { home, entry, begin } = await start({ limits: { bufferedBytes: 2 ** 18 } });
    const { run, turn } = await begin(home.open);
    const stalled = await unreadResponse(`${entry.url}/agent/default/connect`, connecting());
    const block = "x".repeat(2 ** 16);
    for (let n = 0; n < 256; n++) {
      turn.emit({ type: "CUSTOM", name: "block", value: block });
      await turn.drain();
    }
    turn.end();
    const events = await run.done;
    assert.equal(events.filter(({ type }) => type === "CUSTOM").length, 256);
    assert.equal(events.at(-1).type, "RUN_FINISHED");
    assert.doesNotMatch(await readText(stalled).catch(() => ""), /RUN_FINISHED/);
  });

  it("shows a thread to its owner alone", async () => {
    const { home, entry, begin } = await start({ auth });
    const { run, turn } = await begin(home.open, input(), as("ada"));
    assert.deepEqual((await entry.connect("t", as("bob"))).events, []);
    assert.equal((await entry.connect("t")).status, 401);
    turn.end();
    await run.done;
    assert.deepEqual((await entry.connect("t", as("bob"))).events, []);
    assert.ok((await entry.connect("t", as("ada"))).types.includes("MESSAGES_SNAPSHOT"));
  });
});

describe("connect", () => {
  const script = [
    { type: "STEP_STARTED", stepName: "plan" },
    { type: "REASONING_START", messageId: "span" },
    { type: "REASONING_MESSAGE_START", messageId: "thought", role: "reasoning" },
    { type: "REASONING_MESSAGE_CONTENT", messageId: "thought", delta: "Let me " },
    { type: "REASONING_MESSAGE_CONTENT", messageId: "thought", delta: "see" },
    { type: "REASONING_MESSAGE_END", messageId: "thought" },
    { type: "REASONING_END", messageId: "span" },
    { type: "TEXT_MESSAGE_START", messageId: "m1", role: "assistant" },
    { type: "TEXT_MESSAGE_CONTENT", messageId: "m1", delta: "Look" },
    { type: "STATE_DELTA", delta: [{ op: "add", path: "/seen/-", value: 1 }] },
    { type: "TEXT_MESSAGE_CONTENT", messageId: "m1", delta: "ing" },
    { type: "TEXT_MESSAGE_END", messageId: "m1" },
    { type: "TOOL_CALL_START", toolCallId: "a", toolCallName: "find", parentMessageId: "m1" },
    { type: "TOOL_CALL_START", toolCallId: "b", toolCallName: "count", parentMessageId: "m1" },
    { type: "TOOL_CALL_ARGS", toolCallId: "a", delta: '{"q":' },
    { type: "TOOL_CALL_ARGS", toolCallId: "b", delta: "{}" },
    { type: "TOOL_CALL_END", toolCallId: "b" },
    { type: "TOOL_CALL_ARGS", toolCallId: "a", delta: "1}" },
    { type: "TOOL_CALL_END", toolCallId: "a" },
    { type: "SUBAGENT_STARTED", subagentRunId: "s", name: "finder", parentToolCallId: "a" },
    { type: "TEXT_MESSAGE_START", messageId: "m2", role: "assistant", subagentRunId: "s" },
    { type: "TEXT_MESSAGE_CONTENT", messageId: "m2", delta: "Found", subagentRunId: "s" },
    { type: "TEXT_MESSAGE_END", messageId: "m2", subagentRunId: "s" },
    { type: "SUBAGENT_FINISHED", subagentRunId: "s" },
    { type: "TOOL_CALL_RESULT", messageId: "r1", toolCallId: "a", content: "found" },
    { type: "STATE_DELTA", delta: [{ op: "add", path: "/seen/-", value: 2 }] },
    { type: "TOOL_CALL_RESULT", messageId: "r2", toolCallId: "b", content: "2" },
    { type: "STEP_FINISHED", stepName: "plan" },
  ];

  it("leaves a tab that joins after any event with what the first tab has", async () => {
    const tabs = [];
    const { url, logs } = await serve({
      limits: { streamsPerTurn: script.length + 1 },
      async agent(turn) {
        for (const event of script) {
          turn.emit(event);
          const agent = officialClient(`${url}/agent/default/connect`, { threadId: "t" });
          const joined = latch();
          tabs.push({ event, agent, done: agent.runAgent({}, { onRunStartedEvent: () => void joined.open() }) });
          await joined;
        }
      },
    });
    const first = officialClient(url, { threadId: "t", initialState: { seen: [] } });
    await first.say("hi");
    assert.deepEqual([first.state, logs], [{ seen: [1, 2] }, []]);
    for (const { event, agent, done } of tabs) {
      await done;
      assert.deepEqual([event, agent.messages, agent.state], [event, first.messages, first.state]);
    }
  });

  it("restores a pending frontend call, whose result then wakes the same turn", async () => {
    const tools = [{ name: "locate", description: "", parameters: {} }];
    const { url } = await serve({ agent: (turn) => turn.callTool({ id: "here", name: "locate" }) });
    const { client } = routesOf(url);
    await client.run(input({ tools }));
    const { messages } = await client.connect("t");
    assert.equal(messages.at(-1).toolCalls[0].id, "here");
    const result = { id: "r", role: "tool", toolCallId: "here", content: "Oslo" };
    assert.deepEqual((await client.run(input({ tools, messages: [...messages, result] }))).result, { output: "Oslo" });
  });

  it("shows what a failed turn had produced", async () => {
    const { url } = await serve({ agent: async (turn) => (turn.text("Half"), await nextTick(), assert.fail()) });
    const { client } = routesOf(url);
    assert.equal((await client.run(input())).outcome, "error");
    assert.deepEqual(contentsOf((await client.connect("t")).messages), ["hi", "Half"]);
  });

  it("is found by the name that info gives, beside the capabilities", async () => {
    const { url } = await serve({ name: "support", agent() {} });
    const { client } = routesOf(url);
    assert.deepEqual(Object.keys((await client.info()).agents), ["support"]);
    assert.equal((await client.capabilities()).identity.name, "support");
    assert.equal((await routesOf(`${url}/agent/support/connect`).post(connecting())).status, 200);
    await assert.rejects(client.connect("t"), { status: 404 });
  });
});
