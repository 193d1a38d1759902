import assert from "node:assert/strict";
import { once } from "node:events";
import { answering, as, auth, describeEverywhere } from "../support/replicas.js";
import { input, textOf } from "../support/server.js";

const CANCELLED = { type: "cancelled" };
const reasonOf = async (bus) => (await once(bus, "cancel.request"))[0].reason;
const contentsOf = ({ messages }) => messages.map(({ content }) => content);

describeEverywhere("stop", (start) => {
  it("cancels a running turn, and ends each of its streams with everything closed", async () => {
    const { home, entry, bus, begin } = await start();
    const { run, turn } = await begin(home.openDetachable);
    const tab = await entry.follow("t");
    const reason = reasonOf(bus);
    assert.equal(await entry.client.stop("t"), true);
    turn.text("too late");
    for (const events of [await run.done, await tab.done]) {
      assert.deepEqual([textOf(events), events.at(-1).outcome], ["One ", CANCELLED]);
      assert.ok(events.some(({ type }) => type === "TEXT_MESSAGE_END"));
    }
    assert.deepEqual([await reason, turn.signal.aborted], ["stop", true]);
    assert.deepEqual(contentsOf(await entry.client.connect("t")), ["hi", "One "]);
  });

  it("cancels a parked turn, whose question can no longer be answered", async () => {
    const { home, entry, begin } = await start();
    const { run, turn } = await begin(home.open);
    const answer = turn.ask({ prompt: "Name?" });
    const asked = (await run.done).at(-1).outcome;
    assert.equal(await entry.client.stop("t"), true);
    assert.equal((await answer).status, "cancelled");
    assert.deepEqual((await entry.connect("t")).interrupts, []);
    assert.equal((await entry.post(answering(asked, { freeText: "Ada" }))).last.code, "turn_lost");
  });

  it("takes a request with no body, and any thread id", async () => {
    const { home, entry, begin } = await start();
    const threadId = "a/b c?é%";
    const { run } = await begin(home.open, input({ threadId }));
    const response = await fetch(`${entry.url}/agent/default/stop/${encodeURIComponent(threadId)}`, { method: "POST" });
    assert.deepEqual(await response.json(), { stopped: true });
    assert.deepEqual((await run.done).at(-1).outcome, CANCELLED);
  });

  it("reports that there was nothing to stop", async () => {
    const { home, entry, begin } = await start();
    assert.equal(await entry.client.stop("t"), false);
    const { run, turn } = await begin(home.open);
    turn.end();
    await run.done;
    assert.equal(await entry.client.stop("t"), false);
  });

  it("leaves a later turn alone when it names an earlier run", async () => {
    const { home, entry, begin } = await start();
    const { turn } = await begin(home.open, input({ runId: "second" }));
    assert.deepEqual([await entry.client.stop("t", { runId: "first" }), turn.signal.aborted], [false, false]);
    assert.equal(await entry.client.stop("t", { runId: "second" }), true);
  });

  it("is for the thread's owner alone", async () => {
    const { home, entry, begin } = await start({ auth });
    const { turn } = await begin(home.open, input(), as("ada"));
    await assert.rejects(entry.client.stop("t"), { status: 401 });
    assert.deepEqual([await entry.client.stop("t", { headers: as("bob") }), turn.signal.aborted], [false, false]);
    assert.equal(await entry.client.stop("t", { headers: as("ada") }), true);
  });

  it("tells a client from before 1.0 with an error", async () => {
    const { home, entry, begin } = await start();
    const { run } = await begin(home.open, input({ protocolVersion: undefined }));
    await entry.client.stop("t");
    const { type, code } = (await run.done).at(-1);
    assert.deepEqual([type, code], ["RUN_ERROR", "cancelled"]);
  });

  it("frees the thread for the next message at once", async () => {
    const { home, entry, begin } = await start();
    await begin(home.open);
    assert.equal((await entry.post(input("and this"))).last.code, "thread_busy");
    await entry.client.stop("t");
    const { run, turn } = await begin(home.open);
    turn.end();
    assert.deepEqual((await run.done).at(-1).outcome, { type: "success" });
  });
});

describeEverywhere("a dropped connection", (start) => {
  /** A run that `entry` serves for a turn that lives on `home`. */
  async function continued({ home, begin }, open) {
    const { run, turn } = await begin(home.open);
    const answer = turn.ask({ prompt: "Name?" });
    const opening = open(answering((await run.done).at(-1).outcome, { freeText: "Ada" }));
    await answer;
    return { run: await opening, turn };
  }

  it("cancels the turn on the standard route, and keeps what it had produced", async () => {
    const started = await start();
    const { run, turn } = await continued(started, started.entry.open);
    const reason = reasonOf(started.bus);
    run.abort();
    assert.deepEqual([await reason, turn.signal.aborted], ["disconnect", true]);
    assert.deepEqual(contentsOf(await started.entry.client.connect("t")), ["hi", "One "]);
  });

  it("leaves the turn to finish on the detachable route", async () => {
    const started = await start();
    const { entry } = started;
    const closed = new Promise((resolve) =>
      entry.server.on("request", ({ originalUrl }, response) => {
        if (originalUrl.endsWith("/run")) response.once("close", resolve);
      }),
    );
    const { run, turn } = await continued(started, entry.openDetachable);
    run.abort();
    await closed;
    await entry.client.stop("t", { runId: "another run" });
    turn.text("two");
    turn.end();
    assert.deepEqual(contentsOf(await entry.client.connect("t")), ["hi", "One ", "two"]);
    assert.equal(turn.signal.aborted, false);
  });

  it("cancels it there too once limits.detachedMs has passed", async () => {
    const started = await start({ limits: { detachedMs: 50 } });
    const { run } = await continued(started, started.entry.openDetachable);
    const reason = reasonOf(started.bus);
    run.abort();
    assert.equal(await reason, "disconnect");
  });

  it("lets a new message replace the detached turn", async () => {
    const { home, entry, bus, begin } = await start();
    const { run } = await begin(home.openDetachable);
    const reason = reasonOf(bus);
    run.abort();
    await begin(entry.open, input("something else"));
    assert.equal(await reason, "superseded");
  });
});
