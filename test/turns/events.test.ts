import assert from "node:assert/strict";
import { once } from "node:events";
import { AguiError } from "../../lib/index.js";
import { CALL, converse, innerTypes, manualHost, ofType, scriptedBus, TEXT } from "../support/core.js";
import { input, post, serve, textOf } from "../support/server.js";

/** Runs a turn in which the host emits these `[name, payload]` pairs. */
const emitting = (events, options = {}) =>
  converse({ bus: scriptedBus(({ emit }) => events.forEach(([name, payload]) => emit(name, payload))), ...options });

const chunk = (content, more) => ["llm.stream.chunk", { content, ...more }];
const output = (content, streamed) => ["io.output", { content, streamed }];
const END = ["llm.stream.end"];
const contents = ({ said }) => said.map(({ content }) => content);

describe("what a host emits", () => {
  it("agent.turn.start is a step, which the next one or the end closes", async () => {
    const { events } = await emitting([["agent.turn.start"], ["agent.turn.start", { name: "review" }]]);
    assert.deepEqual(
      events.slice(1, -1).map(({ type, stepName }) => `${type} ${stepName}`),
      ["STEP_STARTED turn", "STEP_FINISHED turn", "STEP_STARTED review", "STEP_FINISHED review"],
    );
  });

  it("agent.turn.end closes what is open, adds its usage, and is final", async () => {
    const usage = { inputTokens: 2, outputTokens: 1 };
    const { events, last, logs } = await emitting([
      chunk("a"),
      ["llm.usage", { usage }],
      ["agent.turn.end", { usage: [usage], result: "r" }],
      chunk("late"),
    ]);
    assert.deepEqual([innerTypes(events), textOf(events), logs], [TEXT, "a", []]);
    assert.deepEqual([last.result, last.usage], ["r", [{ inputTokens: 4, outputTokens: 2, totalTokens: 6 }]]);
  });

  for (const [error, code] of [
    [new Error("secret"), "agent_error"],
    ["secret", "agent_error"],
    [new AguiError("quota", "No."), "quota"],
  ]) {
    it(`agent.turn.end with the error ${error} is the last event, though a cleanup block ends the turn again`, async () => {
      const { url } = await serve({
        bus: scriptedBus(({ emit }) => (emit(...chunk("a")), emit("agent.turn.end", { error }))),
      });
      const { events, types, last } = await post(url, input());
      assert.deepEqual([types, last.code], [["RUN_STARTED", ...TEXT, "RUN_ERROR"], code]);
      assert.doesNotMatch(JSON.stringify(events), /secret/);
    });
  }

  for (const [what, events, expected] of [
    [
      "chunks make a message, until llm.stream.end",
      [END, chunk(""), END, chunk("a"), chunk("b"), END, chunk("c")],
      ["ab", "c"],
    ],
    [
      "io.output is a whole message",
      [chunk("a"), output("b"), output("b"), output(""), chunk("c")],
      ["a", "b", "b", "c"],
    ],
    ["io.output is skipped when its text was streamed", [chunk("a"), chunk("b"), END, output("ab", true)], ["ab"]],
    ["io.output is skipped though the stream was not ended", [chunk("a"), output("a\n", true)], ["a"]],
    ["io.output is sent when it only claims to have been streamed", [output("a", true)], ["a"]],
    ["io.output is sent when other text was streamed", [chunk("a"), END, output("b", true)], ["a", "b"]],
    [
      "io.output is sent when its text was streamed for an earlier output",
      [chunk("a"), output("a", true), output("a", true)],
      ["a", "a"],
    ],
    ["content that is not text is dropped", [chunk("a"), chunk({}), output(1), chunk("b")], ["ab"]],
  ]) {
    it(what, async () => assert.deepEqual(contents(await emitting(events)), expected));
  }

  it("thinking.step is a reasoning span and message", async () => {
    const { events, said } = await emitting([["thinking.step", { content: "hm" }], chunk("a")]);
    assert.deepEqual(
      innerTypes(events).filter((type) => type.endsWith("START")),
      ["REASONING_START", "REASONING_MESSAGE_START", "TEXT_MESSAGE_START"],
    );
    assert.deepEqual(
      said.map(({ role, content }) => [role, content]),
      [
        ["reasoning", "hm"],
        ["assistant", "a"],
      ],
    );
  });

  it("tool.invoke and tool.result are a call and its result, each taken once", async () => {
    const invoke = ["tool.invoke", { id: "c", name: "add", arguments: { a: 1 } }];
    const result = ["tool.result", { id: "c", output: 2 }];
    const { events, said } = await emitting([
      chunk("before"),
      invoke,
      invoke,
      result,
      result,
      ["tool.result", { id: "none" }],
      chunk("after"),
    ]);
    assert.deepEqual(innerTypes(events), [...TEXT, ...CALL, "TOOL_CALL_RESULT", ...TEXT]);
    assert.deepEqual(
      [contents({ said }), said[0].toolCalls[0].function],
      [["before", "2", "after"], { name: "add", arguments: '{"a":1}' }],
    );
  });

  it("a tool.result that the host's executor emits from inside tool.invoke follows its call", async () => {
    const bus = scriptedBus(({ emit }) => emit("tool.invoke", { id: "c", name: "f" }));
    bus.on("tool.invoke", ({ turnId, id }) => bus.emit("tool.result", { turnId, id, error: "No." }));
    const { events, said } = await converse({ bus });
    assert.deepEqual(
      [innerTypes(events), said[1].content, said[1].metadata],
      [[...CALL, "TOOL_CALL_RESULT"], "No.", { isError: true }],
    );
  });

  it("a call id that the host uses again gets a fresh one, and its result follows it", async () => {
    const round = (n) => [
      ["tool.invoke", { id: "c", name: "f", arguments: { n } }],
      ["tool.result", { id: "c", output: n }],
    ];
    const { said } = await emitting([...round(1), ...round(1)]);
    assert.deepEqual([said[1].toolCallId, said[3].toolCallId], [said[0].toolCalls[0].id, said[2].toolCalls[0].id]);
    assert.notEqual(said[1].toolCallId, said[3].toolCallId);
  });

  it("a call with no result by the end is named as pending", async () => {
    const { last } = await emitting([["tool.invoke", { id: "c", name: "f" }]]);
    assert.deepEqual(last.outcome, { type: "success", pendingToolCallIds: ["c"] });
  });

  it("subagents have their own events, and their output is attributed", async () => {
    const [a, b] = [{ subagentRunId: "a" }, { subagentRunId: "b" }];
    const { events, said } = await emitting([
      ["subagent.started", { ...a, name: "writer", task: "Draft" }],
      ["subagent.started", { ...b, name: "critic" }],
      ...[1, 2].flatMap((n) => [chunk(`a${n}`, a), chunk(`b${n}`, b), chunk(`own${n}`)]),
      ["subagent.complete", { ...a, result: { ok: true } }],
      ["subagent.complete", { ...b, error: "Gave up." }],
    ]);
    assert.deepEqual(
      said.map(({ subagentRunId, content }) => [subagentRunId, content]),
      [
        ["a", "a1a2"],
        ["b", "b1b2"],
        [undefined, "own1own2"],
      ],
    );
    assert.deepEqual(
      events.filter(({ type }) => type.startsWith("SUBAGENT")),
      [
        { type: "SUBAGENT_STARTED", ...a, name: "writer", description: "Draft" },
        { type: "SUBAGENT_STARTED", ...b, name: "critic" },
        { type: "SUBAGENT_FINISHED", ...a, result: { ok: true } },
        { type: "SUBAGENT_ERROR", ...b, message: "Gave up." },
      ],
    );
  });

  it("the bridged names and customEvents are CUSTOM, once each, and other names are not", async () => {
    const names = ["workflow.progress", "code.exec.stdout", "subagent.iteration", "mine"];
    const { events } = await emitting(
      [...names, "private"].map((name) => [name, { n: 1 }]),
      { customEvents: ["mine", "mine", "workflow.progress"] },
    );
    assert.deepEqual(
      ofType(events, "CUSTOM"),
      names.map((name) => ({ type: "CUSTOM", name, value: { n: 1 } })),
    );
  });

  it("agui.event is that event", async () => {
    const event = { type: "RAW", event: { id: 1 }, source: "model" };
    assert.deepEqual((await emitting([["agui.event", { event }]])).events[1], event);
  });
});

describe("an event that names no turn", () => {
  it("reaches no stream, even the only one, and is logged once", async () => {
    const { begin, bus, logs } = await manualHost();
    const { run, turn } = await begin();
    for (const payload of [{ content: "stray" }, undefined, null, "text"]) bus.emit("io.output", payload);
    bus.emit("io.output", { turnId: turn.runId, content: "stray" });
    bus.emit("agent.turn.end", {});
    turn.emit(...output("mine"));
    turn.emit("agent.turn.end");
    assert.equal(textOf(await run.done), "mine");
    assert.deepEqual(
      logs.map(({ message }) => /\S+(?= event has no turnId)/.exec(message)[0]),
      ["io.output", "agent.turn.end"],
    );
  });

  it("is answered as cancelled if it is a question, as is one from a turn that has ended", async () => {
    const { begin, bus } = await manualHost();
    const { turn } = await begin();
    turn.emit("agent.turn.end");
    for (const turnId of [undefined, turn.turnId]) {
      bus.emit("hitl.requested", { turnId, id: "q", kind: "approval", prompt: "May I?" });
      assert.deepEqual(await once(bus, "hitl.responded"), [{ turnId, id: "q", status: "cancelled", approved: false }]);
    }
  });
});
