import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import express from "express";
import { createBus } from "../../lib/index.js";
import { createMemoryStore } from "../../lib/store/memory.js";
import { aborted } from "../support/core.js";
import { adasThread, as, auth, call, office, people } from "../support/office.js";
import { answering, cluster, eventually, latch } from "../support/replicas.js";
import { input, post, serve, textOf, user } from "../support/server.js";
import { frontend, toolMessage } from "../support/waiting.js";

const THREAD = { threadId: "t" };

/** Two replicas of a loop, and the input of each time that it has run. */
async function pair(loop) {
  const replica = cluster();
  const runs = [];
  const agent = (turn) => (runs.push(turn.input), loop(turn, runs.length));
  return { runs, a: await replica({ agent }), b: await replica({ agent }) };
}

describe("a request that is sent again", () => {
  it("restates the thread if it is a run, on any replica and after later turns", async () => {
    const { a, b, runs } = await pair((turn) => turn.text(`Re ${turn.input}`));
    const first = input("One");
    const { messages } = await a.client.run(first);
    assert.deepEqual((await b.client.run(first)).messages, messages);
    await a.client.run(input({ messages: [...messages, user("Two")] }));
    assert.deepEqual([(await b.client.run(first)).messages.length, runs], [4, ["One", "Two"]]);
  });

  it("restates the thread if it is a frontend call's result", async () => {
    const { a, b, runs } = await pair(async (turn) =>
      turn.text((await turn.callTool({ id: "c", name: "pick" })).output),
    );
    const tools = [frontend("pick")];
    const { messages } = await a.client.run(input({ tools }));
    const result = input({ tools, messages: [...messages, toolMessage("c", "Red")] });
    const first = await a.client.run(result);
    assert.deepEqual([(await b.client.run(result)).messages, runs.length], [first.messages, 1]);
  });

  it("runs if its first attempt failed", async () => {
    const { a, b } = await pair((turn, attempt) => (assert.ok(attempt > 1), turn.text("Done")));
    const body = input();
    assert.deepEqual([(await a.post(body)).last.code, (await b.post(body)).text], ["agent_error", "Done"]);
  });

  it("is not one that has the same runId and another input", async () => {
    const { a, runs } = await pair(() => {});
    for (const text of ["One", "Two"]) await a.post(input({ runId: "same", messages: [user(text)] }));
    assert.deepEqual(runs, ["One", "Two"]);
  });
});

describe("a reload", () => {
  const endings = {
    failed: { end: (a, fail) => fail(), told: "agent_error" },
    "was cancelled": { end: (a) => a.client.stop("t"), told: "cancelled" },
    "was lost": { end: (a) => a.crash(), told: "turn_lost" },
  };
  for (const [how, { end, told }] of Object.entries(endings)) {
    it(`says that a turn ${how} and what came of each call, and its client can go on`, async () => {
      const [begun, failing] = [latch(), latch()];
      const { a, b } = await pair(async (turn, count) => {
        if (count > 1) return turn.text("Next");
        const start = (name, tool) => turn.callTool({ id: name, name }, { execute: () => "Done", ...tool });
        void start("unstarted", { needsApproval: () => latch() });
        await start("finished", {});
        void start("cut", { execute: () => (begun.open(), latch()) });
        await Promise.race([failing, aborted(turn.signal)]);
        throw new Error("the model is down");
      });
      await a.openDetachable(input());
      await begun;
      await end(a, failing.open);
      const { events, last } = await b.connect("t");
      const { messages } = events.findLast(({ type }) => type === "MESSAGES_SNAPSHOT");
      const resultOf = (id) => messages.find(({ toolCallId }) => toolCallId === id).content.split(":")[0];
      assert.deepEqual(
        [last.code ?? last.outcome.type, ...["finished", "cut", "unstarted"].map(resultOf)],
        [told, "Done", "Outcome unknown", "Not run"],
      );
      // Nothing else has the official client drop the interrupts that it holds.
      assert.ok(events.some(({ type }) => type === "RUN_FINISHED"));
      assert.equal((await b.post(input({ messages: [...messages, user("Go on")] }))).text, "Next");
    });
  }
});

describe("work that has no request of its own does not see the async context", () => {
  const context = new AsyncLocalStorage();
  const loop = (seen) => async (turn) => {
    if (turn.input.startsWith("Refund")) await turn.callTool({ name: "refund", args: { amount: 9 } });
    seen.push(context.getStore());
  };

  it("of the host's code that called startTurn", async () => {
    const seen = [];
    const a = await office({ agent: { run: loop(seen) } }).start();
    await context.run("cron", () => a.router.startTurn(adasThread, { input: "Report" }));
    await eventually(() => seen.length > 0);
    assert.deepEqual(seen, [undefined]);
  });

  it("of the approver, in the replayed loop or on the bus", async () => {
    const seen = [];
    const bus = createBus();
    for (const name of ["inbox.closed", "hitl.responded"]) bus.on(name, () => seen.push(context.getStore()));
    const { start } = office({ bus, agent: { run: loop(seen), durable: true } });
    const a = await start();
    await a.say("Refund");
    await a.crash();
    const b = await start();
    const [{ id }] = await b.inbox("max");
    await context.run("max", () => b.router.answer(id, { by: people.max, payload: { approved: true } }));
    await b.settled();
    assert.deepEqual(seen, [undefined, undefined, undefined]);
  });

  it("of the request that found its turn lost", async () => {
    const seen = [];
    const replica = cluster();
    const agent = { run: () => latch(), resume: loop(seen) };
    const [a, b] = [await replica({ agent }), await replica({ agent })];
    await a.openDetachable(input());
    await a.crash();
    await context.run("finder", () => b.router.updateThread(THREAD, { name: "Found" }));
    await eventually(() => seen.length > 0);
    assert.deepEqual(seen, [undefined]);
  });

  it("of the request that set its timer", async () => {
    const seen = [];
    const bus = createBus().on("agui.run.start", () => seen.push(context.getStore()));
    const app = express().use((req, res, next) => context.run("request", next));
    const { url } = await serve({ bus, agent: (turn) => turn.ask({ prompt: "There?", timeoutMs: 200 }) }, { app });
    await post(url, input());
    await eventually(() => seen.length > 1);
    assert.deepEqual(seen, ["request", undefined]);
  });

  it("of the request that made its replica listen to the others", async () => {
    const shared = createMemoryStore();
    // As on a database's connection, messages arrive in the context that opened it.
    const listen = (id, receive) =>
      shared.listen(
        id,
        context.run("first", () => AsyncLocalStorage.bind(receive)),
      );
    const replica = cluster({ ...shared, listen });
    const agent = (turn) => (turn.input === "Ask" ? turn.ask({ prompt: "Name?" }) : (context.getStore() ?? "clean"));
    const [a, b] = [await replica({ agent }), await replica({ agent: () => "the wrong replica" })];
    const [{ id }] = (await a.post(input("Ask"))).interrupts;
    const resume = [{ interruptId: id, status: "cancelled" }];
    assert.equal((await b.post(input({ resume }))).last.result, "clean");
  });
});

describe("a lease that has lapsed", () => {
  it("does not lose its process a turn to a reload, while that process can still be reached", async () => {
    const gate = latch();
    const { a, b } = await pair(async (turn) => (await gate, turn.text("Done")));
    await a.open(input());
    await a.lapse();
    const tab = await b.follow("t");
    gate.open();
    assert.equal(textOf(await tab.done), "Done");
  });

  it("does not lose it one to an answer, just after an outage in which nobody could renew", async () => {
    const { a, b } = await pair(async (turn) => turn.text((await turn.ask({ prompt: "Name?" })).freeText));
    const answer = answering(await a.post(input()), { freeText: "Ada" });
    await a.lapse();
    b.line.cut();
    assert.equal((await b.post(answer)).status, 503);
    b.line.mend();
    assert.equal((await b.post(answer)).text, "Ada");
  });

  it("is renewed if nobody has needed the thread, and the turn goes on in its own process", async () => {
    const store = createMemoryStore();
    const replica = cluster(store);
    const agent = async (turn) => turn.text((await turn.ask({ prompt: "Name?" })).freeText);
    const a = await replica({ agent });
    const asked = await a.post(input());
    const [holder] = Object.keys(await store.leases());
    await store.renew(holder, 0);
    await eventually(async () => (await store.leases())[holder] > 0);
    const b = await replica({ agent });
    assert.deepEqual([(await b.post(answering(asked, { freeText: "Ada" }))).text, a.logs], ["Ada", []]);
  });
});

describe("one caller's large stored threads", () => {
  it("are not read at once beyond that caller's share of the memory, and others are served meanwhile", async () => {
    const shared = createMemoryStore();
    const options = { auth, agent: (turn) => turn.text("Ok"), limits: { memoryBytes: 2_000_000 } };
    const writer = await cluster(shared)(options);
    const ids = [..."abcdef"];
    for (const threadId of ids)
      await writer.post(input({ threadId, messages: [user("x".repeat(200_000))] }), as("ada"));
    const slow = latch();
    let [loading, refused] = [0, 0];
    const read = async (key, after) => (after !== undefined && (loading++, await slow), shared.read(key, after));
    const a = await cluster({ ...shared, read })(options);
    const reads = ids.map(async (id) => (await call(a, "ada", "GET", `/threads/${id}`)).status === 429 && refused++);
    await eventually(() => loading + refused === ids.length);
    const { text } = await a.post(input(), as("bob"));
    slow.open();
    await Promise.all(reads);
    assert.deepEqual([loading, text], [1, "Ok"]);
  });
});

describe("a turn's usage", () => {
  it("is the sum of its runs', in whichever processes", async () => {
    const replica = cluster();
    const spend = (turn, inputTokens) => turn.usage({ inputTokens });
    const agent = {
      run: (turn) => (spend(turn, 1), turn.ask({ prompt: "Go on?" })),
      resume: (turn) => spend(turn, 10),
    };
    const [a, b] = [await replica({ agent }), await replica({ agent })];
    const asked = await a.post(input());
    const { id } = (await b.router.getThread(THREAD)).lastTurn;
    await a.crash();
    await b.post(answering(asked, { freeText: "Yes" }));
    const { lastTurn } = await b.router.getThread(THREAD);
    assert.deepEqual([lastTurn.id, lastTurn.status, lastTurn.usage], [id, "success", [{ inputTokens: 11 }]]);
  });
});
