import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { EventEmitter } from "node:events";
import { promisify } from "node:util";
import { echo, latch, manualHost, record } from "../support/core.js";
import { input, openRun, post, serve, textOf } from "../support/server.js";

const LONG = { graceMs: 60_000 };

describe("close()", () => {
  it("refuses new runs with 503, lets a live one finish, and resolves as soon as it has", async () => {
    const { url, router, begin } = await manualHost();
    const { run, turn } = await begin();
    let closed = false;
    const closing = router.close(LONG).then(() => (closed = true));
    const { status, error, headers } = await post(url, input({ threadId: "other" }));
    assert.deepEqual([status, error.code, closed], [503, "shutting_down", false]);
    assert.ok(Number(headers.get("retry-after")) > 0);
    turn.emit("llm.stream.chunk", { content: "done" });
    turn.emit("agent.turn.end");
    await closing;
    assert.deepEqual(
      [textOf(await run.done), run.events.at(-1).type, turn.signal.aborted],
      ["done", "RUN_FINISHED", false],
    );
    assert.equal((await post(url, input())).status, 503);
  });

  it("ends what outlasts the grace with shutting_down, aborts its signal, and asks for no cancellation", async () => {
    const { router, bus, begin } = await manualHost();
    const heard = record(bus, "cancel.request", "agui.run.end");
    const { run, turn } = await begin();
    turn.emit("llm.stream.chunk", { content: "half" });
    await router.close({ graceMs: 10 });
    assert.equal(turn.signal.reason.code, "shutting_down");
    const [end, last] = (await run.done).slice(-2);
    assert.deepEqual(
      [textOf(run.events), end.type, last.type, last.code],
      ["half", "TEXT_MESSAGE_END", "RUN_ERROR", "shutting_down"],
    );
    assert.deepEqual(
      heard.map(({ event, code }) => [event, code]),
      [["agui.run.end", "shutting_down"]],
    );
  });

  it("has ended every response by the time it resolves, so the host can drop its connections", async () => {
    const { url, router, server } = await serve({ agent: () => latch() });
    const runs = await Promise.all([..."abc"].map((threadId) => openRun(url, input({ threadId }))));
    await router.close({ graceMs: 0 });
    server.closeAllConnections();
    for (const run of runs) assert.equal((await run.done).at(-1).code, "shutting_down");
  });

  it("ends a run that is still before its gate, without calling the agent", async () => {
    const gate = latch();
    const bus = new EventEmitter().on("before:io.input", () => gate);
    const inputs = record(bus, "io.input");
    const { url, router } = await serve({ bus });
    const run = await openRun(url, input());
    await router.close({ graceMs: 0 });
    gate.resolve();
    assert.deepEqual([(await run.done).at(-1).code, inputs], ["shutting_down", []]);
  });

  it("removes its listeners from the bus, and leaves the host's", async () => {
    const bus = new EventEmitter().on("tool.result", () => {});
    const { url, router } = await serve({ bus, agent: (turn) => turn.ask({ prompt: "?" }), customEvents: ["mine"] });
    await post(url, input());
    await router.close();
    assert.deepEqual([bus.eventNames(), bus.listenerCount("tool.result")], [["tool.result"], 1]);
  });

  it("can be called again, and apart from its router", async () => {
    const { url, router } = await serve({ agent: echo });
    const { close } = router;
    await Promise.all([close(), close()]);
    await close();
    assert.equal((await post(url, input())).status, 503);
  });

  it("rejects a misspelt option, and goes on serving", async () => {
    const { url, router } = await serve({ agent: echo });
    await assert.rejects(router.close({ grace: 1 }), /close: options\.grace is not a known key/);
    assert.equal((await post(url, input())).status, 200);
  });

  it("leaves nothing that keeps the process alive", async () => {
    const script = `
      import { input, openRun, post, serve } from ${JSON.stringify(new URL("../support/server.ts", import.meta.url).href)};
      const agent = (turn) => (turn.threadId === "parked" ? turn.ask({ prompt: "?" }) : new Promise(() => turn.text("a")));
      const { url, close } = await serve({ agent, flushIntervalMs: 600000, limits: { runMs: 600000 } });
      await post(url, input({ threadId: "parked" }));
      const run = await openRun(url, input());
      await close();
      console.log((await run.done).at(-1).code);`;
    const args = ["--import=tsx", "--input-type=module", "--eval", script];
    const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 18_000 });
    assert.equal(stdout, "shutting_down\n");
  });
});
