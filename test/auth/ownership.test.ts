import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { bearer, eventsOf, fixtures } from "./host.js";
import { askingAgent, caller, interruptOf } from "./threads.js";

const PEOPLE = {
  alice: { id: "alice", tenant: "acme" },
  bob: { id: "bob", tenant: "acme" },
  "alice at another tenant": { id: "alice", tenant: "globex" },
  "alice at another issuer": { id: "alice", tenant: "acme", issuer: "other" },
  "someone whose tenant and id join to alice's": { id: "ealice", tenant: "acm" },
  carol: { id: "carol" },
  dave: { id: "dave" },
};
const auth = { validators: [({ headers }) => PEOPLE[headers["x-person"]]] };
const as = (server, person, threadId) => caller(server, { "x-person": person }, threadId);

describe("threads belong to their caller", () => {
  const { host, provider } = fixtures();

  for (const stranger of Object.keys(PEOPLE).slice(1, 5)) {
    it(`so ${stranger} cannot read, resume, stop or replace alice's by its id`, async () => {
      const server = await host(auth, { agent: askingAgent });
      const [alice, other] = [as(server, "alice"), as(server, stranger)];
      const parked = await alice.run();
      const { id } = interruptOf(parked);

      const read = JSON.stringify(await other.connect());
      assert.ok(!read.includes("a secret") && !read.includes(id), read);
      assert.equal((await other.resume(parked)).at(-1).code, "turn_lost");
      await other.stop();
      assert.notEqual(interruptOf(await other.run()).id, id);

      assert.match(JSON.stringify(await alice.connect()), /a secret of alice/);
      assert.deepEqual((await alice.resume(parked)).at(-1).result, { askedBy: "alice", answeredBy: "alice" });
    });
  }

  it("so a running turn is neither busy to, followed by nor stopped by anyone else", async () => {
    const turns = new EventEmitter();
    const agent = async (turn) => {
      if (turn.principal.id !== "alice") return "not busy";
      turn.text("a secret");
      turns.emit("start", turn);
      await once(turn.signal, "abort");
    };
    const server = await host(auth, { agent });
    const [alice, bob] = [as(server, "alice"), as(server, "bob")];
    const running = alice.run();
    const [turn] = await once(turns, "start");

    assert.doesNotMatch(JSON.stringify(await bob.connect()), /a secret/);
    assert.equal((await bob.run()).at(-1).result, "not busy");
    await bob.stop();
    assert.equal(turn.signal.aborted, false);
    await alice.stop();
    assert.equal((await running).at(-1).outcome.type, "cancelled");
  });

  it("so two issuers' equal subjects are different people, while one person's tokens are not", async () => {
    const [first, second] = [await provider(), await provider()];
    const validators = [first, second].map(({ issuer }) => ({ type: "jwks", issuer, audience: "agents" }));
    const server = await host({ validators }, { agent: (turn) => turn.sessionId });
    const session = async (idp) => (await caller(server, bearer(await idp.issue("alice"))).run()).at(-1).result;
    assert.equal(await session(first), await session(first));
    assert.notEqual(await session(first), await session(second));
  });

  it("so 200 users who park on one thread id at once each get their own turn back", async () => {
    const idp = await provider();
    const server = await host(
      { validators: [{ type: "jwks", issuer: idp.issuer, audience: "agents" }] },
      { agent: askingAgent },
    );
    const conversation = async (_, index) => {
      const id = `user-${index}`;
      const user = caller(server, bearer(await idp.issue(id)));
      const parked = await user.run();
      assert.deepEqual([...new Set(JSON.stringify(parked).match(/user-\d+/g))], [id]);
      assert.deepEqual((await user.resume(parked)).at(-1).result, { askedBy: id, answeredBy: id });
    };
    await Promise.all(Array.from({ length: 200 }, conversation));
  });

  describe("unless threadScope shares them", () => {
    async function shares(threadScope, owner, other) {
      const server = await host(auth, { agent: askingAgent, threadScope });
      const { result } = (await as(server, other).resume(await as(server, owner).run())).at(-1);
      return result !== undefined;
    }

    it("within one issuer's tenant, where a caller with none stays alone", async () => {
      assert.equal(await shares("tenant", "alice", "bob"), true);
      assert.equal(await shares("tenant", "alice", "alice at another tenant"), false);
      assert.equal(await shares("tenant", "alice", "alice at another issuer"), false);
      assert.equal(await shares("tenant", "carol", "dave"), false);
      assert.equal(await shares("tenant", "carol", "carol"), true);
    });

    it("within the group that a function names, where a caller with none stays alone", async () => {
      const team = ({ id }) => ({ alice: "support", carol: "support" })[id];
      assert.equal(await shares(team, "alice", "carol"), true);
      assert.equal(await shares(team, "alice", "bob"), false);
      assert.equal(await shares(team, "bob", "dave"), false);
    });

    it("and a function that throws admits nobody", async () => {
      const { answer } = await host(auth, { threadScope: () => assert.fail("no directory") });
      assert.equal(await answer({ "x-person": "alice" }), "500 internal_error");
    });
  });

  describe("and each caller has a share", () => {
    const options = { agent: askingAgent, limits: { turnsPerPrincipal: 2 } };

    it("of turns, which another's use does not touch and an ended turn gives back", async () => {
      const server = await host(auth, options);
      for (const threadId of ["a", "b"]) await as(server, "alice", threadId).run();
      const { status, body, headers } = await server.run({ "x-person": "alice" });
      assert.deepEqual([status, body.error.code], [429, "too_many_requests"]);
      assert.ok(headers["retry-after"]);
      for (const other of ["bob", "alice at another issuer"]) assert.ok(interruptOf(await as(server, other).run()));
      await as(server, "alice", "a").stop();
      assert.ok(interruptOf(await as(server, "alice", "c").run()));
    });

    it("which does not keep them from answering", async () => {
      const server = await host(auth, options);
      const parked = await as(server, "alice", "a").run();
      await as(server, "alice", "b").run();
      assert.equal((await as(server, "alice", "a").resume(parked)).at(-1).result.answeredBy, "alice");
    });

    it("of memory", async () => {
      const server = await host(auth, { agent: askingAgent, limits: { memoryBytes: 8_000_000 } });
      const messages = [{ id: "m", role: "user", content: "x".repeat(300_000) }];
      const statuses = [];
      for (let i = 0; i < 6; i++) statuses.push((await server.run({ "x-person": "alice" }, { messages })).status);
      assert.deepEqual([statuses[0], statuses.at(-1)], [200, 429]);
      assert.equal((await server.run({ "x-person": "bob" }, { messages })).status, 200);
    });

    for (const [name, shared] of Object.entries({ "no auth": false, "one token": { bearerToken: "token" } })) {
      it(`except with ${name}, when everyone is one identity`, async () => {
        const { run } = await host(shared, { ...options, agent: (turn) => turn.ask({ prompt: "Go on?" }) });
        for (let i = 0; i < 3; i++) assert.ok(interruptOf(eventsOf((await run(bearer("token"))).text)));
      });
    }
  });
});
