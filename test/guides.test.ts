import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import express from "express";
import Database from "libsql";
import { createAguiClient, resolveChoice, resumeInput } from "../lib/client/index.js";
import { createBus } from "../lib/index.js";
import { createSqliteStore } from "../lib/store/sqlite.js";
import { blocks, runnable } from "./support/docs.js";
import { cluster, eventually, latch } from "./support/replicas.js";
import { listen, serve, user } from "./support/server.js";

const person = (id, scopes = []) => ({ id, issuer: "https://id.example.com/", tenant: "acme", scopes });
const people = { ada: person("ada"), grace: person("grace", ["refunds.approve"]) };
const auth = { validators: [({ headers }) => people[headers["x-user"]]] };
const clientOf = (name, endpoint) => createAguiClient({ endpoint, headers: { "x-user": name } });
const saying = (text, threadId = "t1") => ({ threadId, messages: [user(text)] });
const contentsOf = (thread) => thread.messages.flatMap(({ content }) => content || []);

/** Runs a guide's sample with the names that it declares, and resolves to its exports. */
async function sample(name, declared, index = 0) {
  const { source } = blocks.filter(({ page }) => page === `docs/${name}.md`)[index];
  const key = randomUUID();
  globalThis[key] = declared;
  const code = `const { ${Object.keys(declared).join(", ")} } = globalThis["${key}"];\n${runnable(source)}`;
  return import(`data:text/javascript,${encodeURIComponent(code)}`).finally(() => delete globalThis[key]);
}

describe("the guides", () => {
  it("notify a manager, whose approval pays once while the user goes on chatting", async () => {
    const paid = [];
    const notified = latch();
    const { agui } = await sample("approvals", {
      auth,
      store: createSqliteStore({ database: new Database(":memory:") }),
      pay: async (amount) => (paid.push(amount), "Paid."),
      notify: (...args) => notified.open(args),
      async run(turn) {
        if (turn.input !== "Refund") return turn.text("Hello.");
        const { output } = await turn.callTool({ name: "refund", args: { amount: 900 } });
        turn.text(`The bank says: ${output}`);
      },
    });
    const { origin } = await listen(express().use(agui), () => agui.close({ graceMs: 0 }));
    const [ada, grace] = [clientOf("ada", origin), clientOf("grace", origin)];

    const asked = await ada.run(saying("Refund"));
    assert.equal(asked.outcome, "success");
    assert.deepEqual(await notified, [{ scopes: ["refunds.approve"] }, "acme", "Refund 900?"]);
    assert.equal((await ada.run({ threadId: "t1", messages: [...asked.messages, user("Hi")] })).text, "Hello.");
    assert.deepEqual(paid, []);

    const { requests } = await grace.listInbox();
    await grace.answer(requests[0].id, { approved: true });
    await eventually(async () => contentsOf(await ada.getThread("t1")).at(-1) === "The bank says: Paid.");
    assert.deepEqual(paid, [900]);
  });

  it("charge under one key through a crash in the charge, and send one receipt", async () => {
    const [keys, done] = [[], []];
    const charging = latch();
    const { agent } = await sample("durable", {
      loadOrder: async (id) => (done.push("load"), { id, total: 30 }),
      charge: (_, key) => (keys.push(key) === 1 ? (charging.open(), latch()) : "ok"),
      sendReceipt: async () => void done.push("receipt"),
    });
    const replica = cluster(undefined, { sweeps: true });
    const first = await replica({ agent });
    const asked = await first.client.run(saying("A7"));
    const answer = resumeInput(asked, resolveChoice(asked.interrupts[0].id, "Yes"));
    first.client.run(answer, { detachable: true }).catch(() => {});
    await charging;
    await first.crash();

    const bus = createBus();
    const ended = once(bus, "agui.run.end");
    const { client } = await replica({ agent, bus });
    await ended;
    assert.deepEqual(contentsOf(await client.getThread("t1")), ["A7", "Charged."]);
    assert.deepEqual(done, ["load", "receipt"]);
    assert.deepEqual(keys, [keys[0], keys[0]]);
  });

  it("start a job from the server, which a plain stop leaves asleep and its id cancels", async () => {
    const { run } = await sample("jobs", { startExport: async () => "job", isReady: async () => false }, 1);
    const { router, url } = await serve({ auth, agent: { run, durable: true } });
    const { everyMorning, onShipped } = await sample("jobs", { agui: router });
    const ada = clientOf("ada", url);

    const { turnId } = await everyMorning();
    await eventually(async () => (await ada.getThread("digest")).otherTurns[0]?.status === "aside");
    await onShipped("A7");
    await onShipped("A7");
    assert.deepEqual(contentsOf(await ada.getThread("digest")), [
      "Summarise yesterday.",
      "I will tell you when it is ready.",
      "A7 has shipped.",
    ]);
    assert.equal(await ada.stop("digest"), false);
    assert.equal(await ada.stop("digest", { runId: turnId }), true);
    assert.deepEqual((await ada.getThread("digest")).otherTurns, []);
  });

  it("refuse a user who has spent their tokens, and nobody else", async () => {
    const counts = new Map();
    const get = (key) => counts.get(key) ?? 0;
    const { bus } = await sample("budgets", { counters: { get, add: (key, n) => counts.set(key, get(key) + n) } });
    const { url } = await serve({ auth, bus, agent: (turn) => turn.usage({ inputTokens: 1e6, outputTokens: 1 }) });

    assert.equal((await clientOf("ada", url).run(saying("One"))).outcome, "success");
    const { error } = await clientOf("ada", url).run(saying("Two", "t2"));
    assert.deepEqual(error, { code: "vetoed", message: "You have used today's allowance." });
    assert.equal((await clientOf("grace", url).run(saying("One"))).outcome, "success");
  });

  it("refuse a user who hangs up before each reply's usage, and charge nothing for the refusal", async () => {
    const counts = new Map();
    const get = (key) => counts.get(key) ?? 0;
    const { bus } = await sample("budgets", { counters: { get, add: (key, n) => counts.set(key, get(key) + n) } });
    async function agent(turn) {
      if (turn.input === "Spend") return turn.usage({ inputTokens: 970_000 });
      turn.text("Hel");
      await once(turn.signal, "abort");
    }
    const ada = clientOf("ada", (await serve({ auth, bus, agent })).url);
    await ada.run(saying("Spend"));
    for (const threadId of ["t2", "t3"]) {
      const ended = once(bus, "agui.run.end");
      for await (const { delta } of ada.stream(saying("Hi", threadId))) if (delta) break;
      await ended;
    }
    assert.equal((await ada.run(saying("Spend", "t4"))).error?.message, "You have used today's allowance.");
    assert.equal(Math.max(...counts.values()), 1_010_000);
  });

  it("erase one person's threads and open requests, and nobody else's", async () => {
    const agent = (turn) => turn.ask({ prompt: "May I?", to: { ids: ["grace"] } });
    const { router, url } = await serve({ auth, agent });
    const [ada, grace] = [clientOf("ada", url), clientOf("grace", url)];
    await Promise.all([ada.run(saying("One")), ada.run(saying("Two", "t2")), grace.run(saying("Mine"))]);
    await ada.updateThread("t2", { archived: true });
    assert.equal((await grace.listInbox()).requests.length, 2);

    await sample("erasing", { agui: router });
    assert.deepEqual((await ada.listThreads({ includeArchived: true })).threads, []);
    assert.deepEqual((await grace.listInbox()).requests, []);
    assert.equal((await grace.listThreads()).threads.length, 1);
  });
});
