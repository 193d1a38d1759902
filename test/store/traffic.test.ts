import assert from "node:assert/strict";
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import { createMemoryStore } from "../../lib/store/memory.js";
import { cluster } from "../support/replicas.js";
import { input, user } from "../support/server.js";

const THREAD = { threadId: "t" };
const callsTo = ({ line }, ...names) => line.calls.filter(({ name }) => names.includes(name));

describe("what a store is asked", () => {
  for (const durable of [false, true]) {
    it(`does not grow with the number of tokens${durable ? ", when durable" : ""}`, async () => {
      async function* model(tokens) {
        for (let count = 0; count < tokens; count++) yield (await nextTurnOfLoop(), "x".repeat(500 / tokens));
      }
      async function costOf(tokens) {
        const run = async (turn) => (await turn.pipe(() => model(tokens)), turn.ask({ prompt: "More?" }));
        const a = await cluster()({ agent: { run, durable } });
        await a.post(input());
        return callsTo(a, "commit").reduce((sum, { args }) => sum + args.length, 0);
      }
      const [few, many] = [await costOf(5), await costOf(500)];
      assert.ok(many - few < 100, `${few} bytes for 5 tokens, and ${many} for 500`);
    });
  }

  it("is only what is new, by a replica that has the thread already", async () => {
    const shared = createMemoryStore();
    const traffic = [];
    const noting = (value) => (traffic.push(value), value);
    const read = async (...args) => noting(await shared.read(...args));
    const replica = cluster({ ...shared, read, commit: (commit) => shared.commit(noting(commit)) });
    const agent = (turn) => turn.messages.length;
    const [a, b] = [await replica({ agent, history: "server" }), await replica({ agent, history: "server" })];
    await a.post(input({ messages: [user("Ancient")] }));
    await b.post(input());
    traffic.length = 0;
    assert.deepEqual([(await a.post(input())).last.result, (await b.post(input())).last.result], [3, 4]);
    assert.doesNotMatch(JSON.stringify(traffic), /content\\":\\"Ancient/);
    assert.match(JSON.stringify(traffic), /content\\":\\"hi/);
  });

  it("does not include a lease, to list, read or delete a thread", async () => {
    const shared = createMemoryStore();
    await (await cluster(shared)({ agent() {} })).post(input());
    const { router } = await cluster({ ...shared, renew: () => assert.fail("no leases") })({ agent() {} });
    assert.equal((await router.listThreads()).threads.length, 1);
    assert.deepEqual([(await router.getThread(THREAD)).name, await router.deleteThread(THREAD)], ["hi", true]);
  });
});
