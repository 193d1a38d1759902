import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import express from "express";
import { createBus } from "../../lib/index.js";
import { createMemoryStore } from "../../lib/store/memory.js";
import { aborted, latch } from "../support/core.js";
import { cluster, connecting, eventually, layouts, unreadResponse } from "../support/replicas.js";
import { input, openRun, post, serve, user } from "../support/server.js";

const agent = (turn) => turn.text("ok");
const KB = 1024;

/** Sends all of a body but its last byte. */
function upload(url, body, headers = { "content-length": body.length }) {
  const sending = request(url, { method: "POST", headers: { "content-type": "application/json", ...headers } });
  sending.on("error", () => {});
  sending.write(body.slice(0, -1));
  const status = once(sending, "response").then(([response]) => response.resume().statusCode);
  status.catch(() => {});
  return { status, finish: () => (sending.end(body.slice(-1)), status), abort: () => sending.destroy() };
}

describe("a body that is still being read", () => {
  const limits = { memoryBytes: 2800 * KB, bodyBytes: 700 * KB, bufferedBytes: KB };
  const large = (threadId) => JSON.stringify(input({ threadId, padding: "x".repeat(600 * KB) }));

  for (const [framing, headers] of [
    ["a length", undefined],
    ["chunks", {}],
  ]) {
    it(`counts against the limit on data in transit, when it comes with ${framing}`, async () => {
      const { url } = await serve({ agent, limits });
      const uploads = [..."abcde"].map((threadId) => upload(url, large(threadId), headers));
      const refused = await Promise.race(uploads.map(({ status }, index) => status.then(() => index)));
      assert.equal(await uploads[refused].status, 503);
      assert.equal(await uploads[(refused + 1) % 5].finish(), 200);
    });
  }

  it("is refused as soon as it passes bodyBytes, and then holds nothing", async () => {
    const { url } = await serve({ agent, limits });
    assert.equal(await upload(url, " ".repeat(3000 * KB), {}).status, 413);
    assert.equal(await upload(url, large("a")).finish(), 200);
  });

  it("stops counting when its client goes", async () => {
    const { url, server } = await serve({ agent, limits });
    for (const threadId of "abcef") {
      const going = upload(url, large(threadId));
      const [, response] = await once(server, "request");
      going.abort();
      await once(response, "close");
    }
    assert.equal(await upload(url, large("d")).finish(), 200);
  });
});

describe("a body that has been read", () => {
  const limits = { memoryBytes: 2800 * KB, bodyBytes: 700 * KB, bufferedBytes: KB };
  const large = () => input({ messages: [], forwardedProps: "x".repeat(600 * KB) });

  it("counts while it waits for its thread", async () => {
    const [gated, opened] = [latch(), latch()];
    const bus = createBus().on("before:io.input", ({ waitUntil }) => (gated.resolve(), waitUntil(opened)));
    const { url } = await serve({ agent, bus, limits });
    const first = post(url, input());
    await gated;
    const waiting = [1, 2, 3, 4, 5].map(() => post(`${url}/agent/default/connect`, large()));
    assert.equal((await Promise.race(waiting)).status, 503);
    opened.resolve();
    await Promise.all([first, ...waiting]);
    assert.equal((await post(`${url}/agent/default/connect`, large())).status, 200);
  });

  it("is not held by the stream that follows a run", async () => {
    const requests = [];
    const app = express().use((req, _res, next) => (requests.push(req), next()));
    const { url } = await serve({ agent: () => latch(), limits }, { app });
    await openRun(url, input());
    for (let tab = 0; tab < 6; tab++)
      assert.equal((await openRun(`${url}/agent/default/connect`, large())).status, 200);
    assert.ok(requests.every(({ body }) => body === undefined));
  });

  it("counts for as long as that stream, when it is the host's to keep", async () => {
    const app = express().use(express.json({ limit: "1mb" }));
    const { url } = await serve({ agent: () => latch(), limits }, { app });
    const follow = () => openRun(`${url}/agent/default/connect`, large());
    await openRun(url, input());
    const tabs = [await follow(), await follow(), await follow(), await follow(), await follow()];
    assert.deepEqual(
      tabs.map(({ status }) => status),
      [200, 200, 200, 200, 503],
    );
    tabs[0].abort();
    await eventually(async () => (await follow()).status === 200);
  });
});

describe("a response that is not being read", () => {
  const limits = { memoryBytes: 32_000 * KB, bodyBytes: 12_000 * KB, bufferedBytes: KB };
  const large = () => input("x".repeat(5800 * KB));
  const reload = ({ url }) => unreadResponse(`${url}/agent/default/connect`, connecting());
  const asking = (turn) => (turn.threadId === "t" ? turn.ask({ prompt: "Go on?" }) : agent(turn));

  for (const [where, layout] of Object.entries(layouts)) {
    it(`counts too, so that reloading cannot copy a large thread without end, ${where}`, async () => {
      const { home, entry } = await layout({ agent: asking, limits });
      await home.post(large());
      const statuses = [];
      for (let copies = 0; copies < 30; copies++) statuses.push((await reload(entry)).statusCode);
      assert.deepEqual([statuses[0], statuses.at(-1)], [200, 503]);
      assert.equal((await home.post(input({ threadId: "other" }))).text, "ok");
    });
  }

  it("counts on the replica that holds the thread, until the store has taken it", async () => {
    const shared = createMemoryStore();
    const taken = latch();
    const slowly = async (holder, message) => (message.length > 30 * KB && (await taken), shared.send(holder, message));
    const replica = cluster({ ...shared, send: slowly });
    const [home, entry] = [await replica({ agent: asking, limits }), await replica({ agent })];
    await home.post(large());
    const reloads = Array.from({ length: 12 }, () => reload(entry));
    assert.equal((await Promise.race(reloads)).statusCode, 503);
    taken.resolve();
    await Promise.allSettled(reloads);
  });

  it("is dropped, and its turn cancelled, when there is no room for what the agent says", async () => {
    const limits = { memoryBytes: 80_000 * KB, bodyBytes: KB, bufferedBytes: 10_000 * KB };
    const cancelled = latch();
    const { url } = await serve({
      limits,
      async agent(turn) {
        await turn.drain();
        for (let part = 0; part < 5; part++) turn.custom("large", "x".repeat(5000 * KB));
        await aborted(turn.signal);
        cancelled.resolve(turn.threadId);
      },
    });
    await once(await unreadResponse(url, input({ threadId: "first" })), "readable");
    await unreadResponse(url, input({ threadId: "second" }));
    assert.equal(await cancelled, "second");
  });
});

describe("limits.jsonValues", () => {
  it("refuses a body with more structure than that, before parsing it", async () => {
    const { url } = await serve({ agent, limits: { jsonValues: 100 } });
    const response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: "[".repeat(300),
    });
    assert.equal(response.status, 413);
    assert.match((await response.json()).error.message, /limits\.jsonValues/);
  });

  it("does not count what is inside strings", async () => {
    const { url } = await serve({ agent, limits: { jsonValues: 100 } });
    const { text } = await post(url, input({ messages: [user('\\"{[,'.repeat(500))] }));
    assert.equal(text, "ok");
  });
});
