import assert from "node:assert/strict";
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import { createBus } from "../../lib/index.js";
import { createMemoryStore } from "../../lib/store/memory.js";
import { record } from "../support/core.js";
import { adasThread, as, auth, call, office, people } from "../support/office.js";
import { answering, cluster, eventually, latch } from "../support/replicas.js";
import { input, user } from "../support/server.js";

const YES = { approved: true };
const refunding = (turn) => turn.callTool({ name: "refund", args: { amount: 9 } });

describe("who may answer", () => {
  it("is the thread's owner alone, for an ordinary interrupt", async () => {
    const a = await office({ agent: { run: (turn) => turn.ask({ prompt: "Name?" }) } }).start();
    const [{ id }] = (await a.say("Hi")).interrupts;
    const statuses = [];
    for (const name of ["max", "ada"]) statuses.push((await a.decide(name, id, { freeText: name })).status);
    assert.deepEqual(statuses, [404, 200]);
  });

  it("is not whoever began the turn, though someone else's answer led to the call", async () => {
    const run = async (turn) => (await turn.ask({ prompt: "Go on?" }), refunding(turn));
    const a = await office({ agent: { run }, threadScope: "tenant" }).start();
    await a.post(answering(await a.say("Hi"), { freeText: "Yes" }), as("bob"));
    const [{ id, requestedBy }] = await a.inbox("max");
    assert.deepEqual([requestedBy.id, await a.inbox("ada"), (await a.decide("ada", id, YES)).status], ["bob", [], 404]);
  });

  it("is not the requester, when the host passes an answer on by the bus", async () => {
    const bus = createBus();
    const requested = new Promise((resolve) => bus.once("hitl.requested", resolve));
    const { start, refunds } = office({ bus });
    const a = await start();
    await a.say("Refund 9");
    const { turnId, id } = await requested;
    const respond = (principal) => bus.emit("hitl.responded", { turnId, id, status: "resolved", ...YES, principal });
    respond(people.ada);
    respond(people.max);
    await a.settled();
    assert.deepEqual(refunds, [[9, "ada", "max"]]);
  });

  it("is nobody once the request's time is up, though its timer has not fired", async () => {
    const { start, refunds } = office();
    const a = await start();
    await a.say("Refund 9");
    const [{ id, expiresAt }] = await a.inbox("max");
    const { now } = Date;
    Date.now = () => Date.parse(expiresAt) + 1;
    const answered = a.router.answer(id, { by: people.max, payload: YES }).finally(() => (Date.now = now));
    await assert.rejects(answered, { code: "already_answered" });
    assert.deepEqual(refunds, []);
  });
});

describe("what is said of a request waits for the store", () => {
  /** A replica whose commits hang from the first that holds `text`, until `release()`. */
  async function holdingUp(text) {
    const shared = createMemoryStore();
    const [reached, released] = [latch(), latch()];
    async function commit(change) {
      if (JSON.stringify(change.records).includes(text)) await (reached.open(), released);
      return shared.commit(change);
    }
    const bus = createBus();
    const heard = record(bus, "inbox.opened", "inbox.closed");
    const agent = (turn) => turn.ask({ prompt: "Cost centre?", to: { ids: ["bob"] } });
    const a = await cluster({ ...shared, commit })({ auth, bus, agent });
    return { a, heard, reached, release: released.open };
  }

  it("when it opens", async () => {
    const { a, heard, reached, release } = await holdingUp("Cost centre?");
    const asked = a.post(input(), as("ada"));
    await reached;
    assert.deepEqual(heard, []);
    release();
    await asked;
    assert.equal(heard.length, 1);
  });

  it("when it is answered", async () => {
    const { a, heard, reached, release } = await holdingUp("Research");
    await a.post(input(), as("ada"));
    const answered = a.router.answer(heard[0].request.id, { by: people.bob, payload: { freeText: "Research" } });
    await reached;
    assert.deepEqual([await Promise.race([answered, nextTurnOfLoop("pending")]), heard.length], ["pending", 1]);
    release();
    await answered;
    await eventually(() => heard.length === 2);
  });
});

describe("a change of branch", () => {
  async function forked(agent?) {
    const a = await office({ agent }).start();
    await a.say("First");
    await a.post(input({ messages: [user("Edited")] }), as("ada"));
    const { id: branch } = (await a.thread()).branches.find(({ current }) => !current);
    return { a, goBack: () => call(a, "ada", "PATCH", "/threads/t", { branch }) };
  }

  it("cannot leave out an approved call", async () => {
    const { a, goBack } = await forked();
    await a.say("Refund 9");
    await a.decide("max", (await a.inbox("max"))[0].id, YES);
    await a.settled();
    await a.post(input({ messages: [] }), as("ada"));
    const { status, error } = await goBack();
    assert.deepEqual([status, /approved call/.test(error.message)], [400, true]);
  });

  it("is refused while a turn waits for the user", async () => {
    const { a, goBack } = await forked({ run: (turn) => turn.input === "Edited" && turn.ask({ prompt: "Name?" }) });
    await eventually(async () => (await a.router.getThread(adasThread)).lastTurn.status === "waiting");
    assert.equal((await goBack()).error.code, "thread_busy");
  });
});
