import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { callEvents, converse, latch, ofType, tool, transcript } from "../support/core.js";
import { input, openRun, serve, textOf } from "../support/server.js";

async function* model(...items) {
  for (const item of items) {
    if (item instanceof Error) throw item;
    yield item;
  }
}

const start = (toolCallId, toolCallName) => ({ type: "TOOL_CALL_START", toolCallId, toolCallName });
const args = (toolCallId, delta) => ({ type: "TOOL_CALL_ARGS", toolCallId, delta });

describe("turn.pipe", () => {
  for (const [kind, source] of [
    ["an array", () => ["a", "b"]],
    ["a string", () => "ab"],
    ["an async generator, with empty items", () => model("a", "", null, undefined, "b")],
    ["a promise of a source", async () => model("a", "b")],
    ["a Node stream", () => Readable.from(["a", "b"])],
    ["a web stream", () => ReadableStream.from(["a", "b"])],
    [
      "text chunks",
      () => [
        { type: "TEXT_MESSAGE_CHUNK", messageId: "m", delta: "a" },
        { type: "TEXT_MESSAGE_CHUNK", delta: "b" },
      ],
    ],
  ]) {
    it(`reads ${kind}`, async () => {
      const { events, last } = await converse((turn) => turn.pipe(source()));
      assert.deepEqual([textOf(events), last.result], ["ab", { text: "ab", toolCalls: [] }]);
    });
  }

  it("ends its message with its source", async () => {
    const { said } = await converse(async (turn) => (await turn.pipe(["a"]), turn.pipe(["b"])));
    assert.deepEqual(
      said.map(({ content }) => content),
      ["a", "b"],
    );
  });

  it("counts usage, and leaves reasoning and a subagent's words out of its text", async () => {
    const { last } = await converse((turn) =>
      turn.pipe([
        { type: "REASONING_MESSAGE_CHUNK", messageId: "r", delta: "hm" },
        { type: "SUBAGENT_STARTED", subagentRunId: "s", name: "helper" },
        { type: "TEXT_MESSAGE_CHUNK", messageId: "m", delta: "theirs", subagentRunId: "s" },
        "mine",
        { usage: { outputTokens: 2 } },
      ]),
    );
    assert.deepEqual([last.result.text, last.usage], ["mine", [{ outputTokens: 2 }]]);
  });

  it("leaves out of its text what it could not send", async () => {
    const { events, last } = await converse((turn) =>
      turn.pipe(["a", { type: "TEXT_MESSAGE_CONTENT", messageId: "none", delta: "b" }]),
    );
    assert.equal(last.result.text, textOf(events));
  });

  it("keeps interleaved calls apart, and callTool does not announce them again", async () => {
    const tools = [tool("add", ({ a, b }) => a + b), tool("sub", ({ a, b }) => a - b)];
    const fragments = [
      start("x", "add"),
      args("x", '{"a":1'),
      start("y", "sub"),
      args("y", '{"a":9,'),
      args("x", ',"b":2}'),
      args("y", '"b":4}'),
    ];
    async function run(turn) {
      const { toolCalls } = await turn.pipe(model("Working", ...fragments));
      return [toolCalls, await Promise.all(toolCalls.map((call) => turn.callTool(call)))];
    }
    const { events, last, said } = await converse({ agent: { run, tools } });
    assert.deepEqual(last.result, [
      [
        { id: "x", name: "add", args: { a: 1, b: 2 } },
        { id: "y", name: "sub", args: { a: 9, b: 4 } },
      ],
      [{ output: 3 }, { output: 5 }],
    ]);
    for (const type of ["TOOL_CALL_START", "TOOL_CALL_END", "TOOL_CALL_RESULT"])
      assert.deepEqual(
        ofType(events, type).map(({ toolCallId }) => toolCallId),
        ["x", "y"],
      );
    assert.deepEqual(
      said.map(({ content }) => content),
      ["Working", "3", "5"],
    );
  });

  it("reads a call from chunks, no arguments as {}, and broken ones as their text", async () => {
    const chunk = (fields) => ({ type: "TOOL_CALL_CHUNK", ...fields });
    const { last } = await converse((turn) =>
      turn.pipe([
        chunk({ toolCallId: "x", toolCallName: "f", delta: "[1" }),
        chunk({ delta: "]" }),
        start("y", "f"),
        start("z", "f"),
        args("z", "{"),
      ]),
    );
    assert.deepEqual(
      last.result.toolCalls.map(({ args }) => args),
      [[1], {}, "{"],
    );
  });

  it("runs a loop whose model says call_0 every time", async () => {
    async function run(turn) {
      for (const n of [1, 2, 3]) await turn.callTool((await turn.pipe(callEvents("call_0", "f", { n }))).toolCalls[0]);
    }
    const { said, client, url } = await converse({ agent: { run, tools: [tool("f", ({ n }) => n)] } });
    const results = said.filter(({ role }) => role === "tool");
    assert.deepEqual(
      results.map(({ content }) => content),
      ["1", "2", "3"],
    );
    assert.equal(new Set(results.map(({ toolCallId }) => toolCallId)).size, 3);
    assert.deepEqual(await transcript(url), client.messages);
  });

  it("does not hand back a call that the source answered itself", async () => {
    const result = { type: "TOOL_CALL_RESULT", messageId: "m", toolCallId: "x", content: "found" };
    const { last } = await converse((turn) =>
      turn.pipe([...callEvents("x", "search"), result, ...callEvents("y", "f")]),
    );
    assert.deepEqual(
      last.result.toolCalls.map(({ id }) => id),
      ["y"],
    );
  });

  it("rejects with its source's error, keeps the text so far, and lets the loop try again", async () => {
    const { said } = await converse(async (turn) => {
      await assert.rejects(turn.pipe(model("half", new Error("model down"))), /model down/);
      await turn.pipe(["whole"]);
    });
    assert.deepEqual(
      said.map(({ content }) => content),
      ["half", "whole"],
    );
  });

  for (const [what, item] of [
    ["a model's own chunk", { choices: [] }],
    ["bytes", Buffer.from("a")],
    ["a number", 1],
  ]) {
    it(`rejects ${what}, saying what it reads, and closes the source`, async () => {
      const source = model(item, "never");
      const { last } = await converse((turn) => turn.pipe(source).catch(({ message }) => message));
      assert.match(last.result, /^pipe: .*neither text, an AG-UI event/);
      assert.equal((await source.next()).done, true);
    });
  }

  it("rejects with the signal's reason, and closes a source that is waiting, when the turn is cancelled", async () => {
    const [released, outcome] = [latch(), latch()];
    const waiting = { [Symbol.asyncIterator]: () => ({ next: latch, return: released.resolve }) };
    const { url, logs } = await serve({
      agent: (turn) => turn.pipe(waiting).catch((error) => outcome.resolve(error === turn.signal.reason)),
    });
    (await openRun(url, input())).abort();
    await released;
    assert.deepEqual([await outcome, logs], [true, []]);
  });

  it("stops reading when the loop returns without waiting for it", async () => {
    const [resumed, closed] = [latch(), latch()];
    async function* source() {
      try {
        yield await resumed;
        assert.fail("read after the end");
      } catch (error) {
        closed.resolve(error);
      } finally {
        closed.resolve("closed");
      }
    }
    await converse(async (turn) => (void turn.pipe(source()), turn.drain()));
    resumed.resolve("late");
    assert.equal(await closed, "closed");
  });
});
