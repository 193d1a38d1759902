import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createTestChat } from "../../lib/testing/index.js";

const DAY_MS = 86_400_000;
const grace = { id: "grace", scopes: ["refunds.approve"] };
const lastWords = async (chat) => (await chat.reload()).messages.at(-1).content;

for (const durable of [false, true]) {
  const chatWith = (run, tools = []) => createTestChat({ agent: { run, tools, durable }, principal: { id: "ada" } });

  function shop() {
    const refunds = [];
    const refund = {
      name: "refund",
      description: "Refund an order",
      parameters: { type: "object" },
      approvers: { scopes: ["refunds.approve"] },
      execute: async ({ amount }) => (await sleep(10), refunds.push(amount), `Refunded ${amount}`),
    };
    async function run(turn) {
      if (turn.input === "chat") return void (await turn.ask({ prompt: "How are you?" }));
      const { output, error } = await turn.callTool({ name: "refund", args: { amount: Number(turn.input) } });
      turn.text(error ?? output);
    }
    return { refunds, chat: chatWith(run, [refund]) };
  }

  describe(`a test chat's second person, with durable: ${durable}`, () => {
    it("sees a request and approves it with an edit, which a reload and the audit trail show", async () => {
      const { chat, refunds } = shop();
      await chat.send("900");
      const [request] = await chat.as(grace).inbox();
      assert.deepEqual([request.tool, request.arguments, refunds], ["refund", { amount: 900 }, []]);
      await chat.as(grace).approve({ editedArgs: { amount: 800 } });
      assert.deepEqual([refunds, await chat.as(grace).inbox()], [[800], []]);
      assert.equal(await lastWords(chat), "Refunded 800");
      const [{ outcome, decidedBy }] = (await chat.thread()).decisions;
      assert.deepEqual([outcome, decidedBy.id], ["approved", "grace"]);
    });

    it("picks one of several requests by its id", async () => {
      const { chat, refunds } = shop();
      await chat.send("900");
      await chat.send("700");
      await assert.rejects(chat.as(grace).deny(), /holds: approval, approval\. Pass the id/);
      const { id } = (await chat.as(grace).inbox()).find((request) => request.arguments.amount === 700);
      await chat.as(grace).deny({ id, reason: "Too much" });
      assert.match(await lastWords(chat), /denied.*Too much/);
      await chat.as(grace).approve();
      assert.deepEqual(refunds, [900]);
    });

    it("waits for the approved call, but not for a thread that another turn has", async () => {
      const { chat, refunds } = shop();
      await chat.send("900");
      await chat.send("chat");
      await chat.as(grace).approve();
      assert.deepEqual(refunds, [900]);
    });

    it("cannot be the requester, or someone with no right to answer", async () => {
      const { chat } = shop();
      await chat.send("900");
      const [{ id }] = await chat.as(grace).inbox();
      await assert.rejects(chat.as({ ...grace, id: "ada" }).approve(), /inbox of ada holds: nothing/);
      await assert.rejects(chat.as({ id: "bob" }).approve({ id }), /no such request/);
      assert.throws(() => chat.as({}), /principal.id/);
    });

    it("is told why there is nothing to answer, as the user is", async () => {
      const ask = async (turn) => void (await turn.ask({ prompt: "May I?", to: { scopes: grace.scopes } }));
      const fail = () => Promise.reject(new Error("No."));
      const logger = { warn() {}, error() {} };
      for (const [run, principal, why] of [
        [fail, { id: "ada" }, /nothing\. The last run failed with agent_error/],
        [ask, { id: "ada" }, /nothing\. A request is open for someone else.*scopes/],
        [ask, undefined, /nothing\. .*until createTestChat is given a principal/],
      ]) {
        const chat = createTestChat({ agent: { run, durable }, principal, logger });
        await assert.rejects(chat.approve(), /nothing\. The chat has sent nothing/);
        await chat.send("Go");
        await assert.rejects(chat.approve(), why);
        await assert.rejects(chat.as({ id: "bob" }).approve(), why);
      }
    });

    it("does not keep the user from hearing what follows their own answer", async () => {
      const chat = chatWith(async (turn) => {
        const approved = turn.callTool({ name: "refund" }, { approvers: {}, execute() {} });
        turn.text((await turn.ask({ prompt: "Why?" })).freeText);
        turn.text((await turn.callTool({ name: "locate" })).output);
        await approved;
      });
      const page = { frontendTools: [{ name: "locate", description: "Where", parameters: { type: "object" } }] };
      await chat.send("refund", page);
      assert.equal((await chat.answer({ freeText: "Broken" }, page)).text, "Broken");
      assert.equal((await chat.toolResult({ output: "Oslo" }, page)).text, "Oslo");
    });

    it("answers a question", async () => {
      const chat = chatWith(async (turn) => {
        turn.text((await turn.ask({ prompt: "Which room?", to: { ids: ["grace"] } })).freeText);
      });
      await chat.send("book");
      await assert.rejects(chat.as(grace).approve(), /Expected one open approval, .* holds: question/);
      await chat.as(grace).answer({ freeText: "Blue" });
      assert.equal(await lastWords(chat), "Blue");
    });
  });

  describe(`a test chat's clock, with durable: ${durable}`, () => {
    it("ends each sleep that falls in the time, and no other", async () => {
      let reminders = 0;
      const chat = chatWith(async (turn) => {
        for (;;) {
          await turn.sleep(DAY_MS);
          await turn.step("remind", async () => (await sleep(5), reminders++));
        }
      });
      await chat.send("remind me");
      await chat.advance(DAY_MS / 2);
      assert.equal(reminders, 0);
      await chat.advance(3 * DAY_MS);
      assert.equal(reminders, 3);
    });

    it("ends a short sleep, for which the run stays open", async () => {
      let sleeping;
      const asleep = new Promise((resolve) => (sleeping = resolve));
      const chat = chatWith(async (turn) => (sleeping(), await turn.sleep(30_000), turn.text("Awake")));
      const sent = chat.send("nap");
      await asleep;
      await chat.advance(30_000);
      assert.equal((await sent).text, "Awake");
    });

    it("lets a question and a request expire", async () => {
      const asker = chatWith(async (turn) => turn.text((await turn.ask({ prompt: "?", timeoutMs: 600_000 })).status));
      await asker.send("ask");
      await asker.advance(600_000);
      assert.equal(await lastWords(asker), "expired");

      const { chat, refunds } = shop();
      await chat.send("900");
      await chat.advance(14 * DAY_MS);
      assert.deepEqual([(await chat.thread()).decisions[0].outcome, refunds], ["expired", []]);
      await assert.rejects(chat.advance(-1), /ms must be/);
    });
  });
}
