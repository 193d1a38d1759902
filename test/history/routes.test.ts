import assert from "node:assert/strict";
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import { createMemoryStore } from "../../lib/store/memory.js";
import { cluster, latch } from "../support/replicas.js";
import { adasThread, as, call, office, people } from "../support/office.js";
import { input, user } from "../support/server.js";

const idsOf = ({ threads }) => threads.map(({ id }) => id);
const contentsOf = ({ messages }) => messages.map(({ content }) => content);

async function withThreads(ids, options?) {
  const a = await office(options).start();
  for (const threadId of ids) {
    await a.post(input({ threadId, messages: [user(`About ${threadId}`)] }), as("ada"));
    // Threads that share a millisecond have no order.
    for (const then = Date.now(); Date.now() === then;);
  }
  return Object.assign(a, { ada: (...request) => call(a, "ada", ...request) });
}

describe("the thread routes", () => {
  it("list a caller's own threads, newest first, a page at a time", async () => {
    const a = await withThreads(["one", "two", "a/b é"]);
    const first = await a.ada("GET", "/threads?limit=2");
    const second = await a.ada("GET", `/threads?limit=2&cursor=${first.nextCursor}`);
    assert.deepEqual([idsOf(first), idsOf(second), second.nextCursor], [["a/b é", "two"], ["one"], null]);
    assert.equal((await a.ada("GET", `/threads/${encodeURIComponent("a/b é")}`)).name, "About a/b é");
    assert.deepEqual(idsOf(await call(a, "bob", "GET", "/threads")), []);
  });

  it("rename and archive", async () => {
    const a = await withThreads(["one", "two"]);
    assert.equal((await a.ada("PATCH", "/threads/one", { name: "Mine" })).name, "Mine");
    await a.ada("POST", "/threads/two/archive", {});
    assert.deepEqual(idsOf(await a.ada("GET", "/threads")), ["one"]);
    assert.deepEqual(idsOf(await a.ada("GET", "/threads?includeArchived=true")).sort(), ["one", "two"]);
  });

  it("name a thread after its first user message, until it is renamed", async () => {
    const a = await withThreads(["t"]);
    await a.say("Second");
    const { status, threads } = await a.ada("GET", "/threads");
    const [{ createdAt, updatedAt, lastRunAt, ...listed }] = threads;
    assert.deepEqual([status, listed], [200, { id: "t", agentId: "default", name: "About t", archived: false }]);
    assert.ok(createdAt < updatedAt && updatedAt === new Date(lastRunAt).toISOString());
    await a.router.updateThread(adasThread, { name: "Mine" });
    await a.say("Third");
    assert.equal((await a.thread()).name, "Mine");
  });

  it("give the messages a page at a time, and the state", async () => {
    const a = await withThreads(["t"], { agent: { run: (turn) => (turn.state.set("n", 1), turn.text("Ok")) } });
    await a.say("Second");
    const last = await a.ada("GET", "/threads/t/messages?limit=3");
    const first = await a.ada("GET", `/threads/t/messages?limit=3&before=${last.messages[0].id}`);
    assert.deepEqual([contentsOf(last), last.truncated], [["Ok", "Second", "Ok"], true]);
    assert.deepEqual([contentsOf(first), first.truncated], [["About t"], false]);
    assert.deepEqual((await a.ada("GET", "/threads/t/state")).state, { n: 1 });
  });

  it("delete", async () => {
    const a = await withThreads(["one", "two"]);
    assert.equal((await a.ada("DELETE", "/threads/one")).status, 200);
    assert.deepEqual(idsOf(await a.ada("GET", "/threads")), ["two"]);
  });

  it("give someone else's thread the 404 of one that does not exist", async () => {
    const a = await withThreads(["t"]);
    for (const [method, body] of [["GET"], ["PATCH", { name: "x" }], ["DELETE"]])
      assert.deepEqual(await call(a, "bob", method, "/threads/t", body), await a.ada(method, "/threads/none", body));
    assert.deepEqual([(await a.ada("GET", "/threads/none")).status, (await a.thread()).name], [404, "About t"]);
  });

  for (const [field, ...request] of [
    ["cursor", "GET", "/threads?cursor=junk"],
    ["limit", "GET", "/threads?limit=0"],
    ["limit", "GET", "/inbox?limit=many"],
    ["name", "PATCH", "/threads/t", { name: "" }],
    ["branch", "PATCH", "/threads/t", { branch: "none" }],
    ["branch", "GET", "/threads/t?branch=none"],
    ["before", "GET", "/threads/t?before=none"],
  ]) {
    it(`name a bad ${field} in ${request[0]} ${request[1]}`, async () => {
      const { status, error } = await (await withThreads(["t"])).ada(...request);
      assert.deepEqual([status, error.message.includes(field)], [400, true], error.message);
    });
  }

  it("answer 503 while the store is down, and change nothing", async () => {
    const a = await withThreads(["t"]);
    a.line.cut();
    for (const request of [
      ["GET", "/threads"],
      ["PATCH", "/threads/t", { name: "x" }],
      ["DELETE", "/threads/t"],
    ])
      assert.equal((await a.ada(...request)).status, 503);
    a.line.mend();
    assert.equal((await a.thread()).name, "About t");
  });
});

describe("router.authenticate", () => {
  it("gives the host's own route the caller, or a refusal to send", async () => {
    const { router } = await office().start();
    const request = (headers) => ({ method: "GET", headers, socket: {} });
    assert.equal((await router.authenticate(request(as("ada")))).id, "ada");
    const { status, headers } = await router.authenticate(request({})).catch((refusal) => refusal);
    assert.deepEqual([status, new Headers(headers).get("www-authenticate")], [401, 'Bearer realm="agui"']);
  });
});

describe("a read that is under way while a turn commits and ends", () => {
  it("does not cost the turn its last commit", async () => {
    const shared = createMemoryStore();
    const [asked, committed, answered] = [latch(), latch(), latch()];
    let isSlow = false;
    const store = {
      ...shared,
      read: async (...args) => (
        isSlow && (asked.open(), await committed, await nextTurnOfLoop()),
        shared.read(...args)
      ),
      async commit(commit) {
        const isStored = await shared.commit(commit);
        if (isSlow) await (committed.open(), answered);
        return isStored;
      },
    };
    async function agent(turn) {
      turn.text("One ");
      await asked;
      void turn.callTool({ name: "log", args: {} }, { execute() {} });
      await committed;
    }
    const a = await cluster(store)({ agent });
    const run = await a.open(input());
    await run.until("TEXT_MESSAGE_CONTENT");
    isSlow = true;
    const reading = a.router.getThread({ threadId: "t" });
    await committed;
    await nextTurnOfLoop().then(nextTurnOfLoop);
    answered.open();
    await reading;
    assert.equal((await run.done).at(-1).outcome?.type, "success");
  });
});

describe("a thread's history", () => {
  it("keeps the old branch when a message is edited, and can go back to it", async () => {
    const a = await withThreads(["t"]);
    const { messages: kept } = await a.thread();
    await a.say("Second");
    await a.post(input({ messages: [...kept, user("Edited")] }), as("ada"));
    const edited = await a.thread();
    assert.deepEqual(contentsOf(edited).slice(2), ["Edited", "You said Edited"]);
    const { id: branch } = edited.branches.find(({ current }) => !current);
    await a.router.updateThread(adasThread, { branch });
    assert.deepEqual(contentsOf(await a.thread()).slice(2), ["Second", "You said Second"]);
  });

  it('appends what is new under history: "server", whatever the input leaves out', async () => {
    const run = (turn) => turn.text(`Saw ${turn.messages.length}`);
    const a = await withThreads(["t"], { history: "server", agent: { run } });
    assert.equal((await a.post(input("Only this"), as("ada"))).text, "Saw 3");
    assert.equal((await a.thread()).branches.length, 1);
  });

  it("shows the model a notice that no client has been sent, and catches the client up", async () => {
    const run = (turn) => turn.text(turn.messages.map(({ role }) => role[0]).join(""));
    const a = await withThreads(["t"], { agent: { run } });
    const { messages } = await a.thread();
    for (let time = 0; time < 2; time++)
      await a.router.appendMessage(adasThread, { id: "n", role: "user", content: "Shipped" });
    const { text, types } = await a.post(input({ messages: [...messages, user("Well?")] }), as("ada"));
    assert.deepEqual([text, types.includes("MESSAGES_SNAPSHOT")], ["uauu", true]);
  });

  it("takes a notice in the user's name while a turn waits for a frontend tool, and the turn goes on", async () => {
    let runs = 0;
    const run = async (turn) => (runs++, turn.text((await turn.callTool({ id: "c", name: "pick", args: {} })).output));
    const a = await withThreads([], { agent: { run } });
    const tools = [{ name: "pick", description: "Picks a colour.", parameters: {} }];
    await a.post(input({ tools }), as("ada"));
    const messages = [...(await a.thread()).messages, { id: "r", role: "tool", toolCallId: "c", content: "Red" }];
    await a.router.appendMessage(adasThread, { role: "user", content: "From a mail" });
    assert.deepEqual([(await a.post(input({ tools, messages }), as("ada"))).text, runs], ["Red", 1]);
  });

  it("takes a notice in the middle of a turn, whose client has it by the end", async () => {
    const noticed = latch();
    const a = await withThreads([], { agent: { run: async (turn) => (turn.text("One"), await noticed) } });
    const run = await a.open(input(), as("ada"));
    await run.until("TEXT_MESSAGE_CONTENT");
    await a.router.appendMessage(adasThread, { content: "Shipped" });
    noticed.open();
    const snapshot = (await run.done).findLast(({ type }) => type === "MESSAGES_SNAPSHOT");
    assert.deepEqual(contentsOf(snapshot), ["hi", "One", "Shipped"]);
  });

  it("is not brought back by a tab that still holds it after it was deleted", async () => {
    const a = await withThreads(["t", "other"]);
    const { messages } = await a.thread();
    assert.equal(await a.router.deleteThreads({ principal: people.ada }), 2);
    await a.post(input({ messages: [...messages, user("Again")] }), as("ada"));
    assert.deepEqual(contentsOf(await a.thread()), ["Again", "You said Again"]);
  });

  it("is refused a message that is larger than what limits.storedBytes has left", async () => {
    const a = await withThreads([], { limits: { storedBytes: 300_000 } });
    assert.equal((await a.post(input("x".repeat(400_000)), as("ada"))).status, 429);
  });

  it("is refused more once its owner has stored limits.storedBytes, until they delete some", async () => {
    const a = await withThreads([], { limits: { storedBytes: 300_000 } });
    const write = (threadId, name) => a.post(input({ threadId, messages: [user("x".repeat(60_000))] }), as(name));
    let refused;
    for (let count = 0; !refused && count < 10; count++) refused = (await write(`t${count}`, "ada")).error;
    assert.match(refused.message, /storedBytes/);
    assert.equal((await write("t", "bob")).status, 200);
    await a.router.deleteThreads({ principal: people.ada });
    assert.equal((await write("again", "ada")).status, 200);
  });
});
