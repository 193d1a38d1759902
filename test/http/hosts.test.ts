import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import compression from "compression";
import connect from "connect";
import express from "express";
import express4 from "express4";
import request from "supertest";
import { echo, latch, withoutWarnings } from "../support/core.js";
import { eventually } from "../support/replicas.js";
import { input, officialClient, openRun, post, serve, textOf, user } from "../support/server.js";

const HOSTS = [
  ["Express 5", express, express.json],
  ["Express 4", express4, express4.json],
  ["Connect", connect, express.json],
];

for (const [name, createApp, json] of HOSTS) {
  describe(`the middleware under ${name}`, () => {
    for (const path of ["/", "/agui", "/api/v1/my.agent"]) {
      for (const parsed of [false, true]) {
        it(`holds a conversation at ${path}, ${parsed ? "behind" : "without"} express.json()`, async () => {
          const app = parsed ? createApp().use(json()) : createApp();
          const { url } = await serve({ agent: echo }, { app, path });
          const client = officialClient(url);
          await withoutWarnings(async () => (await client.say("one"), client.say("twö")));
          assert.deepEqual(
            client.messages.map(({ content }) => content),
            ["one", "You said: one", "twö", "You said: twö"],
          );
        });
      }
    }

    it("takes a trailing slash and a query string", async () => {
      const { url } = await serve({ agent: echo }, { app: createApp() });
      for (const suffix of ["/", "?a=1", "/?a=1", "/agent/default/run/"])
        assert.equal((await post(url + suffix, input())).text, "You said: hi", suffix);
    });

    it("shows the host the same request and response whether or not the URL is exactly the route's", async () => {
      const seen = [];
      const mark = Symbol("mark");
      const app = createApp().use((req, res, next) => {
        req[mark] = res[mark] = "kept";
        const paired = req.res;
        res.on("close", () => {
          const { route, baseUrl, params } = req;
          const intact = res.req === req && req.res === paired && req[mark] === "kept" && res[mark] === "kept";
          seen.push({ path: route.path, baseUrl, params, status: res.statusCode, intact });
        });
        next();
      });
      const { url } = await serve({ agent: echo, cors: { origins: ["https://app.test"] } }, { app });
      for (const suffix of ["", "?a=1"]) {
        const { headers } = await post(url + suffix, input(), { origin: "https://app.test" });
        assert.equal(headers.get("access-control-allow-origin"), "https://app.test");
      }
      await eventually(() => seen.length === 2);
      assert.deepEqual(seen[0], seen[1]);
      assert.deepEqual([seen[0].path, seen[0].intact], ["/", true]);
    });

    it("streams unbuffered behind compression()", async () => {
      const seen = latch();
      const agent = async (turn) => (turn.text("first ".repeat(500)), await seen, turn.text("second"));
      const { url } = await serve({ agent }, { app: createApp().use(compression({ threshold: 0 })) });
      const run = await openRun(url, input(), { "accept-encoding": "gzip" });
      await run.until("TEXT_MESSAGE_CONTENT");
      seen.resolve();
      assert.equal(textOf(await run.done), `${"first ".repeat(500)}second`);
      assert.equal(run.response.headers.get("content-encoding"), null);
    });

    it("leaves other paths and methods to the host, with their bodies unread and no credential asked", async () => {
      const { app, server } = await serve({ agent: echo, auth: { bearerToken: "secret" } }, { app: createApp() });
      app.use(async (req, res) => res.end(`host ${req.method} ${Buffer.concat(await req.toArray())}`));
      for (const path of ["/other", "/agui/other", "/agui/agent/stranger/run", "/agui/info", "/agui/%E0%A4%A"])
        await request(server).post(path).send({ a: 1 }).expect(200, 'host POST {"a":1}');
      await request(server).get("/agui").expect(200, "host GET ");
      await request(server).put("/agui").send("x").expect(200, "host PUT x");
    });

    it("refuses bad input itself, without the host's error handler", async () => {
      const { app, server } = await serve({ agent: echo }, { app: createApp() });
      app.use((_error, _req, res, _next) => res.end("host"));
      const { body } = await request(server).post("/agui").type("json").send("{").expect(400);
      assert.equal(body.error.code, "invalid_json");
    });

    it("takes a 150 kB image, and the text turn after it", async () => {
      const source = { type: "data", value: "A".repeat(150_000), mimeType: "image/png" };
      const agent = (turn) => turn.text(String(turn.messages[0].content[0].source.value.length));
      const client = officialClient((await serve({ agent }, { app: createApp() })).url);
      assert.equal(textOf(await client.say([{ type: "image", source }])), "150000");
      assert.equal(textOf(await client.say("and now?")), "150000");
    });

    it("is not reached by a body that an earlier parser refuses, and is when mounted before it", async () => {
      const big = input({ messages: [user("A".repeat(150_000))] });
      const behind = await serve({ agent: () => {} }, { app: createApp().use(json()) });
      behind.app.use((error, _req, res, _next) => res.writeHead(error.status).end("host"));
      await request(behind.server).post("/agui").send(big).expect(413, "host");
      const before = await serve({ agent: () => {} }, { app: createApp() });
      before.app.use(json());
      assert.equal((await post(before.url, big)).last.type, "RUN_FINISHED");
    });
  });
}

describe("the middleware in a larger app", () => {
  it("mounts under a path with parameters, inside another router", async () => {
    const inner = express.Router();
    const { router, app, origin } = await serve({ agent: echo });
    app.use("/tenants/:tenant", inner.use("/chat", router));
    assert.equal((await post(`${origin}/tenants/acme/chat`, input())).text, "You said: hi");
  });

  it("is a router, which takes routes of the host's", async () => {
    const { router, server } = await serve({ agent: echo });
    router.get("/health", (_req, res) => res.end("well"));
    assert.ok(router instanceof express.Router);
    await request(server).get("/agui/health").expect(200, "well");
  });

  it("runs the host's hooks on each response in the async context of its own request", async () => {
    const callers = new AsyncLocalStorage();
    const seen = [];
    const app = express().use((req, res, next) => {
      for (const method of ["writeHead", "write", "end"]) {
        const original = res[method];
        res[method] = (...args) => (seen.push([req.headers.caller, callers.getStore()]), original.apply(res, args));
      }
      callers.run(req.headers.caller, next);
    });
    const together = latch();
    const { url } = await serve(
      { agent: async (turn) => (await together, turn.text("a"), await turn.drain()) },
      { app },
    );
    const runs = await Promise.all(
      ["ann", "bob", "cy"].map((caller) => openRun(url, input({ threadId: caller }), { caller })),
    );
    together.resolve();
    await Promise.all(runs.map(({ done }) => done));
    assert.equal(seen.length, 12);
    for (const [caller, context] of seen) assert.equal(context, caller);
  });

  it("lets the host fail a stream through req.next, as on any route", async () => {
    const requests = [];
    const app = express().use((req, _res, next) => (requests.push(req), next()));
    const { url } = await serve({ agent: () => latch() }, { app });
    const handled = latch();
    app.use((error, req, res, _next) => (handled.resolve([error, req.url]), res.end()));
    await openRun(url, input());
    requests[0].next("too slow");
    assert.deepEqual(await handled, ["too slow", "/agui"]);
  });

  it("does not call the agent when the host answers a request that is waiting for its thread", async () => {
    const [inputs, responses, first] = [[], [], latch()];
    const app = express().use((_req, res, next) => (responses.push(res), next()));
    const { url } = await serve({ agent: (turn) => (inputs.push(turn.input), first) }, { app });
    const running = await openRun(url, input("first"));
    const waiting = post(url, input("given up"));
    await eventually(() => responses[1]?.req.readableEnded);
    responses[1].status(504).json({ error: {} });
    first.resolve();
    await Promise.all([running.done, waiting]);
    await post(url, input("third"));
    assert.deepEqual(inputs, ["first", "third"]);
  });

  it("keeps the headers that the host has set", async () => {
    const app = express().use((_req, res, next) => (res.setHeader("X-Request-Id", "r1"), next()));
    const { url } = await serve({ agent: echo }, { app });
    assert.equal((await post(url, input())).headers.get("x-request-id"), "r1");
    assert.equal((await post(url, {})).headers.get("x-request-id"), "r1");
  });

  it("does not call the agent when the host has answered the request already", async () => {
    const inputs = [];
    const app = express().use((req, res, next) => (req.query.late && res.status(504).json({ error: {} }), next()));
    const { url, logs } = await serve({ agent: (turn) => void inputs.push(turn.input) }, { app });
    assert.equal((await post(`${url}?late=1`, input("late"))).status, 504);
    await post(url, input("in time"));
    assert.deepEqual([inputs, logs], [["in time"], []]);
  });
});
