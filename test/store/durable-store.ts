import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { mock } from "node:test";
import { threadStoreContract } from "../../lib/testing/index.js";
import { eventually } from "../support/replicas.js";
import { closeServers } from "../support/server.js";
import { finishThreads, office, people, startThreads } from "./office.js";

/** Soon after the fixtures of format 2 were written, when none of their waits had run out. */
const FIXTURE_TIME = Date.parse("2027-01-04T18:00:00Z");

/**
 * Specifies what every store that outlasts its process does. `start` resolves to a backend:
 * - `open(options)` gives a store on a connection of its own, and `reset()` closes them all and empties the backend.
 * - `rows()` gives a text for each row or key that it holds, but for leases and the tables' version.
 * - `dump()` gives all of it as a file like its `fixture`, which `load(text)` takes.
 * - `down()` and `up()` begin and end an outage, and `remove()` is its end.
 */
export function describeDurableStore(title, start) {
  describe(title, () => {
    let backend;
    before(async () => (backend = await start()));
    afterEach(async () => (await closeServers(), mock.restoreAll(), backend.reset()));
    after(() => backend.remove());
    const open = () => backend.open();

    for (const { name, run } of threadStoreContract(open)) it(name, run);

    it("is set up by replicas that start together", async () => {
      const { replica } = office(open);
      const replicas = await Promise.all([1, 2, 3, 4].map(() => replica()));
      const runs = await Promise.all(replicas.map(({ say }, n) => say(`t${n}`, "Hello")));
      assert.deepEqual(
        [runs.map(({ text }) => text), replicas.flatMap(({ logs }) => logs)],
        [Array(4).fill("Hello"), []],
      );
    });

    for (const [how, leave] of Object.entries({ "still holds": () => {}, "has left": (first) => first.close() })) {
      it(`lets a replica finish the turns that another ${how}, with any text intact`, async () => {
        const { replica, effects } = office(open);
        const first = await replica();
        await startThreads(first);
        await leave(first);
        await finishThreads(await replica(), effects);
      });
    }

    it("opens its fixture of format 2, and finishes every turn in it", async () => {
      const fixture = new URL(`format-2/${backend.fixture}`, import.meta.url);
      if (process.env.AGUI_WRITE_FIXTURES && !existsSync(fixture)) {
        const writer = await office(open).replica();
        await startThreads(writer);
        await writer.close();
        writeFileSync(fixture, await backend.dump());
        await backend.reset();
      }
      const { now } = Date;
      const ageMs = now() - FIXTURE_TIME;
      mock.method(Date, "now", () => now() - ageMs);
      await backend.load(readFileSync(fixture, "utf8"));
      const { replica, effects } = office(open);
      await finishThreads(await replica(), effects);
    });

    it("keeps nothing of a person after deleteThreads but tombstones, and all of everyone else's", async () => {
      const { replica } = office(open);
      const [a, b] = [await replica(), await replica()];
      await a.say("kept", "Bob's words", "bob");
      const bobs = await backend.rows();
      await startThreads(a);
      await b.router.updateThread({ threadId: "chat", principal: people.ada }, { name: "Private", archived: true });
      assert.match((await backend.rows()).join(), /ada\.lovelace/);

      assert.equal(await b.router.deleteThreads({ principal: people.ada }), 4);
      for (const each of [a, b]) await each.close();
      const rows = await backend.rows();
      const left = rows.filter((row) => !bobs.includes(row));
      assert.deepEqual([left.length, rows.length], [4, bobs.length + 4], left.join("\n"));
      for (const row of left) {
        assert.match(row, /\{"format":2,"forgotten":\[("[\w-]+",?)+\]\}/);
        assert.doesNotMatch(row, /ada\.lovelace|refund|nul |Private|\/(threads|archived|inbox|requests)/);
      }
    });

    it("forgets a thread after ttlMs, and keeps one that waits for longer", async () => {
      const { say, reply, read, router } = await office(() => backend.open({ ttlMs: 1000 })).replica();
      const asked = await say("waiting", "refund 10");
      await say("idle", "Soon forgotten");
      await eventually(async () => !/Soon forgotten/.test(await backend.rows()));
      const { threads } = await router.listThreads({ principal: people.ada });
      assert.deepEqual([await read("idle"), threads.map(({ id }) => id)], [undefined, ["waiting"]]);
      assert.equal((await reply("waiting", asked, "Broken")).interrupts[0].reason, "tool_call");
    });

    it("answers 503 while it is down, writes nothing by halves, and goes on afterwards", async () => {
      const { replica, effects } = office(open);
      const [a, b] = [await replica(), await replica()];
      await startThreads(a);
      const [asked, [request], done] = [await a.asking("approval"), await b.inbox(), [...effects]];
      await backend.down();
      const refused = await Promise.all([
        a.say("new", "refund 30", "bob"),
        b.say("newer", "refund 30", "bob"),
        b.approve("approval", asked),
        ...[
          b.router.answer(request.id, { by: people.meg, payload: { approved: true } }),
          b.router.deleteThread({ threadId: "chat", principal: people.ada }),
        ].map((call) => call.catch((error) => ({ status: error.status, error }))),
      ]).finally(backend.up);
      assert.deepEqual(
        [refused.map(({ status, error }) => `${status} ${error?.code}`), effects],
        [Array(5).fill("503 store_unavailable"), done],
      );

      for (const each of [a, b]) await eventually(async () => (await each.say("t", "Back?", "bob")).text === "Back?");
      // A commit that was refused may still land, and then it is all there: the message, and that its turn failed.
      for (const threadId of ["new", "newer"]) {
        let thread;
        await eventually(async () => (thread = await b.read(threadId, "bob"))?.lastTurn.status !== "running");
        if (thread) assert.deepEqual([thread.messages[0].content, thread.lastTurn.status], ["refund 30", "error"]);
      }
      assert.deepEqual(effects, done);
      await finishThreads(b, effects);
    });
  });
}
