import assert from "node:assert/strict";
import { resolveApproval, resolveText } from "../../lib/client/index.js";
import { createRemoteAgentTool } from "../../lib/index.js";
import { checkDurable, createTestChat } from "../../lib/testing/index.js";
import { called, said, started, startPeer, subagentRun } from "../client/peer.js";
import { latch } from "../support/replicas.js";
import { recordingLogger, serve } from "../support/server.js";
import { serverTool } from "../support/waiting.js";

/** A remote that asks two questions at once, and then for an approval. It has no way to take up a turn again. */
async function servePayroll() {
  const done = [];
  const pay = { ...serverTool("pay"), needsApproval: true, execute: () => (done.push("pay"), "paid") };
  async function run(turn) {
    done.push("start");
    turn.text("Looking.");
    const answers = await Promise.all(["Who?", "How much?"].map((prompt) => turn.ask({ prompt })));
    const { output } = await turn.callTool({ name: "pay" });
    turn.text(`${answers.map(({ freeText }) => freeText).join(" ")} ${output}.`);
  }
  const { url } = await serve({ agent: { run, tools: [pay] } });
  return { done, tool: createRemoteAgentTool({ name: "payroll", endpoint: url, interrupts: "forward" }) };
}

const agents = {
  durable(tool) {
    async function run(turn) {
      const { output, error } = await turn.callTool({ name: tool.name, args: { task: "Pay" } });
      turn.text(`[${output ?? error}]`);
    }
    return { run, durable: true, tools: [tool] };
  },
  resume(tool) {
    async function run(turn) {
      if (turn.messages.length === 1) await turn.callTool({ name: tool.name, args: { task: "Pay" } });
      turn.text(`[${turn.messages.at(-1).content}]`);
    }
    return { run, resume: run, tools: [tool] };
  },
};

const answerBoth = (chat, { interrupts }) =>
  chat.resume({ answers: interrupts.map(({ id, message }) => resolveText(id, message === "Who?" ? "Ada" : "9")) });

const theirs = ({ messages }) =>
  messages.flatMap(({ subagentRunId, content, toolCalls }) =>
    subagentRunId ? (toolCalls?.[0].function.name ?? content) : [],
  );

for (const [kind, agentFor] of Object.entries(agents)) {
  describe(`a remote agent's call through a restart, under ${kind}`, () => {
    it("goes on from each forwarded question, as one subagent, and repeats none of the remote's work", async () => {
      const { done, tool } = await servePayroll();
      const { logger, logs } = recordingLogger();
      const chat = createTestChat({ agent: agentFor(tool), logger });
      const asked = await chat.send("go");
      await chat.restart();
      await answerBoth(chat, asked);
      await chat.restart();
      const finished = await chat.approve();

      assert.deepEqual([finished.messages.at(-1).content, done], ["[Looking.\n\nAda 9 paid.]", ["start", "pay"]]);
      assert.deepEqual(theirs(finished), ["Looking.", "pay", "paid", "Ada 9 paid."]);
      const ends = finished.events.filter(({ type }) => type === "SUBAGENT_FINISHED");
      assert.deepEqual(
        ends.map(({ subagentRunId }) => subagentRunId),
        [asked.interrupts[0].subagentRunId],
      );
      assert.deepEqual(theirs(await chat.reload()), theirs(finished));
      assert.deepEqual(
        logs.filter(({ level }) => level !== "debug"),
        [],
      );
    });

    it("does not send a task again whose run was cut off, and leaves none of its calls open", async () => {
      const { endpoint, requests } = await startPeer(({ input, send }) =>
        send(started(input), ...called("c", "search"), ...said("m", "Searching")),
      );
      const chat = createTestChat({ agent: agentFor(createRemoteAgentTool({ name: "slow", endpoint })) });
      const searching = latch();
      const sent = chat.send("go", { onEvent: ({ delta }) => delta === "Searching" && searching.open() });
      await searching;
      await chat.restart();
      await sent;
      await chat.advance(0);
      const { messages } = await chat.reload();
      assert.match(messages.at(-1).content, /Outcome unknown/);
      assert.equal(requests.length, 1);
      const calls = messages.flatMap(({ toolCalls = [] }) => toolCalls.map(({ id }) => id));
      assert.deepEqual(messages.flatMap(({ toolCallId }) => toolCallId ?? []).sort(), calls.sort());
    });
  });
}

describe("a remote agent's call", () => {
  it("passes checkDurable", async () => {
    const { done, tool } = await servePayroll();
    await checkDurable({ agent: agents.durable(tool) }, async (chat) => {
      done.length = 0;
      const { interrupts } = await answerBoth(chat, await chat.send("go"));
      await chat.resume({ answers: [resolveApproval(interrupts[0].id, true)] });
      assert.deepEqual(done, ["start", "pay"]);
    });
  });

  it("does not have resume run another tool again that was using it", async () => {
    const { tool } = await servePayroll();
    let runs = 0;
    const wrapper = { ...tool, name: "wrapper", execute: (args, context) => (runs++, tool.execute(args, context)) };
    const chat = createTestChat({ agent: agents.resume(wrapper) });
    const asked = await chat.send("go");
    await chat.restart();
    assert.match((await answerBoth(chat, asked)).text, /Outcome unknown/);
    assert.equal(runs, 1);
  });

  it("is not reported as done, nor cached, when the remote steps aside for someone else", async () => {
    let runs = 0;
    const pay = { ...serverTool("pay"), approvers: {} };
    const run = (turn) => (runs++, turn.text("Paying now."), turn.callTool({ name: "pay" }));
    const { url } = await serve({ agent: { run, tools: [pay] } });
    const tool = createRemoteAgentTool({ name: "payroll", endpoint: url, cache: true });
    await tool.execute({ task: "Pay" });
    const { output, error } = await tool.execute({ task: "Pay" });
    assert.match(error, /has not finished: it is waiting for someone else/);
    assert.deepEqual([output, runs], [undefined, 2]);
  });

  it("leaves each subagent's name on its messages, where a reload finds it", async () => {
    const { endpoint } = await startPeer(({ run }) =>
      run([...subagentRun({ type: "SUBAGENT_FINISHED" }), ...said("o", "answer")]),
    );
    const chat = createTestChat({ agent: agents.durable(createRemoteAgentTool({ name: "child", endpoint })) });
    await chat.send("go");
    const { messages } = await chat.reload();
    assert.deepEqual(
      messages.flatMap(({ subagentRunId, name, content }) => (subagentRunId ? `${name}: ${content}` : [])),
      ["grandchild: deep", "child: answer"],
    );
  });
});

describe("a host's wrapper around a remote agent's tool", () => {
  it("is not entered again by a durable replay", async () => {
    const { tool } = await servePayroll();
    let charges = 0;
    const wrapper = { ...tool, execute: (args, context) => (charges++, tool.execute(args, context)) };
    const chat = createTestChat({ agent: agents.durable(wrapper) });
    const asked = await chat.send("go");
    await chat.restart();
    await answerBoth(chat, asked);
    assert.equal(charges, 1);
    assert.match((await chat.thread()).messages.at(-1).content, /Outcome unknown/);
  });
});
