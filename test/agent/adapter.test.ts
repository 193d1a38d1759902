import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as nextTick } from "node:timers/promises";
import express from "express";
import { AguiError, createBus } from "../../lib/index.js";
import { CALL, converse, echo, innerTypes, latch, ofType, record, TEXT, tool } from "../support/core.js";
import { input, post, serve, user } from "../support/server.js";

const FORMS = {
  "a function": (act) => (turn) => (turn.text("hello"), act()),
  "an async function": (act) => async (turn) => (await nextTick(), turn.text("hello"), act()),
  "an async generator": (act) =>
    async function* () {
      yield* ["hel", "lo"];
      return act();
    },
  "an object": (act) => ({ run: FORMS["an async function"](act) }),
  "an object with a generator": (act) => ({ run: FORMS["an async generator"](act) }),
};

const throwing = (error) => () => {
  throw error;
};

for (const [form, agentThat] of Object.entries(FORMS)) {
  describe(`an agent that is ${form}`, () => {
    it("streams its text, and what it returns is the result", async () => {
      const { said, last } = await converse({ agent: agentThat(() => ({ total: 3 })) });
      assert.deepEqual(
        [said.map(({ content }) => content), last.type, last.result],
        [["hello"], "RUN_FINISHED", { total: 3 }],
      );
    });

    it("fails with a neutral message, and the cause goes to the log with the run's ids", async () => {
      const cause = new Error("password=hunter2");
      const { events, last, logs } = await converse({ agent: agentThat(throwing(cause)) }, { runId: "r" });
      assert.deepEqual(last, { type: "RUN_ERROR", code: "agent_error", message: "The agent failed." });
      assert.deepEqual(innerTypes(events), TEXT);
      assert.deepEqual(
        logs.map(({ err, threadId, runId }) => [err, threadId, runId]),
        [[cause, "t", "r"]],
      );
    });

    it("shows the code and text of an AguiError", async () => {
      const { last } = await converse({ agent: agentThat(throwing(new AguiError("quota", "No allowance left."))) });
      assert.deepEqual(last, { type: "RUN_ERROR", code: "quota", message: "No allowance left." });
    });
  });
}

describe("how an agent ends", () => {
  for (const thrown of [undefined, null, "", 0, { name: "AguiError", code: "c", message: "secret" }]) {
    it(`is a failure when it throws ${JSON.stringify(thrown)}`, async () => {
      assert.equal((await converse(throwing(thrown))).last.code, "agent_error");
    });
  }

  for (const result of [0, false, "", []]) {
    it(`keeps the result ${JSON.stringify(result)}`, async () =>
      assert.deepEqual((await converse(() => result)).last.result, result));
  }

  it("leaves out a result of null", async () => assert.equal("result" in (await converse(() => null)).last, false));

  it("is a failure when its result is not JSON", async () => {
    const { last, logs } = await converse(() => ({ total: 1n }));
    assert.equal(last.code, "agent_error");
    assert.match(logs[0].err.message, /BigInt/);
  });

  it("aborts its signal when it fails, so that work it started stops, and not when it succeeds", async () => {
    const signals = [];
    const { url } = await serve({ agent: (turn) => (signals.push(turn.signal), assert.equal(turn.input, "hi")) });
    await post(url, input("fail"));
    await post(url, input("hi"));
    assert.deepEqual(
      signals.map(({ aborted }) => aborted),
      [true, false],
    );
  });
});

describe("what a turn knows", () => {
  it("is its ids and the request's facts", async () => {
    const { url } = await serve({
      auth: { validators: [{ type: "static", tokens: [{ token: "secret", principal: "ada" }] }] },
      agent: ({ id, sessionId, threadId, runId, input, principal, context, forwardedProps, tags, depth, answers }) => ({
        id,
        sessionId,
        threadId,
        runId,
        input,
        who: principal.id,
        context,
        forwardedProps,
        tags,
        depth,
        answers,
      }),
    });
    const context = [
      { description: "locale", value: "fr" },
      { description: "_principal_id", value: "root" },
    ];
    const ask = async (threadId) =>
      (
        await post(url, input({ threadId, runId: "r", context, forwardedProps: { a: 1 } }), {
          authorization: "Bearer secret",
          "x-agui-plan": "pro",
        })
      ).last.result;
    const [{ id, sessionId, ...facts }, again, other] = [await ask("t"), await ask("t"), await ask("other")];
    const tags = { _principal_id: "ada", "_header.plan": "pro", locale: "fr" };
    assert.deepEqual(facts, {
      threadId: "t",
      runId: "r",
      input: "hi",
      who: "ada",
      context,
      forwardedProps: { a: 1 },
      tags,
      depth: 0,
      answers: [],
    });
    assert.equal(new Set([id, again.id, other.id, "r"]).size, 4);
    assert.equal(sessionId, again.sessionId);
    assert.equal(new Set([sessionId, other.sessionId, "t"]).size, 3);
  });

  it("lists the agent's tools as plain definitions", async () => {
    const { last } = await converse({
      agent: { run: (turn) => turn.tools, tools: [tool("add", () => 0, { needsApproval: false })] },
    });
    assert.deepEqual(last.result, [{ name: "add", description: "The add tool", parameters: { type: "object" } }]);
  });

  it("includes the async context of its own request, in the loop, its tools and the bus's run events", async () => {
    const span = new AsyncLocalStorage();
    const bus = createBus();
    const seen = { a: [], b: [] };
    const note = (threadId) => seen[threadId].push(span.getStore());
    for (const name of ["agui.run.start", "agui.run.end"]) bus.on(name, ({ threadId }) => note(threadId));
    const both = latch();
    async function run(turn) {
      note(turn.threadId);
      if (seen.a.length > 0 && seen.b.length > 0) both.resolve();
      await both;
      await turn.drain();
      await turn.callTool({ name: "look" });
    }
    const app = express().use((req, _res, next) => span.run(req.headers["x-span"], next));
    const { url } = await serve(
      { bus, agent: { run, tools: [tool("look", (_, { turn }) => note(turn.threadId))] } },
      { app },
    );
    // A body of many packets is where a context is most easily lost.
    const messages = [user("x".repeat(500_000))];
    await Promise.all([..."ab"].map((threadId) => post(url, input({ threadId, messages }), { "x-span": threadId })));
    assert.deepEqual(seen, { a: [..."aaaa"], b: [..."bbbb"] });
  });
});

describe("a server tool", () => {
  const parameters = {
    type: "object",
    properties: { a: { type: "number" }, b: { type: "number" } },
    required: ["a", "b"],
  };
  const add = tool("add", ({ a, b }) => ({ sum: a + b }), { parameters });
  const calling = (call, tools = [add], own = undefined) =>
    converse({ agent: { tools, run: (turn) => turn.callTool(call, own) } });

  for (const args of [{ a: 1, b: 2 }, '{"a":1,"b":2}']) {
    it(`is announced, run and reported, given its arguments as ${typeof args}`, async () => {
      const { events, last, said } = await calling({ id: "c", name: "add", args });
      assert.deepEqual(innerTypes(events), [...CALL, "TOOL_CALL_RESULT"]);
      assert.deepEqual([last.result, last.outcome], [{ output: { sum: 3 } }, { type: "success" }]);
      assert.deepEqual(said[0].toolCalls[0].function, { name: "add", arguments: '{"a":1,"b":2}' });
      assert.deepEqual([said[1].toolCallId, said[1].content], ["c", '{"sum":3}']);
    });
  }

  for (const [what, call, tools, expected] of [
    ["is unknown", { name: "constructor" }, [add], /^Unknown tool: constructor/],
    ["gets arguments that fail its schema", { name: "add", args: { a: "1", b: 2 } }, [add], /args\.a must be number/],
    ["gets arguments that are not JSON", { name: "add", args: '{"a":' }, [add], /^Invalid arguments/],
    ["throws", { name: "f" }, [tool("f", throwing(new Error("secret")))], /^The tool failed\.$/],
    ["throws an AguiError", { name: "f" }, [tool("f", throwing(new AguiError("c", "No stock.")))], /^No stock\.$/],
  ]) {
    it(`that ${what} gives the loop and the client the same error`, async () => {
      const { last, said } = await calling(call, tools);
      assert.match(last.result.error, expected);
      assert.deepEqual([said[1].content, said[1].metadata], [last.result.error, { isError: true }]);
    });
  }

  const parts = [{ type: "image", source: { type: "data", value: "AA==", mimeType: "image/png" } }];
  for (const [output, content] of [
    ["text", "text"],
    [undefined, ""],
    [0, "0"],
    [[], "[]"],
    [parts, parts],
  ]) {
    it(`that returns ${JSON.stringify(output)} has that as its message`, async () => {
      assert.deepEqual((await calling({ name: "f" }, [tool("f", () => output)])).said[1].content, content);
    });
  }

  it("can be the loop's own implementation, which is given the call's id and the turn", async () => {
    const execute = (args, { toolCallId, turn, signal }) => [args, toolCallId, turn.threadId, signal === turn.signal];
    assert.deepEqual((await calling({ id: "c", name: "add" }, [add], { execute })).last.result.output, [
      {},
      "c",
      "t",
      true,
    ]);
  });

  it("gets a fresh id when the thread has the model's already, in this turn or an earlier one", async () => {
    const run = (turn) =>
      Promise.all([1, 2].map((a) => turn.callTool({ id: "call_0", name: "add", args: { a, b: 0 } })));
    const { client } = await converse({ agent: { run, tools: [add] } });
    await client.say("again");
    const calls = client.messages.flatMap(({ toolCalls = [] }) => toolCalls);
    assert.equal(new Set(calls.map(({ id }) => id)).size, 4);
    for (const { id, function: call } of calls)
      assert.equal(
        client.messages.find(({ toolCallId }) => toolCallId === id).content,
        `{"sum":${JSON.parse(call.arguments).a}}`,
      );
  });

  it("runs beside another, and each result goes to its own call", async () => {
    const fastDone = latch();
    const tools = [
      tool("slow", () => fastDone.then(nextTick).then(() => "S")),
      tool("fast", () => (fastDone.resolve(), "F")),
    ];
    const run = (turn) => Promise.all(["slow", "fast"].map((name) => turn.callTool({ id: name, name })));
    const { events, last } = await converse({ agent: { run, tools } });
    assert.deepEqual(last.result, [{ output: "S" }, { output: "F" }]);
    assert.deepEqual(
      ofType(events, "TOOL_CALL_RESULT").map(({ toolCallId, content }) => toolCallId + content),
      ["fastF", "slowS"],
    );
  });
});

describe("the adapter on a bus", () => {
  it("shows a listener the loop's reasoning, events, usage and questions too", async () => {
    const bus = createBus();
    const names = ["thinking.step", "agui.event", "llm.usage", "llm.stream.end", "hitl.requested", "hitl.responded"];
    const heard = record(bus, ...names);
    async function agent(turn) {
      turn.reasoning("Hm");
      turn.custom("progress", 1);
      turn.usage({ inputTokens: 1 });
      turn.endMessage();
      await turn.ask({ prompt: "Name?" });
    }
    const { client, last } = await converse({ bus, agent });
    await client.send({ resume: [{ interruptId: last.outcome.interrupts[0].id, status: "cancelled" }] });
    assert.deepEqual(
      heard.map(({ event }) => event),
      names,
    );
  });

  it("shows a listener everything, and marks its calls as handled", async () => {
    const bus = createBus();
    const names = [
      "agui.run.start",
      "io.input",
      "agent.turn.start",
      "llm.stream.chunk",
      "tool.invoke",
      "tool.result",
      "agent.turn.end",
      "agui.run.end",
    ];
    const heard = record(bus, ...names);
    const run = async (turn) => (echo(turn), await turn.callTool({ name: "f" }), turn.id);
    const { last } = await converse({ bus, agent: { run, tools: [tool("f", () => 1)] } });
    assert.deepEqual(
      heard.map(({ event, turnId }) => [event, turnId]),
      names.map((name) => [name, last.result]),
    );
    assert.equal(heard[4].handled, true);
  });
});
