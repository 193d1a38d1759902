import assert from "node:assert/strict";
import fc from "fast-check";
import { applyPatch } from "../../lib/protocol/patch.js";
import { inPieces } from "../../lib/protocol/pieces.js";
import { connecting } from "../support/replicas.js";
import { officialClient, post, serve } from "../support/server.js";

const MB = 1_000_000;
const largest = (events) => Math.max(...events.map((event) => Buffer.byteLength(JSON.stringify(event))));

describe("an event that is too large for a client", function () {
  this.timeout(20_000);

  it("goes in pieces if it is state, when it is set and on a reload", async () => {
    const pages = Array.from({ length: 11 }, (_, page) => ({ "a/b": page, text: "x".repeat(MB) }));
    const { url } = await serve({ agent: (turn) => turn.state.set("pages", pages) });
    const client = officialClient(url, { threadId: "t" });
    assert.ok(largest(await client.say("hi")) < 8 * MB);
    assert.deepEqual(client.state, { pages });

    const tab = officialClient(`${url}/agent/default/connect`, { threadId: "t" });
    assert.ok(largest(await tab.send()) < 8 * MB);
    assert.deepEqual(tab.state, { pages });
  });

  it("is refused if it cannot be split, and the turn goes on", async () => {
    const text = "x".repeat(8 * MB);
    const { url, logs } = await serve({
      agent(turn) {
        turn.custom("file", text);
        assert.throws(() => turn.state.set("file", text), /could not be applied/);
        turn.text("Done");
      },
    });
    const { events, text: said } = await post(url, connecting());
    assert.equal(said, "Done");
    assert.ok(largest(events) < 1000);
    assert.deepEqual(
      logs.map(({ err }) => err.message.replace(/ of about.*/, "")),
      ["CUSTOM holds a value", "STATE_DELTA holds a value"],
    );
  });

  it("fails the turn if it is the result", async () => {
    const { url, logs } = await serve({ agent: () => ({ file: "x".repeat(8 * MB) }) });
    assert.equal((await post(url, connecting())).last.code, "agent_error");
    assert.match(logs[0].err.message, /the result is about 8 MB/);
  });

  it("leaves the same state in pieces as whole", () => {
    const plain = (value) => JSON.parse(JSON.stringify(value));
    const apply = (state, event) => ("snapshot" in event ? event.snapshot : applyPatch(state, event.delta));
    const events = fc.jsonValue({ depthSize: "medium" }).chain((value) =>
      fc.constantFrom(
        { type: "STATE_SNAPSHOT", snapshot: value },
        ...["/list/0", "/list/-", "/new"].map((path) => ({
          type: "STATE_DELTA",
          delta: [{ op: "add", path, value }],
        })),
      ),
    );
    fc.assert(
      fc.property(events, fc.integer({ min: 20, max: 200 }), (event, maxBytes) => {
        const pieces = plain(inPieces(plain(event), maxBytes));
        assert.deepEqual(pieces.reduce(apply, { list: [1] }), apply({ list: [1] }, plain(event)));
      }),
    );
  });
});
