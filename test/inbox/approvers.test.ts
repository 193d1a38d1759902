import assert from "node:assert/strict";
import { adasThread, as, call, office, people } from "../support/office.js";
import { answering, eventually, latch } from "../support/replicas.js";
import { input, user } from "../support/server.js";

const YES = { approved: true };
const lastWords = ({ messages }) => messages.at(-1).content;

async function filed(options?, amount = 900) {
  const { start, ...books } = office(options);
  const a = await start();
  const asked = await a.say(`Refund ${amount}`);
  const [request] = await a.inbox("max");
  return { ...books, start, a, asked, request, id: request?.id };
}

describe("a call that someone else must approve", () => {
  it("ends the run in success, with a result that says it has not run", async () => {
    const { a, asked, refunds } = await filed();
    assert.deepEqual([asked.last.outcome, refunds], [{ type: "success" }, []]);
    assert.match(lastWords(await a.thread()), /not run/i);
  });

  it("shows its approvers the request, and nothing else of the thread", async () => {
    const { request } = await filed();
    const { id, createdAt, expiresAt, responseSchema, metadata, ...shown } = request;
    assert.deepEqual(shown, {
      kind: "approval",
      prompt: "Allow refund?",
      tool: "refund",
      arguments: { amount: 900 },
      requestedBy: { id: "ada", issuer: "sso", tenant: "acme" },
    });
    assert.equal(Date.parse(expiresAt) - Date.parse(createdAt), 14 * 86_400_000);
    assert.doesNotMatch(JSON.stringify([id, responseSchema, metadata]), /Refund 900/);
  });

  for (const durable of [false, true]) {
    it(`lets the user chat on, and comes back at the thread's end${durable ? ", when durable" : ""}`, async () => {
      const { a, start, id, refunds } = await filed({ agent: { durable } });
      assert.equal((await a.say("Thanks")).text, "You said Thanks");
      assert.equal((await (await start()).decide("max", id, YES)).status, 200);
      const { messages } = await a.settled();
      const contents = messages.map(({ content }) => content).filter(Boolean);
      assert.deepEqual(contents.slice(-3), ["You said Thanks", "Refunded 900", "ada: Refunded 900"]);
      assert.deepEqual(refunds, [[900, "ada", "max"]]);
    });
  }

  for (const [agent, words] of [
    [{}, "Refunded 900"],
    [{ durable: true }, "ada: Refunded 900"],
    [{ resume: (turn) => turn.text("Resumed") }, "Resumed"],
  ]) {
    it(`runs once after its process has gone, for an agent with ${Object.keys(agent)[0] ?? "no recovery"}`, async () => {
      const { a, start, id, refunds } = await filed({ agent });
      await a.crash();
      const b = await start();
      assert.equal((await b.decide("max", id, YES)).status, 200);
      assert.deepEqual([lastWords(await b.settled()), refunds], [words, [[900, "ada", "max"]]]);
    });
  }

  for (const name of ["ada", "bob", "rival"]) {
    it(`is neither shown to ${name} nor theirs to answer`, async () => {
      const { a, id, refunds } = await filed({ threadScope: "tenant" });
      assert.deepEqual([await a.inbox(name), (await a.decide(name, id, YES)).status], [[], 404]);
      const resume = [{ interruptId: id, status: "resolved", payload: YES }];
      await a.post(input({ messages: [], resume }), as(name));
      assert.deepEqual([refunds, (await a.inbox("max")).length], [[], 1]);
    });
  }

  it("takes the first of two answers", async () => {
    const { a, start, id, refunds } = await filed();
    const b = await start();
    const answers = await Promise.all([a.decide("max", id, YES), b.decide("mia", id, YES)]);
    assert.deepEqual(answers.map(({ status }) => status).sort(), [200, 409]);
    await a.settled();
    assert.deepEqual(refunds, [[900, "ada", answers[0].status === 200 ? "max" : "mia"]]);
  });

  it("takes the same answer from the same person for a retry", async () => {
    const { a, id, refunds } = await filed();
    const statuses = [];
    for (const payload of [YES, YES, { approved: false }]) statuses.push((await a.decide("max", id, payload)).status);
    await a.settled();
    assert.deepEqual([statuses, refunds.length], [[200, 200, 409], 1]);
  });

  for (const resume of [undefined, () => {}])
    it(`outlives its process beside a question to the user, ${resume ? "with" : "without"} resume`, async () => {
      const run = (turn) =>
        Promise.all([turn.callTool({ name: "refund", args: { amount: 9 } }), turn.ask({ prompt: "Mail?" })]);
      const { a, start, id, refunds } = await filed({ agent: { run, resume } });
      await a.crash();
      const b = await start();
      assert.equal((await b.decide("max", id, YES)).status, 200);
      await eventually(() => refunds.length > 0);
      assert.deepEqual([lastWords(await b.settled()), refunds], ["Refunded 9", [[9, "ada", "max"]]]);
    });

  it("lets the loop reply to the user's answer in that run, before it steps aside", async () => {
    const run = (turn) =>
      Promise.all([
        turn.callTool({ name: "refund", args: { amount: 9 } }),
        turn.ask({ prompt: "Mail?" }).then(({ freeText }) => turn.text(freeText)),
      ]);
    const { a, asked } = await filed({ agent: { run } });
    const { text, last } = await a.post(answering(asked, { freeText: "Yes" }), as("ada"));
    assert.deepEqual([text, last.metadata], ["Yes", { waiting: true }]);
  });

  it("runs the approver's edit once it fits, and stays open until then", async () => {
    const { a, id, refunds } = await filed();
    const { status, error } = await a.decide("max", id, { approved: true, editedArgs: { amount: "all" } });
    assert.deepEqual([status, error.message], [400, "payload.editedArgs.amount must be integer"]);
    await a.decide("max", id, { approved: true, editedArgs: { amount: 50 } });
    await a.settled();
    assert.deepEqual(refunds, [[50, "ada", "max"]]);
  });

  it("keeps a denial in the audit trail, and tells the bus of both ends", async () => {
    const { a, id, refunds, heard } = await filed();
    await a.decide("max", id, { approved: false, reason: "Too much" });
    const thread = await a.settled();
    const [{ outcome, decidedBy, requestedBy, reason, arguments: args }] = thread.decisions;
    assert.deepEqual(
      [outcome, decidedBy.id, requestedBy.id, reason, args, refunds],
      ["denied", "max", "ada", "Too much", { amount: 900 }, []],
    );
    assert.match(lastWords(thread), /Too much/);
    assert.deepEqual(
      heard.map(({ name, request, decision }) => [name, (request ?? decision).id]),
      [
        ["inbox.opened", id],
        ["inbox.closed", id],
      ],
    );
  });

  it("may have its approvers named from the turn", async () => {
    const approvers = (_, { principal }) => ({ ids: [{ ada: "bob" }[principal.id]] });
    const { a, request } = await filed({ tool: { approvers } });
    assert.deepEqual([request, (await a.inbox("bob")).length], [undefined, 1]);
  });

  it("is seen to be waiting by the model of a later turn", async () => {
    const run = (turn) =>
      turn.input === "Well?" ? turn.messages[2] : turn.callTool({ name: "refund", args: { amount: 9 } });
    const { a } = await filed({ agent: { run } });
    assert.match((await a.say("Well?")).last.result.content, /^Not run yet: .* waiting/);
  });

  it("is listed with others, a page at a time", async () => {
    const { a } = await filed();
    for (const amount of [901, 902]) await a.say(`Refund ${amount}`);
    const first = await call(a, "max", "GET", "/inbox?limit=2");
    const second = await a.router.listInbox({ principal: people.max, cursor: first.nextCursor });
    assert.deepEqual([...first.requests, ...second.requests], await a.inbox("max"));
    assert.deepEqual([first.requests.length, second.requests.length, second.nextCursor], [2, 1, null]);
  });

  it("is not shown to, or answered by, a namesake from another issuer", async () => {
    const { a, id } = await filed();
    const principal = { ...people.max, issuer: "elsewhere" };
    assert.deepEqual((await a.router.listInbox({ principal })).requests, []);
    await assert.rejects(a.router.answer(id, { by: principal, payload: YES }), { status: 404 });
  });

  it("is in the audit trail with its edit and its time, as is one that the user approves", async () => {
    const tool = { needsApproval: true, approvers: ({ amount }) => (amount > 100 ? { ids: ["max"] } : undefined) };
    const { a, id } = await filed({ tool });
    const before = new Date().toISOString();
    await a.decide("max", id, { ...YES, editedArgs: { amount: 800 } });
    await a.settled();
    await a.post(answering(await a.say("Refund 5"), YES), as("ada"));
    const { decisions } = await a.thread();
    assert.deepEqual(
      decisions.map((made) => [
        made.tool,
        made.arguments,
        made.editedArgs,
        made.decidedBy.id,
        made.decidedAt >= before,
      ]),
      [
        ["refund", { amount: 900 }, { amount: 800 }, "max", true],
        ["refund", { amount: 5 }, undefined, "ada", true],
      ],
    );
  });

  it("is not filed twice when the model makes it again", async () => {
    const { a } = await filed();
    await a.say("Refund 900");
    await a.say("Refund 901");
    assert.deepEqual(
      (await a.inbox("max")).map((request) => request.arguments.amount),
      [900, 901],
    );
  });

  it("can be withdrawn by the requester alone", async () => {
    const { a, id, refunds } = await filed();
    assert.equal((await call(a, "max", "DELETE", `/inbox/${id}`)).status, 404);
    assert.equal((await call(a, "ada", "DELETE", `/inbox/${id}`)).status, 200);
    assert.deepEqual([(await a.decide("max", id, YES)).status, await a.inbox("max")], [409, []]);
    assert.deepEqual([(await a.settled()).decisions[0].outcome, refunds], ["cancelled", []]);
  });

  it("is withdrawn with its thread", async () => {
    const { a, id, refunds, heard } = await filed();
    await a.router.deleteThread(adasThread);
    assert.deepEqual([await a.inbox("max"), (await a.decide("max", id, YES)).status, refunds], [[], 404, []]);
    assert.equal(heard.at(-1).decision.outcome, "cancelled");
  });

  it("expires, on another replica too, and the loop goes on", async () => {
    const { a, start, refunds } = await filed({ agent: { durable: true }, limits: { inboxMs: 400 } });
    await a.crash();
    const b = await start();
    await eventually(async () => (await b.thread()).decisions.length > 0);
    const thread = await b.settled();
    assert.deepEqual([thread.decisions[0].outcome, refunds], ["expired", []]);
    assert.match(lastWords(thread), /^ada: /);
  });

  it("is only the host's to answer when its approvers are nobody", async () => {
    const { a, heard, refunds } = await filed({ tool: { approvers: {} } });
    const { id } = heard[0].request;
    await assert.rejects(a.router.answer(id, { by: people.max, payload: YES }), { status: 404 });
    await a.router.answer(id, { by: "host", payload: YES });
    await a.settled();
    assert.deepEqual(refunds, [[900, "ada", undefined]]);
  });

  for (const [fault, approvers] of Object.entries({
    throws: () => assert.fail("no directory"),
    "returns a list": () => ["max"],
    "returns null": () => null,
    "misspells a key": () => ({ scope: ["refunds"] }),
  })) {
    it(`is refused, and never put to the user, when \`approvers\` ${fault}`, async () => {
      const { asked, request, refunds } = await filed({ tool: { approvers, needsApproval: true } });
      assert.deepEqual([asked.interrupts, request, refunds], [[], undefined, []]);
      assert.match(asked.text, /Not run/);
    });
  }
});

describe("a call that is approved while another turn waits for the user", () => {
  async function run(turn) {
    if (turn.input.startsWith("Refund")) return turn.callTool({ name: "refund", args: { amount: 9 } });
    if (turn.input === "Ask me") return turn.ask({ prompt: "Name?" });
    turn.text(`Saw ${turn.messages.findLast(({ role }) => role === "tool").content}`);
  }

  for (const isLost of [false, true]) {
    it(`has its result seen by the next message's model${isLost ? ", after a crash" : ""}`, async () => {
      const { a, start, id, refunds } = await filed({ agent: { run, resume() {} } });
      const { interrupts } = await a.say("Ask me");
      await a.decide("max", id, YES);
      await eventually(() => a.line.calls.some(({ name, args }) => name === "commit" && args.includes("Refunded 9")));
      if (isLost) await a.crash();
      const b = await start();
      const messages = [...(await b.thread()).messages, user("Well?")];
      const resume = [{ interruptId: interrupts[0].id, status: "cancelled" }];
      assert.deepEqual(
        [(await b.post(input({ messages, resume }), as("ada"))).text, refunds.length],
        ["Saw Refunded 9", 1],
      );
    });
  }
});

describe("an approved call that finishes after its turn was stopped", () => {
  for (const durable of [false, true]) {
    it(`has its result in the thread${durable ? ", when durable" : ""}`, async () => {
      const [begun, stopped] = [latch(), latch()];
      const execute = () => (begun.open(), stopped.then(() => "Refunded late"));
      const { a, id } = await filed({ tool: { execute }, agent: { durable } });
      await a.decide("max", id, YES);
      await begun;
      await call(a, "ada", "POST", "/agent/default/stop/t", {});
      assert.match(lastWords(await a.settled()), /^Outcome unknown/);
      stopped.open();
      await eventually(async () => lastWords(await a.thread()) === "Refunded late", 3000);
    });
  }
});

describe("an edit that calls for other approvers", () => {
  const approvers = ({ amount }) =>
    amount > 1000 ? { ids: ["mia"] } : amount > 100 ? { scopes: ["refunds"] } : undefined;
  const tool = { needsApproval: true, approvers };
  const editing = (amount) => ({ approved: true, editedArgs: { amount } });

  for (const isLost of [false, true]) {
    it(`does not run on the user's word${isLost ? ", after a restart" : ""}`, async () => {
      const { a, start, asked, refunds } = await filed({ tool, agent: { resume() {} } }, 5);
      if (isLost) await a.crash();
      const b = await start();
      await b.post(answering(asked, editing(900)), as("ada"));
      assert.deepEqual(refunds, []);
      assert.match(lastWords(await b.settled()), /needs someone else's approval/);
    });
  }

  for (const [name, expected] of [
    ["max", []],
    ["mia", [[5000, "ada", "mia"]]],
  ]) {
    it(`${expected.length ? "runs" : "does not run"} on ${name}'s`, async () => {
      const { a, id, refunds } = await filed({ tool });
      await a.decide(name, id, editing(5000));
      await a.settled();
      assert.deepEqual(refunds, expected);
    });
  }
});

describe("a question that a turn asks after it has come back", () => {
  it("can be answered by a page that had it from the thread's routes", async () => {
    async function run(turn) {
      await turn.callTool({ name: "refund", args: { amount: 1 } });
      turn.text((await turn.ask({ prompt: "Mail?" })).freeText);
    }
    const { a, id } = await filed({ agent: { run } });
    await a.decide("max", id, YES);
    await eventually(async () => (await a.thread()).lastTurn?.status === "waiting");
    const [{ id: interruptId }] = (await a.thread()).lastTurn.interrupts;
    const resume = [{ interruptId, status: "resolved", payload: { freeText: "Yes" } }];
    assert.equal((await a.post(input({ messages: [], resume }), as("ada"))).text, "Yes");
  });
});
