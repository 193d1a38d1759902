import assert from "node:assert/strict";
import { mock } from "node:test";
import { createBus } from "../../lib/index.js";
import { createTestChat } from "../../lib/testing/index.js";
import { cluster, eventually, latch } from "../support/replicas.js";
import { input, textOf } from "../support/server.js";

const DAY_MS = 86_400_000;
const THREAD = { threadId: "t" };
const statusOf = async ({ router }) => (await router.getThread(THREAD)).lastTurn?.status;
const contentsOf = async ({ router }) => (await router.getThread(THREAD)).messages.map(({ content }) => content);

describe("a durable turn that waits", () => {
  /** Resolves to what the loop went through, when its question is answered after `ms`. */
  async function answeredAfter(ms, around = (_, ask) => ask()) {
    const story = [];
    async function run(turn) {
      story.push("run");
      turn.signal.addEventListener("abort", () => story.push("abort"));
      try {
        story.push(await around(turn, async () => (await turn.ask({ prompt: "Go on?" })).freeText));
      } finally {
        story.push("finally");
      }
    }
    const chat = createTestChat({ agent: { run, durable: true } });
    await chat.send("Hi");
    await chat.advance(ms);
    await chat.answer({ freeText: "Yes" });
    await chat.close();
    return story;
  }

  it("stays in memory for limits.residentMs", async () => {
    assert.deepEqual(await answeredAfter(50_000), ["run", "Yes", "finally"]);
  });

  it("then leaves, with no abort and no finally, and is replayed for the answer", async () => {
    assert.deepEqual(await answeredAfter(61_000), ["run", "run", "Yes", "finally"]);
  });

  it("stays for longer inside a step that cannot be repeated", async () => {
    assert.deepEqual(await answeredAfter(61_000, (turn, ask) => turn.step("once", ask)), ["run", "Yes", "finally"]);
  });

  const waits = {
    sleep: (turn, ms) => turn.sleep(ms),
    question: (turn, timeoutMs) => turn.ask({ prompt: "Renew?", timeoutMs }),
  };
  for (const [kind, wait] of Object.entries(waits)) {
    it(`may do so for a year, on a ${kind}`, async () => {
      const run = async (turn) => (await wait(turn, 365 * DAY_MS), turn.text("A year on"));
      const chat = createTestChat({ agent: { run, durable: true } });
      const lastWords = async () => (await chat.thread()).messages.at(-1).content;
      await chat.send("Hi");
      await chat.advance(364 * DAY_MS);
      assert.equal(await lastWords(), "Hi");
      await chat.advance(DAY_MS);
      assert.equal(await lastWords(), "A year on");
      await chat.close();
    });
  }
});

describe("a durable turn that is running", () => {
  it("is handed over by close() between two steps, and neither is cut off or repeated", async () => {
    const replica = cluster(undefined, { sweeps: true });
    const [ran, closing] = [[], latch()];
    const on = (name) => ({
      durable: true,
      async run(turn) {
        try {
          for (const step of ["first", "second"]) await turn.step(step, () => (ran.push(`${name} ${step}`), closing));
        } finally {
          ran.push(`${name} finally`);
        }
      },
    });
    const a = await replica({ agent: on("a") });
    const run = await a.open(input());
    await eventually(() => ran.length > 0);
    const closed = a.router.close({ graceMs: 60_000 });
    closing.open();
    await closed;
    assert.equal((await run.done).at(-1).code, "shutting_down");
    const b = await replica({ agent: on("b") });
    await eventually(async () => (await statusOf(b)) === "success");
    assert.deepEqual(ran, ["a first", "b second", "b finally"]);
  });

  it("is not given up for takeovers in which it gets further", async () => {
    const replica = cluster();
    let attempts = 0;
    async function run(turn) {
      const attempt = ++attempts;
      for (let step = 1; step <= 5; step++)
        await turn.step(`step ${step}`, () => step > attempt && latch(), { idempotent: true });
    }
    for (let attempt = 1; attempt <= 4; attempt++) {
      const a = await replica({ agent: { run, durable: true } });
      await (attempt === 1 ? a.openDetachable(input()) : a.follow("t"));
      await eventually(() => a.line.calls.some(({ args }) => args.includes(`step ${attempt + 1}`)));
      await a.crash();
    }
    const b = await replica({ agent: { run, durable: true } });
    assert.deepEqual([(await b.connect("t")).last.outcome, attempts], [{ type: "success" }, 5]);
  });
});

const unattended = {
  "a durable turn": { durable: true, begin: async (a) => (await a.openDetachable(input("Work"))).abort() },
  "a turn that the server started": { durable: false, begin: (a) => a.router.startTurn(THREAD, { input: "Work" }) },
};

for (const [what, { durable, begin }] of Object.entries(unattended)) {
  describe(`${what}, with no stream,`, () => {
    async function working() {
      const [begun, gate] = [latch(), latch()];
      const run = async (turn) => (turn.input === "Work" && (begun.open(), await gate), turn.text(`Did ${turn.input}`));
      const a = await cluster()({ agent: { run, durable } });
      await begin(a);
      await begun;
      return { a, gate };
    }

    it("outlasts limits.detachedMs", async () => {
      const bus = createBus();
      const run = (turn) => turn.sleep(150);
      const ended = new Promise((resolve) => bus.once("agui.run.end", resolve));
      await begin(await cluster()({ bus, agent: { run, durable }, limits: { detachedMs: 10 } }));
      assert.equal((await ended).outcome, "success");
    });

    it("has a message wait for it with its stream open", async () => {
      const { a, gate } = await working();
      const waiting = await a.open(input("Next"));
      await waiting.until("RUN_STARTED");
      gate.open();
      assert.equal(textOf(await waiting.done), "Did Next");
      assert.deepEqual(await contentsOf(a), ["Work", "Did Work", "Next", "Did Next"]);
    });

    it("is cancelled by a stop", async () => {
      const { a } = await working();
      assert.deepEqual([await a.client.stop("t"), await statusOf(a)], [true, "cancelled"]);
    });
  });
}

describe("an agent that has resume, and is not durable,", () => {
  afterEach(() => mock.restoreAll());

  const moments = {
    "was running": { wait: () => latch(), said: "Resumed with []" },
    "was waiting for a timeout": {
      wait: (turn) => turn.ask({ prompt: "There?", timeoutMs: DAY_MS / 2 }),
      said: "Resumed with [expired]",
    },
  };
  for (const [when, { wait, said }] of Object.entries(moments)) {
    it(`is resumed unprompted, and not replayed, when its process went while it ${when}`, async () => {
      const replica = cluster(undefined, { sweeps: true });
      let runs = 0;
      const agent = {
        run: (turn) => (runs++, wait(turn)),
        resume: (turn) => turn.text(`Resumed with [${turn.answers.map(({ status }) => status)}]`),
      };
      const a = await replica({ agent });
      const run = await a.openDetachable(input());
      await (when === "was running" ? eventually(() => runs > 0) : run.done);
      await a.crash();
      const { now } = Date;
      if (when !== "was running") mock.method(Date, "now", () => now() + DAY_MS);
      const b = await replica({ agent });
      await eventually(async () => (await statusOf(b)) === "success");
      assert.deepEqual([await contentsOf(b), runs], [["hi", said], 1]);
    });
  }
});
