import assert from "node:assert/strict";
import { routesOf } from "../support/replicas.js";
import { input, officialClient, post, serve, user } from "../support/server.js";

const THREAD = { threadId: "t" };
const largestFrameOf = ({ events }) => Math.max(...events.map((event) => JSON.stringify(event).length));

/** Reads a result of as many bytes as the user says, and returns the length of each that the model sees. */
async function reader(turn) {
  await turn.callTool({ name: "read" }, { execute: () => "x".repeat(Number(turn.input)) });
  return turn.messages.flatMap(({ role, content }) => (role === "tool" ? content.length : []));
}

describe("a thread that is larger than a client can take", () => {
  it("has no frame over 8 MB, in a run or a reload, and stays whole on the server", async () => {
    const { url, router } = await serve({ agent: reader });
    const run = await post(url, input("8500000"));
    assert.deepEqual(run.last.result, [8_500_000]);
    for (const sent of [run, await routesOf(url).connect()]) assert.ok(largestFrameOf(sent) < 8_000_000);
    assert.equal((await router.getThread(THREAD)).messages.at(-1).content.length, 8_500_000);
  });

  it("sends a long text in several frames", async () => {
    const { url } = await serve({ agent: (turn) => turn.text("x".repeat(8_500_000)) });
    const run = await post(url, input());
    assert.deepEqual([largestFrameOf(run) < 8_000_000, run.text.length], [true, 8_500_000]);
  });

  it("never has its client refused for limits.bodyBytes, and the model sees every result whole", async () => {
    const { url } = await serve({ agent: reader, limits: { bodyBytes: 100_000 } });
    const client = officialClient(url, THREAD);
    for (let turns = 1; turns <= 8; turns++)
      assert.deepEqual((await client.say("30000")).at(-1).result, Array(turns).fill(30_000));
    const results = client.messages.filter(({ role }) => role === "tool");
    assert.deepEqual([/Abridged/.test(results[0].content), results.at(-1).content.length], [true, 30_000]);
  });

  it("does not take an attachment that it sent abridged for an edit", async () => {
    const agent = (turn) => (turn.text("Seen"), turn.messages[0].content);
    const { url, router } = await serve({ agent, limits: { bodyBytes: 100_000 } });
    const source = { type: "data", value: "A".repeat(80_000), mimeType: "image/png" };
    const content = [
      { type: "text", text: "Look" },
      { type: "image", source },
    ];
    const client = officialClient(url, { ...THREAD, initialMessages: [user(content)] });
    await client.send();
    assert.match(client.messages[0].content, /^Look\n\[Abridged/);
    assert.deepEqual((await client.say("Again")).at(-1).result, content);
    assert.equal((await router.getThread(THREAD)).branches.length, 1);
  });
});
