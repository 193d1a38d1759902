// What must not cost more as threads, stores and fleets grow. All of it runs on PostgreSQL.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { createAguiMiddleware } from "agui-middleware";
import { create as serveDurable, newSchema, postgresStore } from "../contenders/durable.js";
import { mount } from "../contenders/ours.js";
import { askAndGoOn, exchanges } from "../durable-workloads.js";
import { inParallel } from "../harness/connections.js";
import { costPerTask } from "../harness/cost.js";
import { postgresIn } from "../harness/postgres.js";
import { atMost, growsAtMost } from "../harness/report.js";
import { compareFresh } from "../harness/rounds.js";
import { withSubject } from "../harness/subject.js";

const PAGE = 50;
/** "The same", but for noise and one more level of an index. */
const FLAT = growsAtMost(1.25);

async function fixture(_, slot) {
  const database = await postgresIn(slot);
  return { database, facts: { url: database.url, schema: newSchema() } };
}

const warm = {
  name: "warm",
  sizes: [20, 2000],
  counts: "messages",
  fixture,
  settings: { rounds: 5, warmUpMs: 2000, roundMs: 300 },
  features: [
    {
      name: "warm-turn",
      parts: {
        cpu: { label: "A turn on a warm thread, ms of CPU", targets: [undefined, growsAtMost(2)] },
        wal: { label: "A turn on a warm thread, KB of WAL", targets: [undefined, FLAT] },
      },
      serve: (_, facts) => serveDurable({ ...facts, work: "exchange" }),
      sample: (size, { database }) => costPerTask(database, exchanges(size)),
    },
  ],
};

/** One caller's threads, each with a durable turn that waits for a manager. */
function serveCrowd(_, facts) {
  const auth = { validators: [({ headers }) => ({ id: headers["x-user"] })] };
  const refund = { name: "refund", description: "", parameters: {}, approvers: { ids: ["manager"] }, execute() {} };
  const agent = { tools: [refund], durable: true, run: (turn) => turn.callTool({ name: "refund" }) };
  // Turns leave memory sooner than by default, and so many may wait for one caller.
  const limits = { residentMs: 200, turnsPerPrincipal: 20_000 };
  return mount({ auth, agent, limits, store: postgresStore(facts) });
}

function sampleCrowd(size, { database }) {
  const as = (user) => ({ headers: { "x-user": user } });
  const page = (path, user, field) =>
    costPerTask(database, {
      count: 100,
      task: async ({ client }) => assert.equal((await client.get(path, as(user)))[field].length, Math.min(size, PAGE)),
    });
  async function fill({ client, call }) {
    const idle = await call("memory");
    await inParallel(size, 128, () => client.run({}, as("clerk")));
    await sleep(2000);
    return ((await call("memory")).heapUsed - idle.heapUsed) / 1e6;
  }
  let heap;
  return async (subject, budgetMs) => ({
    heap: (heap ??= await fill(subject)),
    list: (await page("/threads", "clerk", "threads")(subject, budgetMs)).cpu,
    inbox: (await page("/inbox", "manager", "requests")(subject, budgetMs)).cpu,
  });
}

const crowd = {
  name: "crowd",
  sizes: [1000, 100_000],
  counts: "waiting turns",
  fixture,
  settings: { rounds: 5, warmUpMs: 1000 },
  features: [
    {
      name: "pages",
      parts: {
        list: { label: "A page of the thread list, ms of CPU", targets: [undefined, FLAT] },
        inbox: { label: "A page of the inbox, ms of CPU", targets: [undefined, FLAT] },
        heap: { label: "Heap over an idle process, MB", targets: [undefined, atMost(20, "MB")] },
      },
      serve: serveCrowd,
      sample: sampleCrowd,
    },
  ],
};

/** Turns that take steps of 20 ms in the process that starts them, and end with their first step in any other. */
function serveTakeover(turns, facts) {
  const stepping = new Set();
  let isOrigin = false;
  let allStepping;
  const all = new Promise((resolve) => (allStepping = resolve));
  function work({ threadId }) {
    if (stepping.add(threadId).size === turns) allStepping(Date.now());
    return isOrigin && sleep(20, true);
  }
  async function run(turn) {
    while (await turn.step("work", () => work(turn), { idempotent: true }));
  }
  const router = createAguiMiddleware({ auth: false, agent: { run, durable: true }, store: postgresStore(facts) });
  return {
    join: () => router.appendMessage({ threadId: randomUUID() }, { content: "Ready" }),
    async start() {
      isOrigin = true;
      await inParallel(turns, turns, () => router.startTurn({ threadId: randomUUID() }, { input: "Work" }));
      await all;
    },
    close: () => router.close(),
    allSteppingAt: () => all,
  };
}

const takeoverAfter = (end) => () => async (origin) => {
  // First, since a replica that was already there could take some of the turns from the queue.
  await origin.call("start");
  return withSubject(origin.spec, async (other) => {
    await other.call("join");
    // Anywhere between two renewals of the lease, and two sweeps.
    await sleep(Math.random() * 2000);
    const endedAt = Date.now();
    await end(origin);
    const tookMs = (await other.call("allSteppingAt")) - endedAt;
    assert.ok(tookMs >= 0, "the turns were taken from a process that was alive");
    return tookMs;
  });
};

const takeover = {
  name: "takeover",
  sizes: [1, 50],
  counts: "running turns",
  fixture,
  compare: compareFresh,
  features: [
    ["close", "`close()`", (origin) => origin.call("close"), 1000],
    ["kill", "a kill", (origin) => origin.stop(), 10_000],
  ].map(([name, label, end, limitMs]) => ({
    name: `takeover-${name}`,
    label: `Takeover after ${label}, ms by the clock`,
    serve: serveTakeover,
    sample: takeoverAfter(end),
    targets: [atMost(limitMs, "ms"), atMost(limitMs, "ms")],
  })),
};

const fleet = {
  name: "fleet",
  sizes: [32],
  counts: "turns at once",
  fixture,
  settings: { warmUpMs: 5000, roundMs: 1000 },
  features: [1, 2, 4].map((replicas) => ({
    name: `replicas-${replicas}`,
    replicas,
    parts: {
      rate: { label: `Steps and a question on ${replicas} replicas, turns a second` },
      cpu: { label: `Steps and a question on ${replicas} replicas, ms of CPU` },
    },
    serve: (_, facts) => serveDurable({ ...facts, work: "question" }),
    sample: (width, { database }) => costPerTask(database, { task: askAndGoOn, count: 8 * width, width }),
  })),
};

export const groups = [warm, crowd, takeover, fleet];
