import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { request } from "node:http";
import { setImmediate as nextTick } from "node:timers/promises";
import compression from "compression";
import express from "express";
import { aborted, latch } from "../support/core.js";
import { input, openRun, post, serve } from "../support/server.js";

const MB = 1e6;
const PIECE = "x".repeat(10_000);
/** More than the buffers of a loopback connection hold. */
const PIECES = 2400;

/** Serves the options to a client that reads nothing until the test does. */
async function stalled(options, middleware = []) {
  const served = latch();
  const app = express().use(...middleware, (_req, res, next) => (served.resolve(res), next()));
  const { url, logs } = await serve(options, { app });
  const sent = request(url, { method: "POST", headers: { "content-type": "application/json" } }).on("error", () => {});
  const [response] = await once(sent.end(JSON.stringify(input())), "response");
  return { url, logs, response: response.on("error", () => {}), res: await served };
}

/** Resolves once the response is backed up and `progress()` has stopped changing. */
async function standstill(res, progress) {
  for (let still = 0, last; still < 50; last = progress(), await nextTick())
    still = res.writableLength > 0 && progress() === last ? still + 1 : 0;
}

const PRODUCERS = {
  "a generator": (source) => ({ agent: source }),
  pipe: (source) => ({ agent: async (turn) => void (await turn.pipe(source())) }),
  "a loop that awaits drain()": (source) => ({
    async agent(turn) {
      for await (const piece of source()) await (turn.text(piece), turn.drain());
    },
  }),
  "a bus listener that watches live.congested": (source) => ({
    bus: new EventEmitter().on("io.input", async ({ emit, live }) => {
      for await (const content of source()) {
        if (live.ended) break;
        emit("llm.stream.chunk", { content });
        if (live.congested) await live.drain();
      }
      emit("agent.turn.end");
    }),
  }),
};

function counted() {
  const progress = { made: 0, closed: latch(), source };
  async function* source() {
    try {
      for (; progress.made < PIECES; progress.made++) yield PIECE;
    } finally {
      progress.closed.resolve();
    }
  }
  return progress;
}

describe("a client that stops reading", () => {
  for (const [name, produce, middleware] of [
    ...Object.entries(PRODUCERS),
    ["a generator behind compression()", PRODUCERS["a generator"], [compression()]],
  ]) {
    it(`pauses ${name} with under 2 MB unsent, and gets everything when it reads again`, async () => {
      const progress = counted();
      const { response, res } = await stalled(produce(progress.source), middleware);
      await standstill(res, () => progress.made);
      assert.ok(progress.made < PIECES);
      const taken = res.socket.bytesWritten - res.writableLength;
      assert.ok(progress.made * PIECE.length - taken < 2 * MB);
      const text = Buffer.concat(await response.toArray()).toString();
      assert.equal(text.match(/(?<="delta":")x+/g).join("").length, PIECES * PIECE.length);
      assert.match(text.slice(-200), /RUN_FINISHED/);
    });
  }

  for (const [name, produce] of Object.entries(PRODUCERS)) {
    it(`releases ${name} when it disconnects`, async () => {
      const progress = counted();
      const { response, res } = await stalled(produce(progress.source));
      await standstill(res, () => progress.made);
      response.destroy();
      await progress.closed;
      assert.ok(progress.made < PIECES);
    });
  }

  it("holds up no other thread", async () => {
    const progress = counted();
    const { url, res } = await stalled({ agent: (turn) => (turn.threadId === "t" ? progress.source() : "served") });
    await standstill(res, () => progress.made);
    assert.equal((await post(url, input({ threadId: "other" }))).last.result, "served");
  });

  it("counts as dead past limits.bufferedBytes, when the loop ignores backpressure", async () => {
    const bus = new EventEmitter();
    const cancelled = once(bus, "cancel.request");
    const made = latch();
    const agent = async (turn) => {
      let count = 0;
      for (; count < PIECES && !turn.signal.aborted; count++) await (turn.text(PIECE), nextTick());
      made.resolve(count);
    };
    const { res } = await stalled({ bus, agent, limits: { bufferedBytes: MB } });
    assert.ok((await made) < PIECES / 2);
    assert.deepEqual([(await cancelled)[0].reason, res.destroyed], ["disconnect", true]);
  });

  it("is given up after limits.detachedMs, when the loop is waiting for it", async () => {
    const progress = counted();
    const turn = latch();
    const { res } = await stalled({
      agent: (own) => (turn.resolve(own), progress.source()),
      limits: { detachedMs: 100 },
    });
    await aborted((await turn).signal);
    await progress.closed;
    assert.ok(res.destroyed);
  });

  it("does not keep a finished response for longer than limits.detachedMs", async () => {
    const { res } = await stalled({ agent: (turn) => turn.text(PIECE.repeat(PIECES)), limits: { detachedMs: 50 } });
    if (!res.destroyed) await once(res, "close");
    assert.ok(res.req.socket.destroyed);
  });
});

describe("a client that keeps reading", () => {
  it("gets one event that is larger than limits.bufferedBytes, and what follows it", async () => {
    const agent = async (turn) => (turn.custom("big", PIECE.repeat(800)), await nextTick(), turn.text("a"), nextTick());
    const { text, last } = await post((await serve({ agent, limits: { bufferedBytes: 100_000 } })).url, input());
    assert.deepEqual([text, last.type], ["a", "RUN_FINISHED"]);
  });

  it("does not let an endless generator starve the host", async () => {
    let served = false;
    async function* agent(turn) {
      served ||= turn.threadId === "other";
      while (!served) yield "xxxxxxxxxx";
    }
    const { url } = await serve({ agent });
    const runs = await Promise.all([post(url, input()), post(url, input({ threadId: "other" }))]);
    for (const { last } of runs) assert.equal(last.type, "RUN_FINISHED");
  });
});

describe("a turn with no stream", () => {
  it("does not let an always ready generator starve the host", async () => {
    const [detached, outcome] = [latch(), latch()];
    async function* agent() {
      await detached;
      let turned = false;
      setImmediate(() => (turned = true));
      for (let count = 0; count < PIECES && !turned; count++) yield PIECE;
      outcome.resolve(turned);
    }
    const { url, server } = await serve({ agent });
    server.once("request", (_req, res) => res.once("close", detached.resolve));
    (await openRun(`${url}/agent/default/run`, input())).abort();
    assert.equal(await outcome, true);
  });
});
