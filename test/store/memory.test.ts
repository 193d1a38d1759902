import assert from "node:assert/strict";
import { once } from "node:events";
import { latch } from "../support/core.js";
import { memoryUsed } from "../support/memory.js";
import { answering, routesOf } from "../support/replicas.js";
import { input, post, serve, user } from "../support/server.js";

const MIB = 2 ** 20;

describe("the default store", () => {
  it("stays within limits.memoryBytes over thousands of turns, and keeps what is in use", async function () {
    this.timeout(60_000);
    const { url } = await serve({
      limits: { memoryBytes: 2 * MIB },
      async agent(turn) {
        if (turn.input === "ask") return (await turn.ask({ prompt: "Name?" })).freeText;
        if (turn.input === "stall") return once(turn.signal, "abort");
        turn.text(turn.input);
      },
    });
    const { client, open, post } = routesOf(url);
    const asked = await post(input({ threadId: "asking", messages: [user("ask")] }));
    const running = await open(input({ threadId: "running", messages: [user("stall")] }));

    // Three turns on each thread. Kept, a thread would take 64 kB, and the output of its runs half as much again.
    async function converse(from, to) {
      for (let thread = from; thread < to; thread++) {
        const turn = () => post(input({ threadId: `t${thread}`, messages: [user("x".repeat(2 ** 15))] }));
        for (let n = 0; n < 3; n++) assert.equal((await turn()).last.type, "RUN_FINISHED");
      }
    }
    await converse(0, 100);
    const before = memoryUsed();
    await converse(100, 700);
    const growth = memoryUsed() - before;
    assert.ok(growth < 8 * MIB, `the memory grew by ${growth} bytes`);

    assert.equal(await client.connect("t0"), undefined);
    assert.equal((await client.connect("t699")).messages.length, 2);
    assert.equal((await post(answering(asked, { freeText: "Ada" }, { threadId: "asking" }))).last.result, "Ada");
    assert.deepEqual([running.over, await client.stop("running")], [false, true]);
  });

  it("gives up the thread that has gone unused the longest", async () => {
    const { client } = routesOf((await serve({ limits: { memoryBytes: MIB }, agent() {} })).url);
    const fill = (threadId) => client.run(input({ threadId, messages: [user("x".repeat(0.4 * MIB))] }));
    for (const threadId of ["first", "second"]) await fill(threadId);
    await client.connect("first");
    await fill("third");
    assert.deepEqual([Boolean(await client.connect("first")), await client.connect("second")], [true, undefined]);
  });

  it("says so in the log the first time that it gives one up", async () => {
    const { url, logs } = await serve({ limits: { memoryBytes: MIB }, agent() {} });
    const counts = [];
    for (const threadId of "abcd") {
      await post(url, input({ threadId, messages: [user("x".repeat(0.4 * MIB))] }));
      counts.push(logs.filter(({ message }) => /dropped; give the router a store/.test(message)).length);
    }
    assert.deepEqual(counts, [0, 0, 1, 1]);
  });

  it("restates a long history as it was sent, and leaves it whole for the loop that has just ended", async () => {
    const ended = latch();
    const { client } = routesOf((await serve({ agent: (turn) => void ended.resolve({ turn }) })).url);
    const texts = ["plain ", "é\u00ff\0", "日本語😀", "\ud83d", ""].map((text) => text.repeat(10_000));
    const messages = [...texts.map((text) => user(text)), user([{ type: "text", text: texts[0] }])];
    await client.run(input({ messages }));
    for (let reload = 0; reload < 2; reload++) assert.deepEqual((await client.connect("t")).messages, messages);
    assert.deepEqual((await ended).turn.messages, messages);
  });
});
