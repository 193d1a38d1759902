import assert from "node:assert/strict";
import { aborted, latch, transcript } from "../support/core.js";
import { answering, as, auth, routesOf } from "../support/replicas.js";
import { input, serve, user } from "../support/server.js";

const KB = 1024;
const PAGE = "x".repeat(16 * KB);

async function limited(options) {
  const { url } = await serve(options);
  return { url, ...routesOf(url) };
}

describe("a turn that grows", () => {
  it("counts against the server's memory as it writes", async () => {
    const agent = (turn) => (turn.text("x".repeat(200 * KB)), aborted(turn.signal));
    const { open, post } = await limited({ agent, limits: { memoryBytes: 1000 * KB } });
    for (const threadId of "abcde") await (await open(input({ threadId }))).until("TEXT_MESSAGE_CONTENT");
    assert.equal((await post(input())).status, 503);
  });

  const endless = {
    text: (turn) => turn.text(PAGE),
    state: (turn, step) => turn.state.set(`page ${step}`, PAGE),
    "tool results": (turn) => turn.callTool({ name: "read" }, { execute: () => PAGE }),
  };
  for (const [what, write] of Object.entries(endless)) {
    it(`fails when its ${what} would fill the memory, and harms no other user`, async () => {
      const { url, post } = await limited({
        auth,
        limits: { memoryBytes: 8000 * KB },
        async agent(turn) {
          for (let step = 0; turn.input === "go on"; step++) await Promise.all([write(turn, step), turn.drain()]);
        },
      });
      await post(input("remember me"), as("bob"));
      const { last, events } = await post(input("go on"), as("ada"));
      assert.equal(last.code, "output_too_large");
      const sent = JSON.stringify(events).length;
      assert.ok(sent > 1000 * KB && sent < 1600 * KB, `${sent} bytes were sent`);
      const reload = await routesOf(url).connect("t", as("bob"));
      assert.match(JSON.stringify(reload.events), /remember me/);
    });
  }

  it("fails at a quarter of the memory when everyone is one identity, and keeps what it had said", async () => {
    async function* agent() {
      for (;;) yield PAGE;
    }
    const { url, post } = await limited({ agent, limits: { memoryBytes: 4000 * KB } });
    const { last, text } = await post(input());
    assert.equal(last.code, "output_too_large");
    assert.ok(text.length > 1000 * KB && text.length < 1400 * KB);
    assert.equal((await transcript(url)).at(-1).content, text);
  });

  it("is not charged for what it replaces or does not keep, which would evict others", async () => {
    async function agent(turn) {
      for (let step = 0; turn.input === "churn" && step < 200; step++) {
        turn.state.set("page", `${step} ${PAGE}`);
        turn.custom("page", PAGE);
        await turn.drain();
      }
    }
    const { url, post } = await limited({ agent, limits: { memoryBytes: 1000 * KB } });
    await post(input({ threadId: "idle" }));
    assert.equal((await post(input("churn"))).last.type, "RUN_FINISHED");
    assert.equal((await transcript(url, "idle")).length, 1);
  });

  it("is not failed for the size of its input", async () => {
    const agent = async (turn) => (turn.custom("page", "x".repeat(200 * KB)), await turn.drain());
    const { post } = await limited({ agent, limits: { memoryBytes: 2000 * KB } });
    assert.equal((await post(input("x".repeat(900 * KB)))).last.type, "RUN_FINISHED");
  });

  it("can be answered or cancelled though its caller's other turns have filled their share", async () => {
    const together = latch();
    async function agent(turn) {
      await together;
      if (turn.input === "ask") await (turn.text("x".repeat(50 * KB)), turn.ask({ prompt: "Go on?" }));
    }
    const { open, post } = await limited({ auth, agent, limits: { memoryBytes: 1600 * KB } });
    const runs = [];
    for (const threadId of "abcdefgh") runs.push(await open(input({ threadId, messages: [user("ask")] }), as("ada")));
    together.resolve();
    const [a, b] = await Promise.all(runs.map(async ({ done }) => (await done).at(-1).outcome));
    assert.equal((await post(answering(a, { freeText: "yes" }, { threadId: "a" }), as("ada"))).status, 200);
    const resume = [{ interruptId: b.interrupts[0].id, status: "cancelled" }];
    assert.equal((await post(input({ threadId: "b", resume }), as("ada"))).status, 200);
  });

  for (const bytes of [100 * KB, 2 * KB]) {
    it(`is refused answers of ${bytes / KB} KB once they have filled its caller's share`, async () => {
      async function agent(turn) {
        while (turn.input === "ask") await turn.ask({ prompt: "More?" });
      }
      const { post } = await limited({ auth, agent, limits: { memoryBytes: 3200 * KB } });
      let run = await post(input("ask"), as("ada"));
      let sent = 0;
      while (run.status === 200 && (sent += bytes) < 600 * KB) {
        run = await post(answering(run, { freeText: "x".repeat(bytes) }), as("ada"));
      }
      assert.equal(run.status, 429);
      assert.ok(sent > 150 * KB);
    });
  }
});

describe("a turn's followers", () => {
  it("are refused past limits.streamsPerTurn, which leaves the others be", async () => {
    const done = latch();
    const { open, follow, connect } = await limited({ agent: () => done, limits: { streamsPerTurn: 2 } });
    const streams = [await open(input()), await follow()];
    const { status, error } = await connect();
    assert.deepEqual([status, error.code], [429, "too_many_requests"]);
    assert.match(error.message, /limits\.streamsPerTurn/);
    done.resolve();
    for (const stream of streams) assert.equal((await stream.done).at(-1).type, "RUN_FINISHED");
  });

  it("are dropped when there is no room for their copies of a burst, and the first stream goes on", async () => {
    const joined = latch();
    const { open, follow, post } = await limited({
      auth,
      limits: { bodyBytes: 256 * KB, bufferedBytes: 256 * KB },
      async agent(turn) {
        await joined;
        for (let event = 0; event < 4; event++) turn.custom("large", "x".repeat(100 * KB));
        await turn.drain();
      },
    });
    const streams = [await open(input(), as("ada"))];
    for (let tab = 0; tab < 5; tab++) streams.push(await follow("t", as("ada")));
    joined.resolve();
    const ends = await Promise.allSettled(streams.map(async ({ done }) => (await done).at(-1).type));
    assert.equal(ends[0].value, "RUN_FINISHED");
    assert.ok(ends.filter(({ status }) => status === "rejected").length >= 3);
    assert.equal((await post(input({ messages: [user("again")] }), as("ada"))).last.type, "RUN_FINISHED");
  });
});
