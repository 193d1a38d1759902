import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createBus } from "../../lib/index.js";
import { createMemoryStore } from "../../lib/store/memory.js";
import { alone, onThread, THREAD, YES } from "../support/alone.js";
import { answering, cluster, eventually, latch } from "../support/replicas.js";
import { input } from "../support/server.js";

const HOUR_MS = 3_600_000;
const waits = {
  "a question": (turn) => turn.ask({ prompt: "Go on?" }),
  "a request to someone else": (turn) => turn.ask({ prompt: "Go on?", to: {} }),
  "a long sleep": (turn) => turn.sleep(HOUR_MS),
};

async function pair(agent, other = { agent }) {
  const replica = cluster(undefined, { sweeps: true });
  return [onThread(await replica({ agent })), onThread(await replica(other))];
}

describe("steps that run beside a wait", () => {
  for (const [kind, wait] of Object.entries(waits)) {
    /** Two steps, of which the first lasts until `held` in its first attempt. */
    function job(held, options) {
      const [began, ended] = [latch(), latch()];
      let attempts = 0;
      async function run(turn) {
        const work = async () => [
          await turn.step("charge", async () => (attempts++ === 0 && (began.open(), await held), "charged"), options),
          await turn.step("mail", () => "mailed"),
        ];
        ended.open(await Promise.race([work().catch(({ code }) => code), wait(turn)]));
      }
      return { agent: { run, durable: true }, began, ended };
    }

    it(`finish before close() hands their turn over, and go on elsewhere, beside ${kind}`, async () => {
      const held = latch();
      const { agent, began, ended } = job(held);
      const [a] = await pair(agent);
      await a.open(input());
      await began;
      await sleep(20);
      const closing = a.router.close();
      await sleep(50);
      held.open();
      await closing;
      assert.deepEqual(await ended, ["charged", "mailed"]);
    });

    it(`are taken up after a crash, beside ${kind}`, async () => {
      const { agent, began, ended } = job(latch(), { idempotent: true });
      const [a] = await pair(agent);
      await a.open(input());
      await began;
      await sleep(20);
      await a.crash();
      assert.deepEqual(await ended, ["charged", "mailed"]);
    });
  }
});

describe("a step that begins after its turn has parked", () => {
  it("is taken up after a crash", async () => {
    const [parked, began, repeated] = [latch(), latch(), latch()];
    let attempts = 0;
    const work = () => (attempts++ === 0 ? (began.open(), latch()) : repeated.open(attempts));
    const run = (turn) =>
      Promise.all([turn.ask({ prompt: "Go on?" }), parked.then(() => turn.step("work", work, { idempotent: true }))]);
    const [a] = await pair({ run, durable: true });
    await a.say("Go");
    parked.open();
    await began;
    await a.crash();
    assert.equal(await repeated, 2);
  });
});

describe("a wait that lost a race", () => {
  for (const durable of [false, true]) {
    it(`does not end the run that goes on without it${durable ? ", in a durable turn" : ""}`, async () => {
      async function run(turn) {
        await Promise.race([turn.ask({ prompt: "Go on?" }), turn.sleep(HOUR_MS)]);
        for (const word of ["One ", "two ", "three"]) turn.text(await sleep(10, word));
      }
      const { post } = await alone({ agent: { run, durable } });
      assert.equal((await post(answering(await post(input()), YES))).text, "One two three");
    });
  }

  for (const durable of [false, true]) {
    it(`does not end it when a step has won${durable ? ", in a durable turn" : ""}`, async () => {
      async function run(turn) {
        await Promise.race([turn.step("load", () => sleep(20)), turn.sleep(HOUR_MS)]);
        turn.text(await sleep(20, "Loaded"));
      }
      assert.equal((await (await alone({ agent: { run, durable } })).say("Go")).text, "Loaded");
    });
  }

  it("is told from one that is still awaited by the loop's silence", async () => {
    const agent = (turn) => Promise.all([turn.ask({ prompt: "Go on?" }), turn.sleep(HOUR_MS)]);
    const { post } = await alone({ agent });
    assert.deepEqual((await post(answering(await post(input()), YES))).last.metadata, { waiting: true });
  });
});

describe("a turn that waits for the thread", () => {
  it("lasts through any number of deploys", async () => {
    async function run(turn) {
      await turn.ask({ prompt: "Sure?", ...(turn.input === "job" && { to: {} }) });
      turn.text(`Done with ${turn.input}`);
    }
    const replica = cluster();
    const start = async () => onThread(await replica({ agent: { run, durable: true } }));
    let server = await start();
    await server.say("job");
    const asked = await server.say("chat");
    await server.decide(YES);
    for (let deploy = 0; deploy < 5; deploy++) {
      await server.router.close();
      await (server = await start()).connect("t");
    }
    await server.post(answering(asked, YES));
    await server.settled();
    assert.equal((await server.thread()).messages.at(-1).content, "Done with job");
  });
});

describe("a turn that polls", () => {
  it("records only what has changed of the state, and replays that", async () => {
    const store = createMemoryStore();
    let written = 0;
    const commit = (given) => (given.records.forEach(({ body }) => (written += body.length)), store.commit(given));
    const replica = cluster({ ...store, commit }, { sweeps: true });
    const seen = [];
    async function run(turn) {
      if (turn.input === "rename") return turn.state.set("name", "new");
      const names = [];
      turn.state.set("page", "x".repeat(100_000));
      for (let poll = 0; poll < 8; poll++) {
        await turn.ask({ key: "poll", prompt: "Ready?", to: {} });
        turn.state.set("polls", poll);
        names.push(turn.state.get().name);
      }
      seen.push(names);
    }
    let server = onThread(await replica({ agent: { run, durable: true } }));
    await server.say("poll");
    for (let poll = 0; poll < 8; poll++) {
      await eventually(async () => (await server.thread()).otherTurns[0]?.requestIds.length > 0);
      if (poll === 6) await server.say("rename");
      if (poll % 2 === 1) {
        await server.router.close();
        server = onThread(await replica({ agent: { run, durable: true } }));
      }
      await server.decide(YES);
    }
    await server.settled();
    assert.deepEqual(seen, [[...Array(6).fill(undefined), "new", "new"]]);
    assert.ok(written < 600_000, `${written} bytes were written`);
  });
});

describe("a turn that cannot go on after it has stepped aside", () => {
  const asking = (prompt) => ({
    durable: true,
    run: (turn) => (turn.input === "chat" ? turn.ask({ prompt: "Well?" }) : turn.ask({ prompt, to: {} })),
  });

  for (const isThreadFree of [true, false]) {
    it(`is reported, and a reload tells of it, ${isThreadFree ? "at once" : "when the thread is free"}`, async () => {
      const bus = createBus();
      const failed = latch();
      bus.on("agui.run.end", ({ code }) => code && failed.open(code));
      const [a, b] = await pair(asking("Refund?"), { bus, agent: asking("Pay back?") });
      await a.say("refund");
      const asked = isThreadFree ? undefined : await a.say("chat");
      await a.router.close();
      await b.decide(YES);
      await eventually(() => b.logs.some(({ level }) => level === "error"));
      if (asked) assert.equal((await b.post(answering(asked, YES))).last.outcome.type, "success");
      assert.equal(await failed, "turn_diverged");
      assert.equal((await b.connect("t")).last.code, "turn_diverged");
    });
  }
});

describe("turn.input on a replay", () => {
  it("is what it was, though a gate wrote after the message", async () => {
    const bus = createBus().on("before:io.input", ({ emit }) => emit("io.output", { content: "This is recorded." }));
    const agent = { durable: true, run: async (turn) => (await turn.ask({ prompt: "Sure?" }), turn.input) };
    const [b, a] = await pair(agent, { agent, bus });
    const asked = await a.say("order 7");
    await a.router.close();
    assert.equal((await b.post(answering(asked, YES))).last.result, "order 7");
  });

  it("is what it was, though a notice came before the first operation", async () => {
    const noticed = latch();
    const run = async (turn) => (await turn.ask({ prompt: `Refund ${turn.input}?` }), turn.input);
    const [a, b] = await pair({ run, durable: true, tools: async () => (await noticed, []) });
    await a.router.startTurn(THREAD, { input: "order 7" });
    await eventually(async () => (await a.thread()).lastTurn?.status === "running");
    await a.router.appendMessage(THREAD, { content: "Working on it." });
    noticed.open();
    await eventually(async () => (await a.thread()).lastTurn.status === "waiting");
    await a.router.close();
    assert.equal((await b.post(answering(await b.connect("t"), YES))).last.result, "order 7");
  });
});
