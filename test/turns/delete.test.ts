import assert from "node:assert/strict";
import { once } from "node:events";
import { answering, as, auth, cluster, describeEverywhere } from "../support/replicas.js";
import { input, serve } from "../support/server.js";

describeEverywhere("deleteThread", (start) => {
  it("removes a finished thread, and says whether there was one", async () => {
    const { home, entry, begin } = await start();
    const { run, turn } = await begin(home.open, input({ state: { cart: 1 } }));
    turn.end();
    await run.done;
    assert.equal(await entry.router.deleteThread({ threadId: "t" }), true);
    assert.equal(await entry.router.deleteThread({ threadId: "t" }), false);
    assert.deepEqual((await home.connect("t")).events, []);
  });

  it("cancels a running turn, whose late output does not bring the thread back", async () => {
    const { home, entry, begin } = await start();
    const { run, turn } = await begin(home.open);
    assert.equal(await entry.router.deleteThread({ threadId: "t" }), true);
    turn.text("late");
    turn.end();
    assert.deepEqual([(await run.done).at(-1).outcome, turn.signal.aborted], [{ type: "cancelled" }, true]);
    assert.deepEqual((await home.connect("t")).events, []);
  });

  it("takes the open interrupts with it", async () => {
    const { home, entry, begin } = await start();
    const { run, turn } = await begin(home.open);
    void turn.ask({ prompt: "Name?" });
    const asked = (await run.done).at(-1).outcome;
    await entry.router.deleteThread({ threadId: "t" });
    assert.equal((await home.post(answering(asked, { freeText: "Ada" }))).last.code, "turn_lost");
    assert.deepEqual((await home.connect("t")).events, []);
  });

  it("finds a thread by its owner or its sessionId, and leaves another user's of the same id", async () => {
    const { home, entry, bus, begin } = await start({ auth });
    await begin(home.open, input(), as("ada"));
    const started = once(bus, "agui.run.start");
    const bobs = await begin(home.open, input(), as("bob"));
    const [{ sessionId }] = await started;

    assert.equal(await entry.router.deleteThread({ threadId: "t", principal: { id: "ada", issuer: "static" } }), true);
    assert.deepEqual([(await home.connect("t", as("ada"))).events, bobs.turn.signal.aborted], [[], false]);
    assert.equal(await entry.router.deleteThread({ sessionId }), true);
    assert.deepEqual((await home.connect("t", as("bob"))).events, []);
  });
});

describe("deleteThread", () => {
  it("rejects a reference that could name nobody's thread", async () => {
    const { router } = await serve({ auth, agent() {} });
    await assert.rejects(router.deleteThread({ threadId: "t" }), /thread\.principal is required/);
    await assert.rejects(router.deleteThread({ threadId: "t", principal: { id: "ada" } }), /issuer is required/);
    await assert.rejects(router.deleteThread("t"), /thread must be object/);
  });

  it("rejects when the store is down, since the thread is still there", async () => {
    const a = await cluster()({ agent() {} });
    await a.post(input());
    a.line.cut();
    await assert.rejects(a.router.deleteThread({ threadId: "t" }), { code: "store_unavailable" });
    a.line.mend();
    assert.equal(await a.router.deleteThread({ threadId: "t" }), true);
  });
});
