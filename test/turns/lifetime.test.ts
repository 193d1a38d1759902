import assert from "node:assert/strict";
import { once } from "node:events";
import { setImmediate as nextTick } from "node:timers/promises";
import express from "express";
import { createBus } from "../../lib/index.js";
import {
  aborted,
  converse,
  echo,
  latch,
  manualHost,
  openSocket,
  rawPost,
  record,
  transcript,
} from "../support/core.js";
import { input, openRun, post, serve, textOf } from "../support/server.js";

describe("a dead stream", () => {
  it("cancels its turn, once, and the thread keeps what had been produced", async () => {
    const { begin, bus, url } = await manualHost();
    const heard = record(bus, "cancel.request", "agui.run.end");
    const { run, turn } = await begin();
    turn.emit("llm.stream.chunk", { content: "half" });
    await run.until("TEXT_MESSAGE_CONTENT");
    run.abort();
    await aborted(turn.signal);
    turn.emit("llm.stream.chunk", { content: " too late" });
    assert.deepEqual(
      (await transcript(url)).map(({ content }) => content),
      ["hi", "half"],
    );
    assert.deepEqual(
      heard.map(({ turnId, reason, outcome }) => [turnId, reason ?? outcome]),
      [
        [turn.turnId, "disconnect"],
        [turn.turnId, "cancelled"],
      ],
    );
    assert.equal(turn.signal.reason.name, "AbortError");
  });

  for (const [what, write] of [
    ["throws", () => assert.fail("broken pipe")],
    ["reports an error", (res) => res.emit("error", new Error("broken pipe"))],
  ]) {
    it(`is one whose write ${what}`, async () => {
      const bus = createBus();
      const cancelled = once(bus, "cancel.request");
      const app = express().use((_req, res, next) => ((res.write = () => write(res)), next()));
      const { url } = await serve({ bus, agent: () => latch() }, { app });
      await assert.rejects(post(url, input()));
      assert.equal((await cancelled)[0].reason, "disconnect");
    });
  }

  it("is one whose heartbeat throws, which does not harm the host", async () => {
    const bus = createBus();
    const cancelled = once(bus, "cancel.request");
    const app = express().use((_req, res, next) => {
      const write = res.write;
      res.write = (text) => (text.startsWith(":") ? assert.fail("broken pipe") : write.call(res, text));
      next();
    });
    const { url } = await serve({ bus, agent: () => latch(), heartbeatMs: 10 }, { app });
    await assert.rejects(post(url, input()));
    assert.equal((await cancelled)[0].reason, "disconnect");
  });

  it("is one whose last write throws, and the client is not left waiting", async () => {
    const app = express().use(
      (_req, res, next) => ((res.end = () => (delete res.end, assert.fail("broken pipe"))), next()),
    );
    const { url } = await serve({ agent: (turn) => turn.drain(), limits: { detachedMs: 50 } }, { app });
    const run = await openRun(url, input());
    const waited = new Promise((resolve) => setTimeout(resolve, 2000, "left open").unref());
    assert.equal(await Promise.race([run.done.catch(() => "closed"), waited]), "closed");
  });

  it("is one that the host ends, as a timeout does", async () => {
    const response = latch();
    const signal = latch();
    const app = express().use((_req, res, next) => (response.resolve(res), next()));
    const { url } = await serve({ agent: (turn) => (signal.resolve(turn.signal), latch()) }, { app });
    await openRun(url, input());
    (await response).end();
    await aborted(await signal);
    assert.equal((await signal).reason.code, "cancelled");
  });

  for (const parsed of [false, true]) {
    it(`starts no turn if it closed before the middleware was reached, ${parsed ? "after" : "before"} its body was read`, async () => {
      const [arrived, passed] = [latch(), latch()];
      const inputs = [];
      const app = express().use(parsed ? [express.json()] : [(_req, _res, next) => next()], async (req, res, next) => {
        if (req.headers["x-slow"]) await (arrived.resolve(), once(res, "close"));
        next();
        passed.resolve();
      });
      const served = await serve({ agent: (turn) => void inputs.push(turn.input) }, { app });
      const socket = await openSocket(served);
      socket.write(rawPost(input("gone"), { headers: { "X-Slow": "1" } }));
      await arrived;
      socket.destroy();
      await passed;
      await post(served.url, input("here"));
      assert.deepEqual([inputs, served.logs], [["here"], []]);
    });
  }

  it("cancels every turn that was pipelined on its connection", async () => {
    const signals = [];
    const both = latch();
    const served = await serve({ agent: (turn) => (signals.push(turn.signal) === 2 && both.resolve(), latch()) });
    const socket = await openSocket(served);
    socket.write(rawPost(input({ threadId: "a" })) + rawPost(input({ threadId: "b" })));
    await both;
    await once(socket, "data");
    socket.destroy();
    await aborted(signals[0]);
    assert.equal((await openRun(served.url, input({ threadId: "b" }))).status, 200);
    assert.equal(signals[1].aborted, true);
  });

  it("rejects what the loop awaits, aborts its tools, and drops its later output quietly", async () => {
    const seen = latch();
    const { url, logs } = await serve({
      async agent(turn) {
        const execute = (_, { signal }) => aborted(signal).then(() => signal.throwIfAborted());
        const pending = [
          turn.callTool({ name: "f" }, { execute }),
          turn.callTool({ name: "deaf" }, { execute: latch }),
        ];
        await aborted(turn.signal);
        turn.text("late");
        turn.custom("late", 1);
        const later = [
          turn.pipe(["late"]),
          turn.ask({ prompt: "?" }),
          turn.drain(),
          turn.callTool({ name: "f" }, { execute }),
        ];
        seen.resolve(
          (await Promise.allSettled([...pending, ...later])).map(({ reason }) => reason === turn.signal.reason),
        );
        throw new Error("cut off");
      },
    });
    (await openRun(url, input())).abort();
    assert.deepEqual(await seen, Array(6).fill(true));
    assert.doesNotMatch(JSON.stringify(await transcript(url)), /late/);
    assert.deepEqual(logs, []);
  });

  it("is not a run that finished, failed or parked", async () => {
    const bus = createBus();
    const heard = record(bus, "cancel.request", "agui.run.end");
    const agent = (turn) =>
      ({ finish() {}, fail: assert.fail, park: () => turn.ask({ prompt: "?" }) })[turn.threadId]();
    const { url, server } = await serve({ bus, agent });
    for (const threadId of ["finish", "fail", "park"]) await post(url, input({ threadId }));
    server.closeAllConnections();
    await nextTick().then(nextTick);
    assert.deepEqual(
      heard.map(({ event, outcome = event }) => outcome),
      ["success", "error", "interrupt"],
    );
  });
});

describe("a departed turn", () => {
  it("cannot write to, park or end its successor's run", async () => {
    const { begin, url } = await manualHost();
    const old = await begin();
    old.run.abort();
    await aborted(old.turn.signal);
    const { run, turn } = await begin(input({ runId: old.turn.runId }));
    old.turn.emit("io.output", { content: "Cancelled." });
    old.turn.emit("thinking.step", { content: "hm" });
    old.turn.emit("tool.invoke", { id: "c", name: "locate", frontend: true });
    old.turn.emit("hitl.requested", { id: "q", prompt: "Still there?" });
    old.turn.emit("agent.turn.end", { result: "old" });
    await nextTick().then(nextTick);
    turn.emit("agent.turn.end", { result: "new" });
    assert.deepEqual(
      (await run.done).map(({ type, result = type }) => result),
      ["RUN_STARTED", "new"],
    );
    assert.equal((await transcript(url)).length, 1);
  });
});

describe("a thread", () => {
  it("refuses a second run as thread_busy, and the first goes on", async () => {
    const { begin, url } = await manualHost();
    const { run, turn } = await begin();
    const { status, events } = await post(url, input({ runId: "second" }));
    assert.deepEqual([status, events.map(({ runId, code }) => runId ?? code)], [200, ["second", "thread_busy"]]);
    turn.emit("io.output", { content: "first" });
    turn.emit("agent.turn.end");
    assert.equal(textOf(await run.done), "first");
    assert.deepEqual(
      (await transcript(url)).map(({ content }) => content),
      ["hi", "first"],
    );
  });

  it("takes a run that arrives just before the disconnect of the one before it", async () => {
    const { url, server } = await serve({ agent: (turn) => (turn.input === "slow" ? latch() : echo(turn)) });
    const first = await openRun(url, input("slow"));
    server.once("request", (req) => req.once("end", () => setImmediate(first.abort)));
    assert.equal((await post(url, input("next"))).text, "You said: next");
  });

  it("runs only one of many simultaneous inputs", async () => {
    const refused = latch();
    let [calls, ended] = [0, 0];
    const { url } = await serve({ agent: () => (calls++, refused) });
    const runs = await Promise.all(
      [1, 2, 3, 4].map(() => post(url, input()).finally(() => ++ended === 3 && refused.resolve())),
    );
    assert.deepEqual([calls, runs.filter(({ last }) => last.code === "thread_busy").length], [1, 3]);
  });

  it("runs beside many others, each hearing only its own text", async () => {
    const ids = Array.from({ length: 50 }, (_, index) => `[${index}]`);
    const all = latch();
    let started = 0;
    async function* agent(turn) {
      if (++started === ids.length) all.resolve();
      await all;
      for (let round = 0; round < 5; round++) yield await nextTick(turn.threadId);
    }
    const { url } = await serve({ agent });
    const runs = await Promise.all(ids.map((threadId) => post(url, input({ threadId }))));
    assert.deepEqual(
      runs.map(({ text }) => text),
      ids.map((id) => id.repeat(5)),
    );
  });
});

describe("limits.runMs", () => {
  it("cancels a turn that is still at work, and closes what it had open", async () => {
    const bus = createBus();
    const heard = record(bus, "cancel.request");
    const { last, said } = await converse({
      bus,
      agent: (turn) => (turn.text("half"), latch()),
      limits: { runMs: 20 },
    });
    assert.deepEqual(
      [last.outcome, said[0].content, heard.map(({ reason }) => reason)],
      [{ type: "cancelled" }, "half", ["timeout"]],
    );
  });
});
