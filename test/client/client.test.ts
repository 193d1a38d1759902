import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";
import { createAguiClient } from "../../lib/client/index.js";
import { called, finished, flood, frames, recorder, said, started, startPeer } from "./peer.js";

const hello = { messages: [{ id: "u1", role: "user", content: "Hello" }] };

describe("createAguiClient", () => {
  async function clientOf(script, options = {}) {
    const peer = await startPeer(script);
    const log = recorder();
    return { ...peer, ...log, client: createAguiClient({ endpoint: peer.endpoint, logger: log.logger, ...options }) };
  }

  const answerJson = ({ response }, body, status = 200) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));

  describe("options", () => {
    const endpoint = "https://agents.example.com/agui";
    for (const [options, message] of [
      [{}, /options\.endpoint is required/],
      [{ endpoint, timeout: 5 }, /options\.timeout is not a known key/],
      [{ endpoint: "agents.example.com" }, /endpoint must be an http or https URL/],
      [{ endpoint: "https://me:secret@agents.example.com" }, /^(?!.*secret).*no user name or password/],
      [{ endpoint, bearerToken: "secret\n" }, /^(?!.*secret).*options\.bearerToken must be visible ASCII/],
      [{ endpoint, headers: { "x-key": "a\r\nb" } }, /options\.headers\.x-key must match/],
      [{ endpoint, bearerToken: "a", token: () => "b" }, /not both/],
    ]) {
      it(`refuses ${inspect(options, { breakLength: Infinity })}`, () => {
        assert.throws(() => createAguiClient(options), { name: "TypeError", message });
      });
    }
  });

  describe("the request", () => {
    it("is complete, declares the version, and leaves the caller's input alone", async () => {
      const { client, requests, warnings } = await clientOf(({ run }) => run(said("m", "Hi")), {
        bearerToken: "s3cret",
        headers: { "x-app": "a", "x-user": "default" },
      });
      const input = Object.freeze({ messages: Object.freeze([{ ...hello.messages[0], pinned: true }]) });
      const { threadId, runId } = await client.run(input, { headers: { "X-User": "ann" } });

      const [{ input: sent, headers }] = requests;
      const empty = { state: {}, forwardedProps: {}, tools: [], context: [] };
      assert.deepEqual(sent, { ...hello, ...empty, threadId, runId, protocolVersion: "1.0" });
      assert.deepEqual(
        [headers.authorization, headers.accept, headers["content-type"], headers["x-app"], headers["x-user"]],
        ["Bearer s3cret", "text/event-stream", "application/json", "a", "ann"],
      );
      assert.equal(input.messages[0].pinned, true);
      assert.deepEqual(warnings(), ['removed the unknown "messages[0].pinned" from the input']);
    });

    it("is not sent when the input is malformed", async () => {
      const { client, requests } = await clientOf(({ run }) => run());
      await assert.rejects(client.run({ messages: [{ id: 1, role: "user", content: "" }] }), {
        code: "invalid_input",
        message: /messages\[0\]\.id must be a string/,
      });
      await assert.rejects(client.run({ state: 1n }), { code: "invalid_input" });
      await assert.rejects(client.run({}, { headers: { "x-key": "a\nb" } }), { code: "invalid_input" });
      assert.equal(requests.length, 0);
    });

    it("asks for a token each time, and never quotes a bad one", async () => {
      const tokens = ["one", "two", "sec\nret", undefined];
      const { client, requests } = await clientOf(({ run }) => run(), { token: async () => tokens.shift() });
      await client.run();
      await client.run();
      await assert.rejects(client.run(), (error) => error.code === "no_credential" && !/sec\b/.test(inspect(error)));
      await assert.rejects(client.run(), { code: "no_credential" });
      assert.deepEqual(
        requests.map(({ headers }) => headers.authorization),
        ["Bearer one", "Bearer two"],
      );
    });

    it("goes through the fetch that it is given", async () => {
      const body = frames([started(), ...said("m", "Hi"), finished()]);
      const fetch = async () => new Response(body, { headers: { "content-type": "text/event-stream" } });
      assert.equal((await createAguiClient({ endpoint: "http://127.0.0.1/", fetch }).run()).text, "Hi");
    });
  });

  describe("run", () => {
    it("resolves the answer, the thread and the run's figures", async () => {
      const usage = [{ model: "m", totalTokens: 7 }];
      const delta = { type: "STATE_DELTA", delta: [{ op: "add", path: "/b", value: 2 }] };
      const { client } = await clientOf(({ run }) => run([...said("m", "Hi ", "there"), delta], { result: 42, usage }));
      assert.deepEqual(await client.run({ ...hello, threadId: "t", runId: "r", state: { a: 1 } }), {
        threadId: "t",
        runId: "r",
        outcome: "success",
        text: "Hi there",
        result: 42,
        messages: [...hello.messages, { id: "m", role: "assistant", content: "Hi there" }],
        state: { a: 1, b: 2 },
        interrupts: [],
        pendingToolCallIds: [],
        usage,
      });
    });

    it("resolves the agent's own failure, even one that comes after RUN_FINISHED", async () => {
      const { client } = await clientOf(async ({ input, send, response }) => {
        send(started(input), finished(input, { result: 1 }));
        await delay(20);
        send({ type: "RUN_ERROR", code: "late", message: "Could not save." });
        response.end();
      });
      const { outcome, error, result } = await client.run();
      assert.deepEqual([outcome, error, result], ["error", { code: "late", message: "Could not save." }, undefined]);
    });

    it("shows and keeps events when asked to", async () => {
      const { client } = await clientOf(({ run }) => run(called("c", "lookup")));
      const shown = [];
      const { events } = await client.run({}, { events: true, onEvent: (event) => shown.push(event) });
      assert.deepEqual(events.slice(1, -1), called("c", "lookup"));
      assert.deepEqual(shown, events);
    });

    it("hangs up and rethrows when onEvent throws", async () => {
      const { client, requests } = await clientOf(({ send }) => send(started()));
      await assert.rejects(client.run({}, { onEvent: () => assert.fail("mine") }), { message: "mine" });
      await requests[0].closed;
    });

    it("does not wait on a server that ends the run and keeps the connection open", async () => {
      const { client, requests } = await clientOf(async ({ input, send, write, response }) => {
        send(started(input), finished(input));
        for (; !response.destroyed; await delay(50)) write(": still here\n\n");
      });
      assert.equal((await client.run()).outcome, "success");
      await requests[0].closed;
    });

    it("does not take a replayed run's ending for the answer when the connection then breaks", async () => {
      const { client } = await clientOf(({ send, response }) => (send(started(), finished()), response.socket.end()));
      await assert.rejects(client.run(), { code: "truncated" });
    });

    it("logs each warning once, a bounded number of them, and no query string", async () => {
      const peer = await startPeer(({ run }) =>
        run(Array.from({ length: 200 }, (_, n) => ({ type: `NEW_${n >> 1}` }))),
      );
      const { logger, logs, warnings } = recorder();
      await createAguiClient({ endpoint: `${peer.endpoint}?key=secret`, logger }).run();
      assert.equal(new Set(warnings()).size, 20);
      assert.equal(logs.length, 20);
      assert.doesNotMatch(inspect(logs), /secret/);
    });
  });

  describe("stream", () => {
    it("yields each event as it arrives, and hangs up when the loop is left", async () => {
      const { client, requests } = await clientOf(({ send }) => send(started(), said("m", "Hi").slice(0, 2)));
      for await (const event of client.stream()) if (event.delta === "Hi") break;
      await requests[0].closed;
    });

    it("yields the sound events ahead of a faulty one, then throws", async () => {
      const { client } = await clientOf(({ send }) => send(started(), said("m", "Hi").slice(1)));
      const types = [];
      const read = async () => {
        for await (const { type } of client.stream()) types.push(type);
      };
      await assert.rejects(read(), { code: "protocol_violation", message: /event 2 .* not open/ });
      assert.deepEqual(types, ["RUN_STARTED"]);
    });

    it("throws at the end of a cut-off stream", async () => {
      const { client } = await clientOf(({ send, response }) => (send(started()), response.end()));
      const events = client.stream();
      await events.next();
      await assert.rejects(events.next(), { code: "truncated" });
    });

    it("does not take a slow reader for a stalled server", async () => {
      const { client } = await clientOf(({ run }) => run(), { idleTimeoutMs: 250 });
      const types = [];
      for await (const { type } of client.stream()) if (types.push(type) === 1) await delay(400);
      assert.deepEqual(types, ["RUN_STARTED", "RUN_FINISHED"]);
    });
  });

  describe("failures", () => {
    it("rejects a refusal with its status and the server's words", async () => {
      const refusal = { code: "invalid_token", message: "The token was rejected." };
      const { client } = await clientOf((peer) => answerJson(peer, { error: refusal }, 401));
      await assert.rejects(client.run(), { name: "AguiClientError", code: "rejected", status: 401, refusal });
    });

    it("rejects a refusal whose body never ends", async () => {
      const { client } = await clientOf((peer) => (peer.response.writeHead(502), flood(peer, "x".repeat(65536))));
      await assert.rejects(client.run(), { code: "rejected", status: 502 });
    });

    it("does not follow a redirect", async () => {
      const other = await startPeer(({ run }) => run());
      const { client } = await clientOf(({ response }) => response.writeHead(307, { location: other.endpoint }).end());
      await assert.rejects(client.run(), { code: "rejected", status: 307, message: /redirects are not followed/ });
      assert.equal(other.requests.length, 0);
    });

    it("rejects an HTML page", async () => {
      const { client } = await clientOf(({ response }) =>
        response.writeHead(200, { "content-type": "text/html" }).end(),
      );
      await assert.rejects(client.run(), { code: "unexpected_response", message: /"text\/html"/ });
    });

    it("rejects an endpoint where nothing listens", async () => {
      const { client, close } = await clientOf(() => {});
      await close();
      await assert.rejects(client.run(), { code: "unreachable", message: /ECONNREFUSED/ });
    });

    for (const [how, end] of [
      ["ends", (response) => response.end()],
      ["breaks", (response) => response.socket.end()],
    ]) {
      it(`rejects a stream that ${how} mid-run, and keeps what it had delivered out of logs`, async () => {
        const { client } = await clientOf(({ send, response }) => {
          send(started(), said("m", "Half an answer").slice(0, 2));
          end(response);
        });
        const error = await client.run().catch((error) => error);
        assert.equal(error.code, "truncated");
        assert.equal(error.partial.text, "Half an answer");
        assert.doesNotMatch(inspect(error), /Half an answer/);
      });
    }

    it("rejects an empty stream", async () => {
      const { client } = await clientOf(({ write, response }) => (write(""), response.end()));
      await assert.rejects(client.run(), { code: "truncated" });
    });

    for (const [when, script] of [
      ["before its headers", () => {}],
      ["mid-run", ({ send }) => send(started())],
    ]) {
      it(`gives up on a server that goes silent ${when}`, async () => {
        const { client } = await clientOf(script, { idleTimeoutMs: 100 });
        await assert.rejects(client.run(), { code: "stalled" });
      });
    }

    it("counts comments as activity", async () => {
      async function script({ write, run }) {
        for (let beat = 0; beat < 25; beat++, await delay(25)) write(": keep-alive\n\n");
        run();
      }
      const { client } = await clientOf(script, { idleTimeoutMs: 400 });
      assert.equal((await client.run()).outcome, "success");
    });

    it("hangs up on an endless frame", async () => {
      const { client, requests } = await clientOf((peer) => (peer.write("data: "), flood(peer, "x".repeat(65536))));
      await assert.rejects(client.run(), { code: "too_large", message: /maxFrameBytes/ });
      await requests[0].closed;
    });

    it("caps a response by its size once decompressed", async () => {
      const headers = { "content-type": "text/event-stream", "content-encoding": "gzip" };
      const script = ({ response }) => response.writeHead(200, headers).end(gzipSync(":\n".repeat(500_000)));
      const { client } = await clientOf(script, { maxResponseBytes: 100_000 });
      await assert.rejects(client.run(), { code: "too_large", message: /maxResponseBytes/ });
    });

    it("rejects with the signal's reason, and hangs up", async () => {
      const { client, requests } = await clientOf(({ send }) => send(started()));
      const [abort, reason] = [new AbortController(), new Error("enough")];
      await assert.rejects(client.run({}, { signal: abort.signal, onEvent: () => abort.abort(reason) }), reason);
      await requests[0].closed;
      await assert.rejects(client.run({}, { signal: abort.signal }), reason);
      assert.equal(requests.length, 1);
    });
  });

  describe("the other routes", () => {
    it("sit under the endpoint, keep its query, and escape names", async () => {
      const peer = await startPeer((request) =>
        request.url.includes("/stop/") ? answerJson(request, { stopped: true }) : request.run(),
      );
      const client = createAguiClient({ endpoint: `${peer.endpoint}/?v=1`, agent: "my agent" });
      await client.run({}, { detachable: true });
      await client.connect("t");
      assert.equal(await client.stop("a/b?", { runId: "r" }), true);
      await assert.rejects(client.stop(".."), { code: "invalid_input" });
      assert.deepEqual(
        peer.requests.map(({ url }) => url),
        ["run", "connect", "stop/a%2Fb%3F"].map((route) => `/agui/agent/my%20agent/${route}?v=1`),
      );
      assert.deepEqual(peer.requests[2].input, { runId: "r" });
    });

    it("reject a document of the wrong shape", async () => {
      const { client } = await clientOf((peer) => answerJson(peer, { tools: 7 }));
      for (const call of [() => client.info(), () => client.capabilities(), () => client.stop("t")]) {
        await assert.rejects(call, { code: "unexpected_response" });
      }
    });
  });
});
