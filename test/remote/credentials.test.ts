import assert from "node:assert/strict";
import { Strategy as BearerStrategy } from "passport-http-bearer";
import { setTimeout as delay } from "node:timers/promises";
import { inspect } from "node:util";
import { createAguiClient } from "../../lib/client/index.js";
import { createRemoteAgentTool } from "../../lib/index.js";
import { bearerTokensWanted } from "../../lib/turns/credential.js";
import { json } from "../auth/host.js";
import { recorder, said, startPeer } from "../client/peer.js";
import { startProvider, TOKEN_EXCHANGE } from "../support/oidc.js";
import { input, listen, post, serve } from "../support/server.js";

const task = { task: "Who am I?" };
const bearer = (token) => ({ authorization: `Bearer ${token}` });
const toolAt = (endpoint, options) => createRemoteAgentTool({ name: "hr", endpoint, cache: false, ...options });
const echoToken = () => startPeer(({ run, headers }) => run(said("m", headers.authorization ?? "none")));

function serveCaller(tool, options) {
  const run = (turn) => turn.callTool({ name: tool.name, args: task });
  return serve({ agent: { run, tools: [tool] }, ...options });
}

describe("a remote agent's credentials", () => {
  afterEach(() => delete process.env.AGUI_TEST_REMOTE_TOKEN);

  it("open our own middleware behind bearer auth", async () => {
    const { url } = await serve({
      auth: { bearerToken: "right" },
      agent: (turn) => turn.text(`You said: ${turn.input}`),
    });
    assert.deepEqual(await toolAt(url, { bearerToken: "right" }).execute(task), { output: "You said: Who am I?" });
    assert.deepEqual(await toolAt(url, { bearerToken: "wrong" }).execute(task), {
      error: "remote agui rejected request: HTTP 401",
    });
  });

  it("come from the environment before the inline token", async () => {
    const { endpoint } = await echoToken();
    const options = { bearerToken: "inline", bearerTokenEnv: "AGUI_TEST_REMOTE_TOKEN" };
    assert.equal((await toolAt(endpoint, options).execute(task)).output, "Bearer inline");
    process.env.AGUI_TEST_REMOTE_TOKEN = "from-env";
    assert.equal((await toolAt(endpoint, options).execute(task)).output, "Bearer from-env");
  });

  it("include nothing of the caller's unless a token function uses it", async () => {
    const { endpoint, requests } = await echoToken();
    const auth = { validators: [{ type: "static", tokens: [{ token: "user-secret", principal: "ann" }] }] };
    const body = input({
      state: { private: 1 },
      forwardedProps: { private: 1 },
      context: [{ description: "private", value: "" }],
    });
    const headers = { ...bearer("user-secret"), "x-agui-private": "1", cookie: "private=1" };

    const plain = await serveCaller(toolAt(endpoint), { auth });
    assert.deepEqual((await post(plain.url, body, headers)).last.result, { output: "none" });
    assert.doesNotMatch(JSON.stringify(requests), /private|secret|ann/);

    const minting = await serveCaller(toolAt(endpoint, { token: ({ principal }) => `for-${principal.id}` }), { auth });
    assert.deepEqual((await post(minting.url, body, headers)).last.result, { output: "Bearer for-ann" });
  });

  it("keep a token function's failure from the model", async () => {
    const { endpoint, requests } = await echoToken();
    const { logger, logs } = recorder();
    const tool = toolAt(endpoint, { logger, token: () => Promise.reject(new Error("vault is sealed")) });
    assert.deepEqual(await tool.execute(task), { error: "remote agui transport error: the token function failed" });
    assert.deepEqual([logs[0].reason, requests.length], ["vault is sealed", 0]);
  });

  it("cause a warning at start-up when they would cross a network unencrypted", () => {
    const plain = "http://hr.example.com/agui?key=secret";
    for (const create of [toolAt, (endpoint, options) => createAguiClient({ endpoint, ...options })]) {
      const { logger, logs } = recorder();
      create(plain, { logger });
      for (const safe of ["https://hr.example.com", "http://127.0.0.1"])
        create(safe, { logger, bearerToken: "secret" });
      assert.equal(logs.length, 0);
      for (const credential of [{ bearerToken: "secret" }, { token: () => "secret" }, { headers: bearer("secret") }]) {
        create(plain, { logger, ...credential });
      }
      assert.deepEqual(
        logs.map(({ origin }) => origin),
        Array(3).fill("http://hr.example.com"),
      );
      assert.doesNotMatch(inspect(logs), /secret/);
    }
  });

  describe("from an identity provider", () => {
    let provider, client;
    async function start(options) {
      provider = await startProvider(options);
      client = { issuer: provider.issuer, clientId: provider.clientId, clientSecret: provider.clientSecret };
    }
    afterEach(() => provider.stop());

    const guardedFor = (audience) => ({ auth: { validators: [{ type: "jwks", issuer: provider.issuer, audience }] } });
    const whoami = (turn) => turn.text(`${turn.principal.id} ${turn.principal.scopes}`);

    it("call as the host, with one token for concurrent and later calls", async () => {
      await start();
      const { url } = await serve({ ...guardedFor("urn:test:hr"), agent: whoami });
      const tool = toolAt(url, { token: { clientCredentials: { ...client, resource: "urn:test:hr", scope: "read" } } });
      const results = [...(await Promise.all([tool.execute(task), tool.execute(task)])), await tool.execute(task)];
      assert.deepEqual(results, Array(3).fill({ output: `${provider.clientId} read` }));
      assert.equal(provider.count("/token"), 1);
    });

    it("call as each user, by exchanging their token", async () => {
      await start();
      const remote = await serve({ ...guardedFor("hr"), agent: whoami });
      const tool = toolAt(remote.url, { token: { tokenExchange: { ...client, audience: "hr", scope: "read" } } });
      const { url } = await serveCaller(tool, guardedFor("agents"));
      const tokens = { ann: await provider.issue("ann"), bob: await provider.issue("bob") };
      assert.equal((await post(remote.url, input(), bearer(tokens.ann))).status, 401);
      for (const who of ["ann", "bob", "ann"]) {
        assert.deepEqual((await post(url, input(), bearer(tokens[who]))).last.result, { output: `${who} read` });
      }
      assert.equal(provider.count("/token"), 2);
    });

    it("do not fall back to the host's identity when there is no user token", async () => {
      await start();
      const { endpoint } = await echoToken();
      assert.deepEqual(await toolAt(endpoint, { token: { tokenExchange: client } }).execute(task), {
        error: "remote agui transport error: the caller has no bearer token to exchange",
      });
      assert.equal(provider.requests.length, 0);
    });

    it("are never had in exchange for a shared or static token, or one that a passport strategy took", async () => {
      await start();
      const { endpoint } = await echoToken();
      const tool = toolAt(endpoint, { token: { tokenExchange: client } });
      const table = { type: "static", issuer: provider.issuer, tokens: [{ token: "ours", principal: "ann" }] };
      const strategy = new BearerStrategy((_token, done) => done(null, { id: "ann" }));
      const passport = { type: "passport", issuer: provider.issuer, strategy };
      for (const auth of [{ bearerToken: "ours" }, { validators: [table] }, { validators: [passport] }]) {
        const { url } = await serveCaller(tool, { auth });
        assert.match((await post(url, input(), bearer("ours"))).last.result.error, /no bearer token to exchange/);
      }
      assert.equal(provider.requests.length, 0);
    });

    it("are never had in exchange for another issuer's token", async () => {
      await start();
      const { endpoint, requests } = await echoToken();
      const elsewhere = { ...client, issuer: new URL(endpoint).origin, tokenUrl: endpoint };
      const { url } = await serveCaller(
        toolAt(endpoint, { token: { tokenExchange: elsewhere } }),
        guardedFor("agents"),
      );
      const { last } = await post(url, input(), bearer(await provider.issue("ann")));
      assert.match(last.result.error, /not from the issuer/);
      assert.equal(requests.length, 0);
    });

    it("ask for an access token by name, with the host's parameters over the grant's own", async () => {
      await start();
      const { endpoint } = await echoToken();
      const accessToken = "urn:ietf:params:oauth:token-type:access_token";
      const user = await provider.issue("ann");
      async function sent(parameters) {
        const tool = toolAt(endpoint, { token: { tokenExchange: { ...client, parameters } } });
        await post((await serveCaller(tool, guardedFor("agents"))).url, input(), bearer(user));
        return provider.requests.findLast(({ path }) => path === "/token").params;
      }
      const always = { grant_type: TOKEN_EXCHANGE, subject_token: user };
      assert.deepEqual(await sent(), { ...always, subject_token_type: accessToken, requested_token_type: accessToken });
      assert.deepEqual(
        await sent({ subject_token_type: "urn:acme:user", requested_token_type: "", subject_token: "x", org: "acme" }),
        { ...always, subject_token_type: "urn:acme:user", org: "acme" },
      );
    });

    it("are taken from a reply that also has an ID token, whoever that is for", async () => {
      await start();
      const { endpoint } = await echoToken();
      const id_token = await provider.key.sign({ iss: "https://sso.example.com/realms/staff", aud: "hr" });
      const { origin } = await listen((_request, response) =>
        json(response, { access_token: "granted", token_type: "Bearer", id_token }),
      );
      const tool = toolAt(endpoint, { token: { clientCredentials: { clientId: "assistant", tokenUrl: origin } } });
      assert.deepEqual(await tool.execute(task), { output: "Bearer granted" });
    });

    it("ask other replicas for users' tokens once an exchange is configured", async () => {
      await start();
      toolAt(provider.issuer, { token: { tokenExchange: client } });
      assert.equal(bearerTokensWanted, true);
    });

    it("are renewed before they expire", async () => {
      await start({ ttlSeconds: 1 });
      const { endpoint } = await echoToken();
      const { issuer, ...rest } = client;
      const tool = toolAt(endpoint, { token: { clientCredentials: { ...rest, tokenUrl: provider.tokenUrl } } });
      const first = await tool.execute(task);
      await delay(550);
      assert.notEqual((await tool.execute(task)).output, first.output);
      assert.equal(provider.count("/token"), 2);
    });

    it("are renewed, once, when the remote refuses them", async () => {
      await start();
      const { endpoint, requests } = await startPeer(({ run, response, count }) =>
        count === 2 ? run(said("m", "in")) : response.writeHead(401).end(),
      );
      const tool = toolAt(endpoint, { token: { clientCredentials: client } });
      assert.deepEqual(await tool.execute(task), { output: "in" });
      assert.notEqual(requests[0].headers.authorization, requests[1].headers.authorization);
      assert.deepEqual(await tool.execute(task), { error: "remote agui rejected request: HTTP 401" });
      assert.equal(requests.length, 4);
    });

    it("fail cleanly while the provider is down or refuses, and recover", async () => {
      await start();
      const { endpoint } = await echoToken();
      const { logger, logs } = recorder();
      const failed = { error: "remote agui transport error: the identity provider gave no token" };
      const refused = toolAt(endpoint, {
        logger,
        token: { clientCredentials: { ...client, clientSecret: "hunter2" } },
      });
      assert.deepEqual(await refused.execute(task), failed);
      assert.match(logs[0].reason, /401/);
      assert.doesNotMatch(inspect(logs, { depth: null }), /hunter2/);

      const tool = toolAt(endpoint, { logger, token: { clientCredentials: client } });
      await provider.stop();
      assert.deepEqual(await tool.execute(task), failed);
      await provider.start();
      assert.match((await tool.execute(task)).output, /^Bearer ey/);
    });
  });
});
