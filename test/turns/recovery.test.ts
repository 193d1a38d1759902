import assert from "node:assert/strict";
import { once } from "node:events";
import { askUserTool, createBus } from "../../lib/index.js";
import { answering, approving, as, auth, cluster, eventually, latch, routesOf } from "../support/replicas.js";
import { input, officialClient, serve, user } from "../support/server.js";
import { REFUND, shops, till } from "../support/shop.js";

const never = () => new Promise(() => {});
const failOnce = () => {
  let failures = 1;
  return () => assert.ok(failures-- <= 0, "the model answered 500");
};

/** The ways that a holder goes. */
const exits = { "has closed": ({ router }) => router.close({ graceMs: 0 }), "has crashed": ({ crash }) => crash() };

for (const [host, shop] of Object.entries(shops)) {
  async function pair(fields = {}, options = {}) {
    const { orders, refund } = till();
    const replica = cluster();
    const a = await replica({ ...shop({ refund, ...fields }), ...options });
    const b = await replica({ ...shop({ refund, resumes: fields.resumes }), ...options });
    return { a, b, orders, replica, refund };
  }

  describe(`an approval, for ${host}`, () => {
    it("is carried out by the replica that asked, whichever one gets the answer", async () => {
      const ranOnA = [];
      const { a, b } = await pair({ refund: ({ order }) => (ranOnA.push(order), "Done on A."), resumes: false });
      const { text, events } = await b.post(approving(await a.post(input())));
      assert.deepEqual([text, ranOnA], ["Done on A.", [42]]);
      assert.equal(events.find(({ type }) => type === "TOOL_CALL_RESULT").toolCallId, REFUND.id);
    });

    it("runs once when both replicas get the answer at once", async () => {
      const { a, b, orders } = await pair();
      const asked = await a.post(input());
      const runs = await Promise.all([b, a, b, a].map((each) => each.post(approving(asked))));
      assert.deepEqual(orders, [42]);
      assert.deepEqual(runs.map(({ text }) => text).sort(), ["", "", "", "Refunded 42."]);
    });

    it("reuses the call's result when the model fails and the answer is sent again", async () => {
      const { orders, refund } = till();
      const only = routesOf((await serve(shop({ refund, model: failOnce() }))).url);
      const answer = approving(await only.post(input()));
      assert.equal((await only.post(answer)).last.code, "agent_error");
      assert.deepEqual([(await only.post(answer)).text, orders], ["Refunded 42.", [42]]);
    });

    it("does so on another replica too", async () => {
      const { a, b, orders } = await pair({ model: failOnce() });
      const answer = approving(await a.post(input()));
      assert.equal((await a.post(answer)).last.code, "agent_error");
      assert.deepEqual([(await b.post(answer)).text, orders], ["Refunded 42.", [42]]);
    });

    it("restates the thread when it is sent again after the turn finished", async () => {
      const { a, b, orders } = await pair();
      const answer = approving(await a.post(input()));
      await a.post(answer);
      const { messages, outcome } = await b.client.run(answer);
      assert.deepEqual([outcome, messages.at(-1).content, orders], ["success", "Refunded 42.", [42]]);
    });

    it("comes back as outcome unknown when a crash cut the call off", async () => {
      const began = latch();
      const { a, b, orders } = await pair({ refund: () => (began.open(), never()) });
      const answer = approving(await a.post(input()));
      await a.open(answer);
      await began;
      await a.crash();
      assert.match((await b.post(answer)).text, /^Outcome unknown/);
      assert.deepEqual(orders, []);
    });

    it("keeps its result through a crash that follows the call", async () => {
      const called = latch();
      const { a, b, orders } = await pair({ model: () => (called.open(), never()) });
      const answer = approving(await a.post(input()));
      await (await a.open(answer)).until("TOOL_CALL_RESULT");
      await called;
      await a.crash();
      assert.deepEqual([(await b.post(answer)).text, orders], ["Refunded 42.", [42]]);
    });

    it("is not carried out by a holder that has lost its claim, which aborts", async () => {
      const { a, b, orders } = await pair();
      const answer = approving(await a.post(input()));
      await a.lapse();
      assert.equal((await b.post(answer)).text, "Refunded 42.");
      const { messages } = await a.client.run(answer);
      assert.deepEqual([messages.at(-1).content, orders], ["Refunded 42.", [42]]);
      assert.match(a.logs[0].message, /lost its claim/);
    });
  });

  for (const [gone, exit] of Object.entries(exits)) {
    describe(`an approval whose holder ${gone}, for ${host}`, () => {
      async function orphaned(fields, options) {
        const replicas = await pair(fields, options);
        const asked = await replicas.a.post(input({ state: { cart: 1 } }));
        await exit(replicas.a);
        return { ...replicas, asked };
      }

      it("is shown on a reload, and runs once approved", async () => {
        const { b, asked, orders } = await orphaned();
        const reloaded = await b.client.connect("t");
        assert.deepEqual([reloaded.interrupts, reloaded.state, orders], [asked.interrupts, { cart: 1 }, []]);
        assert.deepEqual([(await b.post(approving(asked))).text, orders], ["Refunded 42.", [42]]);
      });

      it("leaves the official client with one call, its result and the reply", async () => {
        const { a, b } = await pair();
        const page = officialClient(a.url);
        const { outcome } = (await page.say("refund")).at(-1);
        await exit(a);
        page.url = b.url;
        await page.send({ resume: approving(outcome).resume });
        assert.deepEqual(
          page.messages.map(({ role, toolCalls, content }) => [role, toolCalls?.length ?? content]),
          [
            ["user", "refund"],
            ["assistant", 1],
            ["tool", "Refunded 42."],
            ["assistant", "Refunded 42."],
          ],
        );
      });

      it("runs once for two answers at once", async () => {
        const { b, asked, orders, replica, refund } = await orphaned();
        const c = await replica(shop({ refund }));
        const runs = await Promise.all([b, c].map((each) => each.post(approving(asked))));
        assert.deepEqual([runs.map(({ text }) => text).sort(), orders], [["", "Refunded 42."], [42]]);
      });

      it("runs with edited arguments, and is raised again for ones that are no object", async () => {
        const { b, asked, orders } = await orphaned();
        const edited = (editedArgs) => b.post(answering(asked, { approved: true, editedArgs }));
        assert.equal((await edited("7")).interrupts[0].id, asked.interrupts[0].id);
        await edited({ order: 7 });
        assert.deepEqual(orders, [7]);
      });

      it("runs what the server recorded, whatever the client's history says", async () => {
        const { b, orders } = await orphaned();
        const reloaded = await b.client.connect("t");
        reloaded.messages.at(-1).toolCalls[0].function.arguments = '{"order":7}';
        await b.post(approving(reloaded, { messages: reloaded.messages }));
        assert.deepEqual(orders, [42]);
      });

      it("tells the loop of a denial", async () => {
        const { b, asked, orders } = await orphaned();
        const { text } = await b.post(answering(asked, { approved: false, reason: "Too late" }));
        assert.match(text, /^Not run.*Too late/);
        assert.deepEqual(orders, []);
      });

      it("is lost without resume, and nothing runs", async () => {
        const { b, asked, orders } = await orphaned({ resumes: false });
        const { events } = await b.post(approving(asked));
        assert.deepEqual([events.at(-2).outcome, events.at(-1).code, orders], [{ type: "cancelled" }, "turn_lost", []]);
      });

      it("can be stopped", async () => {
        const { b, asked, orders } = await orphaned();
        assert.equal(await b.client.stop("t"), true);
        assert.deepEqual([(await b.post(approving(asked))).last.code, orders], ["turn_lost", []]);
      });

      it("still expires", async () => {
        const { b, asked, orders } = await orphaned({}, { limits: { questionMs: 200 } });
        await eventually(() => Date.now() > Date.parse(asked.interrupts[0].expiresAt));
        assert.deepEqual([(await b.post(approving(asked))).last.code, orders], ["turn_lost", []]);
      });

      it("is still its owner's alone", async () => {
        const { a, b, orders } = await pair({}, { auth });
        const asked = await a.post(input(), as("ada"));
        await exit(a);
        assert.deepEqual([(await b.post(approving(asked), as("bob"))).last.code, orders], ["turn_lost", []]);
        assert.equal((await b.post(approving(asked), as("ada"))).text, "Refunded 42.");
      });
    });
  }
}

describe("a turn that takes over from a crashed one", () => {
  async function crashed(options, body = input(), headers = {}) {
    const replica = cluster();
    const [a, b] = [await replica(options()), await replica(options())];
    const asked = await a.post(body, headers);
    await a.crash();
    return { b, asked };
  }

  it("finds a question's answer in turn.answers, and the state as it was", async () => {
    const run = (turn) => (turn.state.set("step", 1), turn.ask({ prompt: "Name?" }));
    const resume = ({ answers: [{ prompt, freeText }], state }) => ({ prompt, freeText, ...state.get() });
    const { b, asked } = await crashed(() => ({ agent: { run, resume } }));
    const { last } = await b.post(answering(asked, { freeText: "Ada" }));
    assert.deepEqual(last.result, { prompt: "Name?", freeText: "Ada", step: 1 });
  });

  it("gives a bus-only host the answer under the host's own id", async () => {
    const { b, asked } = await crashed(() => {
      const bus = createBus();
      bus.on("io.input", ({ emit }) => emit("hitl.requested", { id: "name", prompt: "Name?" }));
      bus.on("io.resume", ({ emit, answers: [{ id, freeText }] }) =>
        emit("agent.turn.end", { result: [id, freeText] }),
      );
      return { bus };
    });
    assert.deepEqual((await b.post(answering(asked, { freeText: "Ada" }))).last.result, ["name", "Ada"]);
  });

  it("finds an ask_user answer as that call's result", async () => {
    const run = (turn) => turn.callTool({ name: "ask_user", args: { prompt: "Name?" } });
    const resume = (turn) => JSON.parse(turn.messages.at(-1).content).freeText;
    const { b, asked } = await crashed(() => ({ agent: { run, resume, tools: [askUserTool] } }));
    assert.equal((await b.post(answering(asked, { freeText: "Ada" }))).last.result, "Ada");
  });

  it("settles a mixed batch: each call runs at most once, and each has its result", async () => {
    const ran = [];
    const tool = (name, needsApproval) => {
      return { name, description: "", parameters: {}, needsApproval, execute: () => (ran.push(name), `${name} ran`) };
    };
    const agent = {
      tools: [tool("free", false), tool("allowed", true), tool("refused", true)],
      run: (turn) =>
        Promise.all(["free", "allowed", "refused", "locate"].map((name) => turn.callTool({ id: name, name }))),
      resume: (turn) =>
        Object.fromEntries(turn.messages.flatMap((m) => (m.toolCallId ? [[m.toolCallId, m.content]] : []))),
    };
    const tools = [{ name: "locate", description: "", parameters: {} }];
    const { b, asked } = await crashed(() => ({ agent }), input({ tools }));
    const resume = asked.interrupts.map(({ id, toolCallId }) => {
      return { interruptId: id, status: "resolved", payload: { approved: toolCallId === "allowed" } };
    });
    const messages = [{ id: "r", role: "tool", toolCallId: "locate", content: "Oslo" }];
    const { refused, ...results } = (await b.post(input({ tools, resume, messages }))).last.result;
    assert.deepEqual(results, { free: "free ran", allowed: "allowed ran", locate: "Oslo" });
    assert.match(refused, /^Not run/);
    assert.deepEqual(ran, ["free", "allowed"]);
  });

  it("tells a tool who asked and who approved", async () => {
    const execute = (_, { requestedBy, approvedBy }) => `${requestedBy.id} asked, ${approvedBy.id} approved`;
    const { agent } = shops["the adapter"]({});
    const options = { auth, threadScope: () => "team", agent: { ...agent, tools: [{ ...agent.tools[0], execute }] } };
    const { b, asked } = await crashed(() => options, input(), as("ada"));
    assert.equal((await b.post(approving(asked), as("bob"))).text, "ada asked, bob approved");
  });

  it("starts afresh from a frontend tool's result, with no need of resume", async () => {
    const agent = (turn) =>
      turn.messages.at(-1).role === "user"
        ? turn.callTool({ id: "here", name: "locate" })
        : turn.messages.at(-1).content;
    const tools = [{ name: "locate", description: "", parameters: {} }];
    const { b } = await crashed(() => ({ agent }), input({ tools }));
    const { messages } = await b.client.connect("t");
    messages.push({ id: "r", role: "tool", toolCallId: "here", content: "Oslo" });
    assert.equal((await b.client.run(input({ tools, messages }))).result, "Oslo");
  });

  it("can ask again, and be taken over again", async () => {
    const ask = (turn) =>
      turn.answers.length < 2 ? turn.ask({ prompt: "Next?" }) : turn.answers.map((a) => a.freeText);
    const replica = cluster();
    let run = { interrupts: [] };
    for (const freeText of [undefined, "one", "two"]) {
      const holder = await replica({ agent: { run: ask, resume: ask } });
      run = await holder.post(freeText ? answering(run, { freeText }) : input());
      await holder.crash();
    }
    assert.deepEqual(run.last.result, ["one", "two"]);
  });

  it("finds the user's message when the crash came mid-run", async () => {
    const replica = cluster();
    const agent = (turn) => (turn.text("Half"), once(turn.signal, "abort"));
    const [a, b] = [await replica({ agent }), await replica({ agent })];
    await (await a.open(input({ messages: [user("hi", "u1")] }))).until("TEXT_MESSAGE_CONTENT");
    await a.crash();
    assert.deepEqual((await b.client.connect("t")).messages[0], user("hi", "u1"));
  });
});
