import assert from "node:assert/strict";
import { approving, as, auth } from "../../support/replicas.js";
import { input, textOf } from "../../support/server.js";
import { startFleet } from "./fleet.js";

const host = "the adapter";

/** One for each process every two seconds, however many runs it has. */
const isRenewal = (command) => /"SET" "agui:lease:/.test(command);

describe("what Redis is sent", () => {
  it("is 3 commands for a plain run, however many tokens it streams", async () => {
    const { redis, replica } = await startFleet();
    const a = await replica("a", { host, puppet: true });
    // The first request also opens the process's mailbox.
    await a.connect("unknown");
    const commandsSince = await redis.watch();
    const counts = [];
    for (const tokens of [1, 2000]) {
      const run = await a.begin();
      await a.command("flood", tokens, 1);
      await a.command("end");
      assert.equal(textOf(await run.done), `One ${"x".repeat(tokens)}`);
      counts.push((await commandsSince()).filter((command) => !isRenewal(command)).length);
    }
    assert.deepEqual(counts, [3, 3]);
  });

  it("has no credential, in a key, a record or a relayed request", async () => {
    const { redis, pair } = await startFleet();
    const commandsSince = await redis.watch();
    const [a, b] = await pair({ host, options: { auth } });
    const headers = { ...as("ada"), cookie: "session=ada-cookie" };
    const asked = await a.post(input(), headers);
    await b.connect("t", headers);
    assert.equal((await b.post(approving(asked), headers)).text, "Refunded 42.");
    await a.post(input(), headers);
    assert.equal(await b.client.stop("t", { headers }), true);

    const commands = (await commandsSince()).join("\n");
    assert.match(commands, /"PUBLISH".*ada/);
    assert.match(commands, /"EVAL".*Refunded 42/);
    assert.doesNotMatch(commands, /ada-token|ada-cookie|bearer/i);
  });

  it("leaves no trace of a deleted thread", async () => {
    const { redis, pair } = await startFleet();
    const [a, b] = await pair({ host });
    const client = await redis.connect();
    await a.post(input());
    assert.equal((await client.keys("agui:thread:*")).length, 1);
    assert.equal(await b.command("deleteThread", "t"), true);
    assert.deepEqual(await client.keys("agui:thread:*"), []);
  });
});
