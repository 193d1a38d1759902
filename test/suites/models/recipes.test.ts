import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { mock } from "node:test";
import { createAnthropic } from "@ai-sdk/anthropic";
import * as langchain from "@langchain/core/tools";
import { interrupt, MemorySaver, MessagesAnnotation, Send, START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import * as agents from "@openai/agents";
import { ToolLoopAgent } from "ai";
import OpenAI from "openai";
import { z } from "zod";
import { resolveApproval } from "../../../lib/client/index.js";
import { createTestChat } from "../../../lib/testing/index.js";
import { inline } from "../../providers/models.js";
import { say, use, useStrictServer } from "../../providers/strict-server.js";
import { blocks, root } from "../../support/docs.js";
import { listen, recordingLogger } from "../../support/server.js";

/** Loads the manual's own text, from a folder where its imports resolve. */
async function recipe(name) {
  const { source } = blocks.find(({ source }) => source.includes(`function ${name}`));
  const folder = join(import.meta.dirname, "dist");
  mkdirSync(folder, { recursive: true });
  const file = join(folder, `${name}.mts`);
  writeFileSync(file, source.replace("agui-middleware/providers", join(root, "lib/providers/index.js")));
  return (await import(file))[name];
}

const schema = z.object({ order: z.number() });
const approvals = { allow: (chat) => chat.approve(), deny: (chat) => chat.deny() };
const questions = {
  allow: (chat) => chat.answer({ choiceId: "Allow" }),
  deny: (chat) => chat.answer({ choiceId: "Deny" }),
};

async function toolLoopAgent(baseURL, execute, toolApproval?) {
  const tools = { refund: { inputSchema: schema, needsApproval: !toolApproval, execute } };
  const model = createAnthropic({ baseURL, apiKey: "test" })("claude-sonnet-5-6");
  const agent = new ToolLoopAgent({ model, instructions: "Be brief.", tools, toolApproval });
  return (await recipe("mountToolLoopAgent"))(agent, toolApproval);
}

async function openAIAgent(baseURL, execute) {
  const model = new agents.OpenAIResponsesModel(new OpenAI({ baseURL, apiKey: "test" }), "gpt");
  const tools = [
    agents.tool({ name: "refund", description: "Refunds", parameters: schema, needsApproval: true, execute }),
  ];
  const session = new agents.MemorySession();
  return (await recipe("mountOpenAIAgent"))(new agents.Agent({ name: "Shop", model, tools }), () => session);
}

async function graph(
  baseURL,
  execute,
  { checkpointer = new MemorySaver(), question = ({ order }) => `Refund ${order}?` } = {},
) {
  const refund = langchain.tool((args) => (interrupt(question(args)) === "Allow" ? execute(args) : "Denied."), {
    name: "refund",
    schema,
  });
  const model = new ChatOpenAI({
    useResponsesApi: true,
    model: "gpt",
    apiKey: "test",
    maxRetries: 0,
    configuration: { baseURL },
  }).bindTools([refund]);
  const compiled = new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("tools", new ToolNode([refund]))
    .addEdge(START, "model")
    .addConditionalEdges("model", (state) =>
      state.messages.at(-1).tool_calls.map((call) => new Send("tools", { ...state, lg_tool_call: call })),
    )
    .addEdge("tools", "model")
    .compile({ checkpointer });
  return (await recipe("mountGraph"))(compiled);
}

for (const [name, mount, { allow, deny }] of [
  ["a ToolLoopAgent", toolLoopAgent, approvals],
  [
    "a ToolLoopAgent with a toolApproval",
    (...given) => toolLoopAgent(...given, { refund: () => "user-approval" }),
    approvals,
  ],
  ["an OpenAI Agents SDK agent", openAIAgent, questions],
  ["a LangGraph graph", graph, questions],
]) {
  describe(`the recipe for ${name}`, () => {
    const api = useStrictServer();
    const refund = (order) => use("refund", JSON.stringify({ order }));
    afterEach(() => assert.deepEqual(api.refusals, []));

    async function start(...plans) {
      const refunded = [];
      const execute = ({ order }) => (refunded.push(order), `refunded ${order}`);
      const chat = createTestChat({ agent: await mount(api.url, execute) });
      api.plan([say("One moment."), refund(7)], ...plans);
      const { text, interrupts } = await chat.send("Refund my order");
      assert.deepEqual([text, interrupts.length, refunded], ["One moment.", 1, []]);
      return { chat, refunded };
    }

    it("passes the user's image and document on to the model", async () => {
      const attachments = [inline("image", "image/png"), inline("document", "application/pdf")];
      const chat = createTestChat({ agent: await mount(api.url, () => {}) });
      assert.equal((await chat.send([{ type: "text", text: "Look" }, ...attachments])).text, "Done.");
      const sent = JSON.stringify(api.requests[0]);
      for (const value of ["Look", ...attachments.map(({ source }) => source.value)])
        assert.ok(sent.includes(value), value);
    });

    it("keeps the text of a tool's error from the user", async () => {
      const execute = () => Promise.reject(new Error("sk-secret"));
      const chat = createTestChat({ agent: await mount(api.url, execute), logger: recordingLogger().logger });
      api.plan([refund(7)]);
      await chat.send("Refund my order");
      const { events, messages } = await allow(chat);
      assert.match(messages.find(({ role }) => role === "tool").content, /failed|error/);
      assert.doesNotMatch(JSON.stringify(events), /sk-secret/);
    });

    it("fails the turn when the model refuses the request", async () => {
      // The AI SDK prints the error too.
      const printed = mock.method(console, "error", () => {});
      const { origin } = await listen((_request, response) => response.writeHead(400).end("{}"));
      const agent = await mount(origin, () => {});
      const { outcome } = await createTestChat({ agent, logger: recordingLogger().logger }).send("Hello");
      printed.mock.restore();
      assert.equal(outcome, "error");
    });

    for (const restarts of [false, true]) {
      const when = restarts ? "after a restart" : "in the same process";

      it(`runs an approved call once ${when}, and remembers it`, async () => {
        const { chat, refunded } = await start();
        if (restarts) await chat.restart();
        assert.equal((await allow(chat)).text, "Done.");
        assert.equal((await chat.send("Thanks")).text, "Done.");
        assert.deepEqual([refunded, api.requests.length], [[7], 3]);
        assert.match(JSON.stringify(api.requests[2]), /Refund my order.*refunded 7.*Thanks/);
      });

      it(`shows each call with its result, and counts every model call's tokens, ${when}`, async () => {
        const { chat } = await start([refund(8)]);
        if (restarts) await chat.restart();
        await allow(chat);
        await deny(chat);
        const { messages, lastTurn } = await chat.thread();
        const calls = messages.flatMap(({ toolCalls = [] }) => toolCalls);
        const shown = calls.map(({ id, function: call }) => {
          const { content } = messages.find(({ toolCallId }) => toolCallId === id);
          return `${call.name}${call.arguments} ${content}`;
        });
        assert.equal(shown.length, 2);
        assert.equal(shown[0], 'refund{"order":7} refunded 7');
        assert.match(shown[1], /^refund\{"order":8\} .*(denied|not approved)/i);
        assert.deepEqual(
          lastTurn.usage.map(({ inputTokens, outputTokens }) => [inputTokens, outputTokens]),
          [[30, 15]],
        );
      });

      it(`asks about two calls of one response ${when}, and runs only the one that is allowed`, async () => {
        const { chat, refunded } = await start([refund(8), refund(9)]);
        const { interrupts } = await allow(chat);
        if (restarts) await chat.restart();
        if (interrupts.length === 1) await allow(chat).then(() => deny(chat));
        else await chat.resume({ answers: interrupts.map(({ id }, index) => resolveApproval(id, index === 0)) });
        const { messages, lastTurn } = await chat.thread();
        assert.deepEqual([refunded, lastTurn.status], [[7, 8], "success"]);
        assert.equal(messages.filter(({ role }) => role === "tool").length, 3);
      });

      it(`asks again for the same call ${when}, and does not run it when denied`, async () => {
        const { chat, refunded } = await start([refund(7)]);
        if (restarts) await chat.restart();
        assert.equal((await allow(chat)).interrupts.length, 1);
        if (restarts) await chat.restart();
        assert.deepEqual([(await deny(chat)).text, refunded], ["Done.", [7]]);
      });

      it(`goes on ${when} when the user says something else`, async () => {
        const { chat, refunded } = await start();
        if (restarts) await chat.restart();
        const { events } = await chat.send("Never mind");
        assert.deepEqual([events.at(-1).outcome?.type, refunded], ["success", []]);
        assert.match(JSON.stringify(api.requests.at(-1)), /Never mind/);
      });
    }
  });
}

describe("a graph that is left with one call done and one waiting", () => {
  const api = useStrictServer();

  it("tells its model what came of each, and shows neither again", async () => {
    const chat = createTestChat({ agent: await graph(api.url, ({ order }) => `refunded ${order}`) });
    api.plan([use("refund", '{"order":7}'), use("refund", '{"order":8}')]);
    await chat.send("Refund both");
    await questions.allow(chat);
    const { text, messages } = await chat.send("Never mind");
    const outputs = api.requests.at(-1).input.flatMap(({ output }) => output ?? []);
    assert.deepEqual([text, outputs], ["Done.", ["refunded 7", "The call was not completed."]]);
    assert.equal(messages.filter(({ role }) => role === "tool").length, 1);
  });
});

describe("a graph's interrupt", () => {
  const api = useStrictServer();

  it("fails the turn, naming the checkpointer, if that has lost it", async () => {
    const checkpointer = new MemorySaver();
    const { logger, logs } = recordingLogger();
    const chat = createTestChat({ agent: await graph(api.url, () => "refunded", { checkpointer }), logger });
    api.plan([use("refund", '{"order":7}')]);
    await chat.send("Refund");
    for (const id of Object.keys(checkpointer.storage)) await checkpointer.deleteThread(id);
    await chat.restart();
    assert.deepEqual([(await questions.allow(chat)).outcome, api.requests.length], ["error", 1]);
    assert.match(logs.find(({ err }) => err).err.message, /checkpointer/);
  });

  it("is shown as JSON if it is an object", async () => {
    const chat = createTestChat({ agent: await graph(api.url, () => "refunded", { question: (args) => args }) });
    api.plan([use("refund", '{"order":7}')]);
    assert.equal((await chat.send("Refund")).interrupts[0].message, '{"order":7}');
  });
});

describe("a ToolLoopAgent whose toolApproval the recipe was not given", () => {
  const api = useStrictServer();

  it("fails, and does not run the call unasked", async () => {
    const ran = [];
    const model = createAnthropic({ baseURL: api.url, apiKey: "test" })("claude-sonnet-5-6");
    const tools = { refund: { inputSchema: schema, execute: () => ran.push("refund") } };
    const agent = new ToolLoopAgent({ model, tools, toolApproval: { refund: "user-approval" } });
    const { logger, logs } = recordingLogger();
    api.plan([use("refund", '{"order":7}')]);
    await createTestChat({ agent: await (await recipe("mountToolLoopAgent"))(agent), logger }).send("Refund");
    assert.deepEqual(ran, []);
    assert.match(logs.find(({ err }) => err).err.message, /toolApproval/);
  });
});
