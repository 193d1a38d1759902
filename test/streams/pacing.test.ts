import assert from "node:assert/strict";
import { setImmediate as nextTick } from "node:timers/promises";
import express from "express";
import { converse, latch, ofType } from "../support/core.js";
import { input, openRun, post, serve, textOf } from "../support/server.js";

const deltas = (events, type = "TEXT_MESSAGE_CONTENT") => ofType(events, type).map(({ delta }) => delta);

/** Serves the options, keeping each piece of text that is written to a response. */
async function watched(options) {
  const writes = [];
  const app = express().use((_req, res, next) => {
    const write = res.write;
    res.write = (text) => (writes.push(text), write.call(res, text));
    next();
  });
  return { ...(await serve(options, { app })), writes };
}

/** Reads a response until `enough(text so far)`, then calls `release` and reads the rest. */
async function readText(url, enough, release) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(input()),
  });
  let text = "";
  for await (const piece of response.body.pipeThrough(new TextDecoderStream())) if (enough((text += piece))) release();
  return text;
}

describe("writing a stream", () => {
  it("sends RUN_STARTED before the agent has said anything", async () => {
    const run = await openRun((await serve({ agent: () => latch() })).url, input());
    assert.equal((await run.until("RUN_STARTED")).threadId, "t");
  });

  it("makes one write of a burst, and one event of its adjacent deltas", async () => {
    const { url, writes } = await watched({
      async agent(turn) {
        for (let index = 0; index < 1000; index++) turn.text(`${index} `);
        turn.custom("done", 1);
        await nextTick();
      },
    });
    const { events } = await post(url, input());
    assert.deepEqual(deltas(events), [Array.from({ length: 1000 }, (_, index) => `${index} `).join("")]);
    assert.equal(writes.length, 1);
  });

  it("writes each delta in the turn of the event loop that produced it", async () => {
    const { url, writes } = await watched({
      async agent(turn) {
        const written = [];
        for (const delta of ["one", "two", "three"]) {
          turn.text(delta);
          await nextTick();
          written.push(writes.at(-1).includes(delta));
        }
        return written;
      },
    });
    assert.deepEqual((await post(url, input())).last.result, [true, true, true]);
  });

  it("never merges across another event, another message or another call", async () => {
    const { events, said } = await converse((turn) => {
      turn.text("a");
      turn.custom("between", 1);
      turn.text("b");
      turn.endMessage();
      turn.text("c");
      for (const toolCallId of "xy") turn.emit({ type: "TOOL_CALL_START", toolCallId, toolCallName: "f" });
      for (const toolCallId of "xxyx") turn.emit({ type: "TOOL_CALL_ARGS", toolCallId, delta: toolCallId });
    });
    assert.deepEqual(
      [deltas(events), deltas(events, "TOOL_CALL_ARGS")],
      [
        ["a", "b", "c"],
        ["xx", "y", "x"],
      ],
    );
    assert.deepEqual(
      said.map(({ content }) => content),
      ["ab", "c"],
    );
  });

  it("keeps a delta with metadata or a timestamp as it is", async () => {
    const content = (delta, more) => ({ type: "TEXT_MESSAGE_CONTENT", messageId: "m", delta, ...more });
    const sent = [content("a"), content("b", { metadata: { k: 1 } }), content("c", { timestamp: 5 }), content("d")];
    const { events } = await converse((turn) => turn.pipe([{ type: "TEXT_MESSAGE_START", messageId: "m" }, ...sent]));
    assert.deepEqual(ofType(events, "TEXT_MESSAGE_CONTENT"), sent);
  });
});

describe("flushIntervalMs", () => {
  it("holds deltas back to merge them, until any other event or the end", async () => {
    const { url } = await serve({
      flushIntervalMs: 60_000,
      async agent(turn) {
        for (const delta of "abcd") await (turn.text(delta), nextTick());
        await (turn.custom("now", 1), nextTick());
        for (const delta of "ef") await (turn.text(delta), nextTick());
      },
    });
    assert.deepEqual(deltas((await post(url, input())).events), ["a", "bcd", "ef"]);
  });

  it("sends what it holds when the interval is up", async () => {
    const agent = async (turn) => (turn.text("a"), await nextTick(), turn.text("b"), latch());
    const run = await openRun((await serve({ agent, flushIntervalMs: 20 })).url, input());
    await run.until(({ delta }) => delta === "b");
    assert.equal(textOf(run.events), "ab");
  });

  it("does not make a fast generator wait for the interval", async () => {
    async function* agent() {
      for (let index = 0; index < 100; index++) yield "x".repeat(10_000);
    }
    assert.equal((await post((await serve({ agent, flushIntervalMs: 60_000 })).url, input())).text.length, 1e6);
  });
});

describe("heartbeats", () => {
  const count = (text) => text.match(/^:.*\n\n/gm)?.length ?? 0;

  it("are comments, sent for as long as the agent is quiet", async () => {
    const heard = latch();
    const { url } = await serve({
      heartbeatMs: 20,
      agent: async (turn) => (turn.text("a"), await heard, turn.text("b")),
    });
    const text = await readText(url, (text) => count(text) >= 3, heard.resolve);
    assert.match(text, /"delta":"a"\}\n\n(:\n\n){3,}data: .*"delta":"b"/);
  });

  it("are ignored by the official client", async () => {
    const agent = async (turn) => (turn.text("a"), await new Promise((wake) => setTimeout(wake, 50)), turn.text("b"));
    assert.equal((await converse({ agent, heartbeatMs: 5 })).said[0].content, "ab");
  });

  it("still go out on a later stream, after the router has been idle", async () => {
    const heard = latch();
    const { url } = await serve({ heartbeatMs: 8, agent: (turn) => (turn.input === "quick" ? undefined : heard) });
    await post(url, input("quick"));
    await new Promise((wake) => setTimeout(wake, 20));
    assert.ok(count(await readText(url, count, heard.resolve)) > 0);
  });

  for (const [heartbeatMs, quietMs, expected] of [
    [undefined, 14_000, 0],
    [undefined, 15_000, 1],
    [0, 1e6, 0],
  ]) {
    it(`number ${expected} after ${quietMs} ms of silence, with heartbeatMs ${heartbeatMs}`, async () => {
      const { now } = Date;
      // A short detachedMs makes the router look at its streams often, so that only the clock has to be moved.
      const agent = async (turn) => {
        await turn.drain();
        Date.now = () => now() + quietMs;
        await new Promise((wake) => setTimeout(wake, 30));
      };
      const { url, writes } = await watched({ agent, heartbeatMs, limits: { detachedMs: 20 } });
      await post(url, input()).finally(() => (Date.now = now));
      assert.equal(count(writes.join("")), expected);
    });
  }
});
