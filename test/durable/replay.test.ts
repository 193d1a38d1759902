import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { AguiError, askUserTool, createAguiMiddleware } from "../../lib/index.js";
import { createMemoryStore } from "../../lib/store/memory.js";
import { answering, cluster, eventually, latch } from "../support/replicas.js";
import { input, post, serve } from "../support/server.js";

const YES = { freeText: "Yes" };
const durable = (run, tools = []) => ({ agent: { run, tools, durable: true } });

/** Runs `first` until it asks, crashes its replica, and answers on one that has the code `second`. */
async function replayed(first, second = first, tools = []) {
  const replica = cluster();
  const [a, b] = [await replica(durable(first, tools)), await replica(durable(second, tools))];
  const asked = await a.post(input());
  await a.crash();
  return { ...(await b.post(answering(asked, YES))), logs: b.logs };
}

/** Crashes a replica inside the first `work` that the loop does, and resolves to the thread once another has finished the turn. */
async function cutOff(loop) {
  const replica = cluster(undefined, { sweeps: true });
  const attempts = [];
  const work = ({ idempotencyKey }) => (attempts.push(idempotencyKey) === 1 ? latch() : "Done");
  const options = durable(async (turn) => turn.text(await loop(turn, work)));
  const a = await replica(options);
  await a.openDetachable(input());
  await eventually(() => attempts.length === 1);
  await a.crash();
  const { router } = await replica(options);
  const thread = () => router.getThread({ threadId: "t" });
  await eventually(async () => (await thread()).lastTurn.status === "success");
  return { attempts, said: (await thread()).messages.at(-1).content };
}

describe("a durable loop", () => {
  it("is not run again while its process lives", async () => {
    let runs = 0;
    const { url } = await serve(durable(async (turn) => (runs++, (await turn.ask({ prompt: "Go on?" })).freeText)));
    const { last } = await post(url, answering(await post(url, input()), YES));
    assert.deepEqual([last.result, runs], ["Yes", 1]);
  });

  it("is given a step's result as JSON, the first time too", async () => {
    const { url } = await serve(durable(async (turn) => typeof (await turn.step("now", () => new Date()))));
    assert.equal((await post(url, input())).last.result, "string");
  });

  it("is told when JSON would lose a step's result", async () => {
    const { url } = await serve(durable((turn) => turn.step("load", () => new Map([[1, 2]])).catch(String)));
    assert.match((await post(url, input())).last.result, /step "load" did run, but .* holds a Map/);
  });

  it("catches the same error on a replay", async () => {
    const caught = [];
    await replayed(async (turn) => {
      for (const error of [new AguiError("no_stock", "Sold out"), Object.assign(new RangeError("Far"), { status: 7 })])
        await turn.step("fail", () => Promise.reject(error)).catch((thrown) => caught.push(thrown));
      await turn.ask({ prompt: "Go on?" });
    });
    const [[sold, far], again] = [caught.slice(0, 2), caught.slice(2)];
    assert.deepEqual([sold instanceof AguiError, sold.code, far instanceof RangeError], [true, "no_stock", true]);
    assert.deepEqual([far.status, again], [7, [sold, far]]);
  });

  it("sees the first request's facts on a replay, which the store has until the turn ends, but never a credential", async () => {
    const store = createMemoryStore();
    const replica = cluster(store);
    const seen = [];
    async function run({ principal, headers, forwardedProps, context, runId, ask }) {
      seen.push({ principal, headers, forwardedProps, context, runId });
      await ask({ prompt: "Go on?" });
    }
    const validators = [({ headers }) => ({ id: "ada", claims: { desk: headers["x-desk"] } })];
    const options = { ...durable(run), auth: { validators } };
    const [a, b] = [await replica(options), await replica(options)];
    const asked = await a.post(
      input({ forwardedProps: { p: "fact-property" }, context: [{ description: "page", value: "fact-context" }] }),
      { authorization: "Bearer secret", cookie: "id=secret", "x-desk": "fact-claim", "x-agui-key": "fact-header" },
    );
    const [{ key }] = JSON.parse(a.line.calls.find(({ name }) => name === "commit").args);
    const factsStored = async () => new Set(JSON.stringify(await store.read(key, 0)).match(/fact-\w+/g)).size;
    assert.equal(await factsStored(), 4);
    await a.crash();
    await b.post(answering(asked, YES), { "x-desk": "another" });
    assert.deepEqual([seen.length, seen[1], await factsStored()], [2, seen[0], 0]);
    assert.doesNotMatch(JSON.stringify([a.line.calls, b.line.calls]), /secret/);
  });

  it("fails sooner than swap the results of parallel steps of one name, when what began each was not recorded", async () => {
    const racing = (first) => async (turn) => {
      const [one, both] = [latch(), latch()];
      async function chain(who) {
        if (who !== first) await one.then(() => sleep(1));
        one.open();
        const loaded = turn.step("load", () => both.then(() => who));
        if (who !== first) both.open();
        return loaded;
      }
      const results = await Promise.all(["ada", "bob"].map(async (who) => (await sleep(1), chain(who))));
      await turn.ask({ prompt: "Go on?" });
      return results;
    };
    assert.equal((await replayed(racing("ada"), racing("bob"))).last.code, "turn_diverged");
  });

  it("picks an ask_user call up where it waited", async () => {
    const run = (turn) => turn.callTool({ name: "ask_user", args: { prompt: "Go on?" } });
    assert.equal((await replayed(run, run, [askUserTool])).last.result.output.freeText, "Yes");
  });
});

describe("a durable turn whose code has changed", () => {
  it("matches its steps by name, when some are added, removed and reordered", async () => {
    const ran = [];
    const release = (number, names) => async (turn) => {
      const results = [];
      for (const name of names) results.push(await turn.step(name, () => (ran.push(name), `${name} of ${number}`)));
      return [...results, (await turn.ask({ prompt: "Go on?" })).freeText];
    };
    const { last } = await replayed(release(1, ["a", "old", "b"]), release(2, ["b", "new", "a"]));
    assert.deepEqual(last.result, ["b of 1", "new of 2", "a of 1", "Yes"]);
    assert.deepEqual(ran, ["a", "old", "b", "new"]);
  });

  it("takes the answer to a reworded question that has a key", async () => {
    const asking = (prompt) => (turn) => turn.ask({ prompt, key: "sure" });
    assert.equal((await replayed(asking("Sure?"), asking("Certain?"))).last.result.freeText, "Yes");
  });

  it("fails for one that has none, names it in the log, and runs nothing more", async () => {
    const ran = [];
    const asking = (prompt) => async (turn) => {
      await turn.ask({ prompt }).catch(() => ran.push("catch"));
      await turn.step("pay", () => ran.push("pay"));
    };
    const { last, logs } = await replayed(asking("Refund 5?"), asking("Refund 500?"));
    assert.deepEqual([last.code, logs.map(({ operation }) => operation), ran], ["turn_diverged", ["ask"], []]);
  });
});

describe("an operation that a crash cut off, in a turn that another replica takes up unprompted,", () => {
  const operations = {
    step: (turn, work, options) => turn.step("pay", work, options).catch(({ code }) => code),
    async call(turn, work, options) {
      const tool = { ...options, execute: (_, context) => work(context) };
      const { output, error } = await turn.callTool({ name: "pay" }, tool);
      return output ?? error;
    },
  };

  for (const [kind, perform] of Object.entries(operations)) {
    it(`is not repeated if it is a ${kind}`, async () => {
      const { attempts, said } = await cutOff(perform);
      assert.equal(attempts.length, 1);
      assert.match(said, kind === "step" ? /^outcome_unknown$/ : /^Outcome unknown/);
    });

    it(`is repeated under the same key if it is an idempotent ${kind}`, async () => {
      const { attempts, said } = await cutOff((turn, work) => perform(turn, work, { idempotent: true }));
      assert.deepEqual([attempts, typeof attempts[0], said], [[attempts[0], attempts[0]], "string", "Done"]);
    });
  }
});

describe("a durable agent that could not be replayed is told the fix", () => {
  const model = async function* () {
    yield "Hello";
  };

  it("when it pipes a source that it has made already, unless that is inside a step", async () => {
    const run = async (turn) => [
      await turn.pipe(model()).catch(String),
      await turn.step("think", async () => (await turn.pipe(model())).text),
    ];
    const [outside, inside] = (await post((await serve(durable(run))).url, input())).last.result;
    assert.match(outside, /^TypeError: .*turn\.pipe\(\(\) =>/);
    assert.equal(inside, "Hello");
  });

  it("when it is a generator, or returns one", async () => {
    const fix = /cannot be a generator.*turn\.pipe\(\(\) =>/;
    assert.throws(() => createAguiMiddleware({ auth: false, ...durable(model) }), fix);
    const { url, logs } = await serve(durable(() => model()));
    assert.equal((await post(url, input())).last.code, "agent_error");
    assert.match(logs[0].err.message, fix);
  });
});
