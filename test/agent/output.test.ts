import assert from "node:assert/strict";
import { setImmediate as nextTick } from "node:timers/promises";
import { CALL, callEvents, converse, innerTypes, latch, ofType, TEXT, transcript } from "../support/core.js";
import { input, post, serve, user } from "../support/server.js";

const REASONING = [
  "REASONING_START",
  "REASONING_MESSAGE_START",
  "REASONING_MESSAGE_CONTENT",
  "REASONING_MESSAGE_END",
  "REASONING_END",
];
const lines = (messages) => messages.map(({ role, content }) => `${role}: ${content}`);
const steps = (events) =>
  events
    .filter(({ stepName }) => stepName)
    .map(({ type, stepName }) => (type === "STEP_STARTED" ? "+" : "-") + stepName)
    .join(" ");

describe("turn.text and turn.reasoning", () => {
  it("open a message with the first text, and another after endMessage", async () => {
    const { events, said } = await converse((turn) => {
      for (const piece of ["", "a", "b"]) turn.text(piece);
      turn.endMessage();
      turn.endMessage();
      turn.text("c");
    });
    assert.deepEqual(
      [innerTypes(events), lines(said)],
      [
        [...TEXT, ...TEXT],
        ["assistant: ab", "assistant: c"],
      ],
    );
  });

  it("open nothing for the empty deltas that model SDKs give", async () => {
    const { events, logs } = await converse((turn) =>
      ["", null, undefined].forEach((delta) => (turn.text(delta), turn.reasoning(delta))),
    );
    assert.deepEqual([innerTypes(events), logs], [[], []]);
  });

  it("close each other's messages", async () => {
    const { events, said } = await converse(
      (turn) => (turn.reasoning("h"), turn.reasoning("m"), turn.text("a"), turn.reasoning("so")),
    );
    assert.deepEqual(innerTypes(events), [...REASONING, ...TEXT, ...REASONING]);
    assert.deepEqual(lines(said), ["reasoning: hm", "assistant: a", "reasoning: so"]);
  });

  it("give text after a call a new message, and the server holds what the client holds", async () => {
    const { events, said, client, url } = await converse(async (turn) => {
      turn.text("before");
      await turn.callTool({ id: "c", name: "f" }, { execute: () => "done" });
      turn.text("after");
    });
    assert.deepEqual(innerTypes(events), [...TEXT, ...CALL, "TOOL_CALL_RESULT", ...TEXT]);
    assert.deepEqual(lines(said), ["assistant: before", "tool: done", "assistant: after"]);
    assert.equal(ofType(events, "TOOL_CALL_START")[0].parentMessageId, said[0].id);
    assert.deepEqual(await transcript(url), client.messages);
  });

  it("derive message ids from the run's, clear of the history's when a run id is used again", async () => {
    const { client, said } = await converse((turn) => turn.text(turn.input), { runId: "run7" });
    await client.say("two", { runId: "run7" });
    assert.match(said[0].id, /^run7/);
    assert.deepEqual(lines(client.messages), ["user: hi", "assistant: hi", "user: two", "assistant: two"]);
  });

  it("are dropped quietly once the turn has failed", async () => {
    const cleanedUp = latch();
    const { url, logs } = await serve({
      agent(turn) {
        queueMicrotask(
          () => (
            turn.text("late"),
            turn.emit({ type: "RUN_FINISHED", threadId: "t", runId: turn.runId }),
            cleanedUp.resolve()
          ),
        );
        throw new Error("broken");
      },
    });
    const { types } = await post(url, input());
    await cleanedUp;
    assert.deepEqual([types, logs.length], [["RUN_STARTED", "STEP_STARTED", "STEP_FINISHED", "RUN_ERROR"], 1]);
  });
});

describe("turn.step", () => {
  it("brackets its work, nests, and resolves to the work's result", async () => {
    const { events, last } = await converse((turn) => turn.step("outer", () => turn.step("inner", async () => 7)));
    assert.deepEqual([steps(events), last.result], ["+turn +outer +inner -inner -outer -turn", 7]);
  });

  it("finishes when its work throws", async () => {
    const { events } = await converse(async (turn) => {
      await assert.rejects(
        turn.step("a", () => assert.fail("broken")),
        /broken/,
      );
      await turn.step("a", () => {});
    });
    assert.equal(steps(events), "+turn +a -a +a -a -turn");
  });

  it("shows overlapping steps of one name as one", async () => {
    const { events, logs } = await converse((turn) =>
      Promise.all(["a", "a", "turn"].map((name) => turn.step(name, nextTick))),
    );
    assert.deepEqual([steps(events), logs], ["+turn +a -a -turn", []]);
  });
});

describe("turn.custom and turn.usage", () => {
  it("send a value as it was at the time", async () => {
    const value = { n: 1, none: null };
    const { events } = await converse((turn) => (turn.custom("a", value), value.n++, turn.custom("b", undefined)));
    assert.deepEqual(
      ofType(events, "CUSTOM").map(({ name, value }) => [name, value]),
      [
        ["a", { n: 1, none: null }],
        ["b", null],
      ],
    );
  });

  it("add up tokens by model", async () => {
    const { last } = await converse((turn) => {
      for (const model of "aab") turn.usage({ provider: "p", model, inputTokens: 10, outputTokens: 1 });
    });
    assert.deepEqual(last.usage, [
      { provider: "p", model: "a", inputTokens: 20, outputTokens: 2, totalTokens: 22 },
      { provider: "p", model: "b", inputTokens: 10, outputTokens: 1, totalTokens: 11 },
    ]);
  });

  it("report the tokens of a run that failed, and leave out a malformed entry", async () => {
    const { last } = await converse(
      (turn) => (turn.usage({ inputTokens: 5 }), turn.usage({ inputTokens: "9" }), assert.fail()),
    );
    assert.deepEqual([last.code, last.usage], ["agent_error", [{ inputTokens: 5 }]]);
  });
});

describe("turn.emit", () => {
  it("sends an activity and its patches", async () => {
    const activity = { messageId: "plan", activityType: "PLAN" };
    const { said } = await converse((turn) => {
      turn.emit({ type: "ACTIVITY_SNAPSHOT", ...activity, content: { done: [] } });
      turn.emit({ type: "ACTIVITY_DELTA", ...activity, patch: [{ op: "add", path: "/done/-", value: 1 }] });
    });
    assert.deepEqual(said, [{ id: "plan", role: "activity", activityType: "PLAN", content: { done: [1] } }]);
  });

  it("expands chunks, and leaves the host's event object as it was", async () => {
    const chunk = Object.freeze({ type: "TEXT_MESSAGE_CHUNK", messageId: "m", delta: "a", role: null, unknown: 1 });
    const { events, said } = await converse((turn) => (turn.emit(chunk), turn.emit(chunk)));
    assert.deepEqual([innerTypes(events), said], [TEXT, [{ id: "m", role: "assistant", content: "aa" }]]);
  });

  it("cannot write into a message of the history", async () => {
    const { url } = await serve({
      agent: (turn) => turn.emit({ type: "TEXT_MESSAGE_CHUNK", messageId: "u", delta: "mine" }),
    });
    await post(url, input({ messages: [user("hi", "u")] }));
    assert.deepEqual(lines(await transcript(url)), ["user: hi", "assistant: mine"]);
  });

  it("closes what is left open", async () => {
    const { events } = await converse((turn) => {
      turn.emit({ type: "STEP_STARTED", stepName: "s" });
      turn.emit({ type: "TEXT_MESSAGE_START", messageId: "m" });
    });
    assert.deepEqual(innerTypes(events), ["STEP_STARTED", "TEXT_MESSAGE_START", "TEXT_MESSAGE_END", "STEP_FINISHED"]);
  });

  const cycle = {};
  cycle.self = cycle;
  for (const [what, event] of [
    ["a run's start", { type: "RUN_STARTED", threadId: "t", runId: "r" }],
    ["a run's end", { type: "RUN_FINISHED", threadId: "t", runId: "r" }],
    ["a run's error", { type: "RUN_ERROR", message: "x" }],
    ["an unknown type", { type: "TELEPATHY" }],
    ["nothing", undefined],
    ["a missing field", { type: "TOOL_CALL_START", toolCallId: "c" }],
    ["content with no start", { type: "TEXT_MESSAGE_CONTENT", messageId: "m", delta: "x" }],
    ["the end of a step that is not open", { type: "STEP_FINISHED", stepName: "s" }],
    ["a result with no call", { type: "TOOL_CALL_RESULT", messageId: "m", toolCallId: "c", content: "" }],
    ["a patch with no activity", { type: "ACTIVITY_DELTA", messageId: "m", activityType: "A", patch: [] }],
    ["a cycle", { type: "CUSTOM", name: "c", value: cycle }],
  ]) {
    it(`logs and drops ${what}, and the turn goes on`, async () => {
      const { events, said, last, logs } = await converse((turn) => (turn.text("a"), turn.emit(event), turn.text("b")));
      assert.deepEqual([...new Set(innerTypes(events))], TEXT);
      assert.deepEqual([said.map(({ content }) => content), last.type], [["ab"], "RUN_FINISHED"]);
      assert.deepEqual(
        logs.map(({ level }) => level),
        ["error"],
      );
    });
  }
});

describe("turn.toolResult", () => {
  it("reports, once, a call that the loop ran by itself", async () => {
    const { said, last, logs } = await converse(async (turn) => {
      await turn.pipe([...callEvents("a", "f"), ...callEvents("b", "f")]);
      turn.toolResult("a", { output: { ok: true } });
      turn.toolResult("a", { output: "again" });
      turn.toolResult("b", { error: "No." });
      return turn.messages.slice(2).map(({ error = null }) => error);
    });
    assert.deepEqual(lines(said.slice(1)), ['tool: {"ok":true}', "tool: No."]);
    assert.deepEqual([last.result, last.outcome, logs.length], [[null, "No."], { type: "success" }, 1]);
  });
});
