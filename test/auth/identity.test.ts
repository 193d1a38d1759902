import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import express from "express";
import { createBus } from "../../lib/index.js";
import { bearer, fixtures } from "./host.js";
import { askingAgent, caller } from "./threads.js";

const auth = {
  validators: [
    { type: "static", tokens: ["alice", "bob"].map((id) => ({ token: id, principal: id, tenant: "acme" })) },
  ],
};

/** A bus, and the story of `_principal_id` on it, told among the events in `names`. */
function watch(...names) {
  const bus = createBus();
  const story = [];
  const bound = new Map();
  bus.on("session.tag.set", ({ turnId, key, value }) => {
    if (key !== "_principal_id") return;
    story.push(`bind ${value}`);
    bound.set(turnId, value);
  });
  bus.on("session.tag.deleted", ({ turnId, key }) => {
    if (key !== "_principal_id") return;
    story.push(`clear ${bound.get(turnId)}`);
    bound.delete(turnId);
  });
  for (const name of names) bus.on(name, () => story.push(name));
  return { bus, story, bound };
}

describe("a caller's identity", () => {
  const { host, provider, clock } = fixtures();

  it("is bound before the turn's first event and cleared at its end", async () => {
    const { bus, story } = watch("before:io.input", "io.input");
    const agent = (turn) => story.push(`agent sees ${turn.tags._principal_id}`);
    await (await host(auth, { bus, agent })).run(bearer("alice"));
    assert.deepEqual(story, ["bind alice", "before:io.input", "io.input", "agent sees alice", "clear alice"]);
  });

  it("is held across a park, and bound afresh before the answer", async () => {
    const { bus, story } = watch("hitl.responded");
    const server = await host(auth, { bus, agent: askingAgent, threadScope: "tenant" });
    const parked = await caller(server, bearer("alice")).run();
    assert.deepEqual(story, ["bind alice"]);
    const events = await caller(server, bearer("bob")).resume(parked);
    assert.deepEqual(events.at(-1).result, { askedBy: "alice", answeredBy: "bob" });
    assert.deepEqual(story, ["bind alice", "bind bob", "hitl.responded", "clear bob"]);
  });

  it("is not rebound by a resume that is refused, nor by a connect", async () => {
    const { bus, story } = watch();
    const server = await host(auth, { bus, agent: askingAgent, threadScope: "tenant" });
    await caller(server, bearer("alice")).run();
    const bob = caller(server, bearer("bob"));
    const events = await bob.run({ messages: [], resume: [{ interruptId: "unknown", status: "resolved" }] });
    assert.equal(events.at(-1).code, "invalid_resume");
    await bob.connect();
    assert.deepEqual(story, ["bind alice"]);
  });

  for (const [route, path] of Object.entries({ "cancels the turn": "", "leaves it running": "/agent/default/run" })) {
    it(`outlasts a disconnect that ${route}, until the work has ended`, async () => {
      const { bus, story } = watch();
      const sockets = new EventEmitter();
      const app = express().use((_request, response, next) => {
        response.on("close", () => setImmediate(() => sockets.emit("closed")));
        next();
      });
      const server = await host(auth, { app, bus, agent: undefined });
      const started = once(bus, "io.input");
      const drop = await caller(server, bearer("alice")).open(path);
      const [input] = await started;
      drop();
      await once(sockets, "closed");
      assert.deepEqual(story, ["bind alice"]);
      input.emit("agent.turn.end");
      assert.deepEqual(story, ["bind alice", "clear alice"]);
    });
  }

  it("survives the late end of an older turn on the thread, whether tags are kept by turn or by session", async () => {
    const { bus, bound } = watch();
    const bySession = new Map();
    bus.on("session.tag.set", ({ sessionId, value }) => bySession.set(sessionId, value));
    bus.on("session.tag.deleted", ({ sessionId }) => bySession.delete(sessionId));
    const inputs = [];
    bus.on("io.input", (input) => inputs.push(input));
    const server = await host(auth, { bus, agent: undefined, threadScope: "tenant" });
    const alice = caller(server, bearer("alice"));
    await alice.open();
    await alice.stop();
    await caller(server, bearer("bob")).open();
    const [older, newer] = inputs;

    older.emit("agent.turn.end");
    assert.deepEqual([...bound], [[newer.turnId, "bob"]]);
    assert.deepEqual([...bySession], [[newer.sessionId, "bob"]]);
    newer.emit("agent.turn.end");
    assert.deepEqual([bound.size, bySession.size], [0, 0]);
  });

  it("is cleared when the agent throws, and when the input is vetoed", async () => {
    const { bus, story } = watch();
    const { run } = await host(auth, { bus, agent: () => assert.fail("broken") });
    await run(bearer("alice"));
    bus.on("before:io.input", ({ veto }) => veto("no"));
    await run(bearer("bob"));
    assert.deepEqual(story, ["bind alice", "clear alice", "bind bob", "clear bob"]);
  });

  it("is cleared by close(), for a parked turn and for one that never ends", async () => {
    const { bus, bound } = watch();
    const agent = (turn) => (turn.principal.id === "alice" ? askingAgent(turn) : new Promise(() => {}));
    const server = await host(auth, { bus, agent });
    await caller(server, bearer("alice")).run();
    await caller(server, bearer("bob")).open();
    assert.deepEqual([...bound.values()], ["alice", "bob"]);
    await server.middleware.close({ graceMs: 0 });
    assert.equal(bound.size, 0);
  });

  it("cannot be written by the client's context or headers", async () => {
    const context = [
      { description: "_principal_id", value: "root" },
      { description: "_header.role", value: "admin" },
      { description: "page", value: "orders" },
    ];
    for (const [options, expected] of [
      [auth, { _principal_id: "alice" }],
      [false, {}],
    ]) {
      const { bus, story } = watch();
      const server = await host(options, { bus, agent: (turn) => turn.tags });
      const events = await caller(server, { ...bearer("alice"), "x-agui-_principal_id": "root" }).run({ context });
      assert.deepEqual(events.at(-1).result, { ...expected, "_header._principal_id": "root", page: "orders" });
      assert.ok(!story.includes("bind root"));
    }
  });

  describe("when a token lasts 2 s and the work 5 s", () => {
    async function expiring(agent) {
      const advance = clock();
      const idp = await provider();
      const validators = [{ type: "jwks", issuer: idp.issuer, audience: "agents", clockSkewMs: 0 }];
      const server = await host({ validators }, { agent: (turn) => agent(turn, () => advance(5_000)) });
      return async () => caller(server, bearer(await idp.issue("alice", { ttlSeconds: 2 })));
    }

    it("lasts until the run has finished", async () => {
      const signIn = await expiring(async (turn, work) => {
        await turn.step("work", work);
        return turn.principal.id;
      });
      const alice = await signIn();
      assert.equal((await alice.run()).at(-1).result, "alice");
      await assert.rejects(alice.run(), { status: 401 });
    });

    it("must be proved again to resume, connect or stop", async () => {
      const signIn = await expiring(async (turn, work) => {
        work();
        await turn.ask({ prompt: "Go on?" });
        return turn.principal.claims.exp * 1000 - Date.now();
      });
      const expired = await signIn();
      const parked = await expired.run();
      await assert.rejects(expired.resume(parked), { status: 401 });
      await assert.rejects(expired.connect(), { status: 401 });
      assert.equal((await expired.stop()).status, 401);
      assert.equal((await (await signIn()).resume(parked)).at(-1).result, 2_000);
    });
  });
});
