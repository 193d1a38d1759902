import assert from "node:assert/strict";
import { askUserTool } from "../../lib/index.js";
import { input, post, serve } from "../support/server.js";
import { cancelled, CHOICES, CLIENTS, outline, resolved, resume, strictClient } from "../support/waiting.js";

const asking = (args) =>
  serve({ agent: { run: (turn) => turn.callTool({ id: "c1", name: "ask_user", args }), tools: [askUserTool] } });

describe("askUserTool", () => {
  for (const [mode, args, payload] of [
    ["free_text", {}, { freeText: "Oslo" }],
    ["free_text", { choices: [], allowFreeText: false }, { freeText: "Oslo" }],
    ["choices", { choices: CHOICES }, { choiceId: "staging" }],
    ["both", { choices: CHOICES, allowFreeText: true }, { freeText: "neither" }],
  ]) {
    it(`asks in ${mode} mode when given ${Object.keys(args).join(" and ") || "only a prompt"}`, async () => {
      const { url } = await asking({ prompt: "Where?", ...args });
      const [interrupt] = (await post(url, input())).interrupts;
      assert.deepEqual([interrupt.message, interrupt.toolCallId, interrupt.metadata.mode], ["Where?", "c1", mode]);
      assert.deepEqual((await resume(url, [resolved(interrupt, payload)])).last.result, {
        output: { status: "resolved", ...payload },
      });
    });
  }

  it("tells the model when the user does not answer", async () => {
    const { url } = await asking({ prompt: "Where?" });
    const { interrupts } = await post(url, input());
    assert.deepEqual((await resume(url, interrupts.map(cancelled))).last.result, { error: "The user did not answer." });
  });

  it("tells the model what is wrong with its arguments, and asks nothing", async () => {
    const { last } = await post((await asking({ prompt: "Where?", choices: ["here", "there"] })).url, input());
    assert.match(last.result.error, /Invalid arguments.*choices/);
  });

  for (const [name, Agent] of Object.entries(CLIENTS)) {
    it(`leaves the answer in the history of ${name}`, async () => {
      const client = strictClient((await asking({ prompt: "Where?", choices: CHOICES })).url, Agent);
      await client.say("hi");
      await client.send({ resume: [resolved(client.pendingInterrupts[0], { choiceId: "staging" })] });
      assert.deepEqual(outline(client.messages), [
        "user: hi",
        "assistant: [c1]",
        'tool: c1 {"status":"resolved","choiceId":"staging"}',
      ]);
    });
  }
});
