import assert from "node:assert/strict";
import { approving, eventually } from "../../support/replicas.js";
import { input, textOf } from "../../support/server.js";
import { startFleet } from "./fleet.js";

const host = "the adapter";

function assertUnavailable({ status, error, headers }) {
  assert.deepEqual([status, error?.code, headers.has("retry-after")], [503, "store_unavailable", true]);
}

const isServing = (replica) => async () => (await replica.connect("unknown")).status === 200;
const recovery = (...replicas) => Promise.all(replicas.map((replica) => eventually(isServing(replica))));

describe("a Redis outage", () => {
  it("gets 503 for new runs and answers, and afterwards the waiting approval runs once", async () => {
    const { redis, pair, refundsOf } = await startFleet();
    const [a, b] = await pair({ host });
    const answer = approving(await a.post(input()));
    await redis.kill();
    for (const each of [a, b]) {
      assertUnavailable(await each.post(input({ threadId: "new" })));
      assertUnavailable(await each.post(answer));
    }
    assert.deepEqual(refundsOf("t"), []);

    await redis.start();
    await recovery(a, b);
    assert.deepEqual([(await b.post(answer)).text, refundsOf("t").length], ["Refunded 42.", 1]);
    // Both mailboxes are open again.
    const asked = await a.post(input({ threadId: "new" }));
    await b.post(approving(asked, { threadId: "new" }));
    assert.deepEqual(refundsOf("new"), ["a"]);
  });

  it("that loses the data loses the turn, and runs nothing", async () => {
    const { redis, pair, refundsOf } = await startFleet({ durable: false });
    const [a, b] = await pair({ host });
    const answer = approving(await a.post(input()));
    await redis.kill();
    await redis.start();
    await recovery(a, b);
    for (const each of [a, b]) assert.equal((await each.post(answer)).last.code, "turn_lost");
    assert.deepEqual(refundsOf("t"), []);
  });

  it("ends a relayed stream, and sends no question until it has been stored", async () => {
    const { redis, pair } = await startFleet();
    const [a, b] = await pair({ host, puppet: true });
    const run = await a.begin();
    const tab = await b.follow("t");
    await redis.kill();
    assert.equal((await tab.done).at(-1).type, "RUN_ERROR");
    await a.command("text", "two");
    await a.command("ask");
    assert.deepEqual([textOf(await run.done), run.events.at(-1).code], ["One two", "store_unavailable"]);

    await redis.start();
    await recovery(a, b);
    assert.equal((await b.connect("t")).interrupts[0].message, "Name?");
  });

  it("in which Redis hangs gets 503 too, and the thread is usable afterwards", async () => {
    const { redis, pair, refundsOf } = await startFleet();
    const [a, b] = await pair({ host });
    const answer = approving(await a.post(input()));
    await recovery(b);
    redis.signal("SIGSTOP");
    const refused = await Promise.all([a.post(answer), b.post(answer), b.post(input({ threadId: "new" }))]);
    refused.forEach(assertUnavailable);
    redis.signal("SIGCONT");
    assert.deepEqual([(await b.post(answer)).text, refundsOf("t").length], ["Refunded 42.", 1]);
    assert.equal((await a.post(input({ threadId: "new" }))).interrupts.length, 1);
  });
});
