import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import express from "express";
import { alone, THREAD, YES } from "../support/alone.js";
import { answering, cluster, eventually, latch } from "../support/replicas.js";
import { input, officialClient, post, serve, user } from "../support/server.js";
import { aborted, frontend, serverTool } from "../support/waiting.js";

describe("a call that is approved while another turn has the thread", () => {
  /** Ships order A on approval. Meanwhile the other turn asks, and then does `edit` to the orders. */
  async function shipping(edit, orders = [{ id: "A" }]) {
    const shipped = latch();
    function execute(_, { turn }) {
      turn.state.update(({ orders }) => void (orders[0].isShipped = true));
      return (shipped.open(), "Shipped A");
    }
    async function run(turn) {
      if (turn.input === "ship") return (turn.state.set("orders", orders), turn.callTool({ name: "ship" }));
      await turn.ask({ prompt: "Sure?" });
      turn.state.update(({ orders }) => void edit(orders));
    }
    const server = await alone({ agent: { run, tools: [serverTool("ship", { approvers: {}, execute })] } });
    await server.say("ship");
    const asked = await server.say("edit");
    await server.decide({ approved: true });
    await shipped;
    const finish = async () => (
      await server.post(answering(asked, YES)),
      await server.settled(),
      (await server.thread()).state.orders
    );
    return { ...server, finish };
  }

  it("no longer says that it has not run", async () => {
    const { thread } = await shipping(() => {});
    const results = async () => (await thread()).messages.filter(({ role }) => role === "tool");
    await eventually(async () => /the call has run/.test((await results())[0].content), 2000);
    assert.equal((await results()).length, 1);
  });

  it("edits the item that it meant, wherever that has moved", async () => {
    const byId = await shipping((orders) => orders.unshift({ id: "B" }));
    assert.deepEqual(await byId.finish(), [{ id: "B" }, { id: "A", isShipped: true }]);
    const byValue = await shipping((orders) => orders.unshift({ name: "B" }), [{ name: "A" }]);
    assert.deepEqual(await byValue.finish(), [{ name: "B" }, { name: "A", isShipped: true }]);
  });

  it("edits no other if that item has gone", async () => {
    const { finish } = await shipping((orders) => orders.shift(), [{ id: "A" }, { id: "B" }]);
    assert.deepEqual(await finish(), [{ id: "B" }]);
  });
});

describe("a change to the state that came with no message", () => {
  it("is not undone by a tab that missed it, when the host made it", async () => {
    const { url, router, thread } = await alone({
      agent: (turn) => (turn.input === "first" && turn.state.set("plan", "free"), turn.text("ok")),
    });
    const tab = officialClient(url, THREAD);
    await tab.say("first");
    await router.updateThread(THREAD, { state: { plan: "paid" } });
    tab.setState({ ...tab.state, theme: "dark" });
    await tab.say("second");
    assert.deepEqual((await thread()).state, { plan: "paid", theme: "dark" });
  });

  it("is not undone by a tab that missed it, when another tab has been sent it", async () => {
    async function agent(turn) {
      turn.text("ok");
      if (turn.input !== "first") return;
      turn.state.set("order", "pending");
      await turn.ask({ prompt: "Allow?", to: {} });
      turn.state.set("order", "approved");
    }
    const { url, decide, settled, connect, thread } = await alone({ agent });
    const tab = officialClient(url, THREAD);
    await tab.say("first");
    await decide(YES);
    await settled();
    await connect("t");
    await tab.say("second");
    assert.deepEqual((await thread()).state, { order: "approved" });
  });
});

describe("a change to the state by a run that wrote no message", () => {
  it("can be undone by the tab that it was sent to", async () => {
    async function agent(turn) {
      if (turn.input !== "first") return turn.text("ok");
      turn.state.set("autoPay", false);
      turn.text("Hello");
      await turn.ask({ prompt: "Turn it on?" });
      turn.state.set("autoPay", true);
    }
    const { url, thread } = await alone({ agent });
    const tab = officialClient(url, THREAD);
    const { resume } = answering((await tab.say("first")).at(-1).outcome, YES);
    await tab.send({ resume });
    tab.setState({ autoPay: false });
    await tab.say("second");
    assert.deepEqual((await thread()).state, { autoPay: false });
  });
});

describe("calls that are approved one by one while another turn has the thread", () => {
  it("each see the other's edit", async () => {
    const execute = ({ amount }, { turn }) => turn.state.update((state) => void (state.paid += amount));
    async function run(turn) {
      if (turn.input === "chat") return turn.ask({ prompt: "Well?" });
      turn.state.set("paid", 0);
      await Promise.all([10, 20].map((amount) => turn.callTool({ name: "pay", args: { amount } })));
    }
    const server = await alone({ agent: { run, tools: [serverTool("pay", { approvers: {}, execute })] } });
    await server.say("pay");
    const asked = await server.say("chat");
    for (const count of [1, 2]) {
      await server.decide({ approved: true });
      const ran = async () => (await server.thread()).messages.filter(({ content }) => /has run/.test(content));
      await eventually(async () => (await ran()).length === count);
    }
    await server.post(answering(asked, YES));
    await server.settled();
    assert.deepEqual((await server.thread()).state, { paid: 30 });
  });
});

describe("a stop that is repeated", () => {
  it("leaves another turn's question alone", async () => {
    const { say, stop, thread } = await alone({
      agent: (turn) => turn.ask({ prompt: "Well?", ...(turn.input === "job" && { to: {} }) }),
    });
    await say("job", { runId: "job" });
    await say("chat");
    assert.deepEqual([await stop("job"), await stop("job")], [true, false]);
    assert.equal((await thread()).lastTurn.status, "waiting");
  });
});

describe("messages that wait for a durable turn", () => {
  async function behindAJob(...texts) {
    const done = latch();
    const inputs = [];
    const run = (turn) => (inputs.push(turn.input), turn.step("work", () => done));
    const server = await alone({ agent: { run, durable: true } });
    const runs = [];
    for (const text of ["job", ...texts])
      runs.push(await server.openDetachable(input({ runId: text, messages: [user(text)] })));
    return { ...server, runs: runs.slice(1), done, inputs };
  }

  it("run in their order, but for one that is stopped", async () => {
    const { runs, stop, done, inputs } = await behindAJob("one", "two", "three");
    assert.equal(await stop("two"), true);
    assert.equal((await runs[1].done).at(-1).outcome.type, "cancelled");
    done.open();
    await runs[2].done;
    assert.deepEqual(inputs, ["job", "one", "three"]);
  });

  it("outlive their connection, on the route whose runs do", async () => {
    const { runs, done, inputs } = await behindAJob("one", "two");
    runs[0].abort();
    await runs[0].done;
    await new Promise((resolve) => setTimeout(resolve, 150));
    done.open();
    await runs[1].done;
    assert.deepEqual(inputs, ["job", "one", "two"]);
  });

  it("do not bring it back when it has been deleted", async () => {
    const { runs, router, thread } = await behindAJob("one");
    await router.deleteThread(THREAD);
    assert.equal((await runs[0].done).at(-1).outcome.type, "cancelled");
    assert.equal(await thread(), undefined);
  });

  it("go on in another process after a deploy, if their client has gone", async () => {
    const [done, ran] = [latch(), latch()];
    const run = (turn) => turn.step("work", () => (turn.input === "job" ? done : ran.open(turn.input)));
    const replica = cluster(undefined, { sweeps: true });
    const [a] = [await replica({ agent: { run, durable: true } }), await replica({ agent: { run, durable: true } })];
    await a.openDetachable(input("job"));
    (await a.openDetachable(input("next"))).abort();
    await new Promise((resolve) => setTimeout(resolve, 150));
    const closing = a.router.close();
    done.open();
    await closing;
    assert.equal(await ran, "next");
  });

  it("do not cancel it when it has come back and needs a frontend tool", async () => {
    async function run(turn) {
      await turn.ask({ prompt: "Allow?", to: {} });
      return turn.callTool({ id: "toast-1", name: "toast" });
    }
    const { say, post, decide, thread } = await alone({ agent: { run, durable: true } });
    const tools = [frontend("toast")];
    await say("job", { tools });
    await decide(YES);
    await eventually(async () => (await thread()).lastTurn?.status === "waiting");
    assert.deepEqual((await say("Any news?", { tools })).last.outcome.pendingToolCallIds, ["toast-1"]);
    const { messages } = await thread();
    const result = { id: "result", role: "tool", toolCallId: "toast-1", content: "Shown" };
    const { last } = await post(input({ tools, messages: [...messages, user("Any news?"), result] }));
    assert.deepEqual(last.result, { output: "Shown" });
  });
});

describe("a turn that is evicted", () => {
  it("is not cancelled in the async context of whoever needed the room", async () => {
    const caller = new AsyncLocalStorage();
    const cancelledAs = latch();
    function agent(turn) {
      turn.signal.addEventListener("abort", () => cancelledAs.open(caller.getStore()));
      return Promise.all([turn.callTool({ name: "locate" }), aborted(turn.signal)]);
    }
    const app = express().use((request, _, next) => caller.run(request.headers["x-who"], next));
    const { url } = await serve({ agent, limits: { turns: 1 } }, { app });
    for (const who of ["ada", "bob"])
      await post(url, input({ threadId: who, tools: [frontend("locate")] }), { "x-who": who });
    assert.equal(await cancelledAs, undefined);
  });
});
