import assert from "node:assert/strict";
import { once, EventEmitter } from "node:events";
import { inspect } from "node:util";
import { bearer, FAULTS, fixtures, inSeconds, json } from "./host.js";

const PATH = "/token/introspection";

describe("the introspect validator", () => {
  const { host, provider, clock, endpoint } = fixtures();
  let idp;
  beforeEach(async () => (idp = await provider({ format: "opaque" })));

  const validator = (options) => {
    const { issuer, clientId, clientSecret } = idp;
    return { type: "introspect", issuer, audience: "agents", clientId, clientSecret, ...options };
  };
  const protect = (options) => host({ validators: [validator(options)] });
  const active = (changes) => ({ active: true, sub: "alice", aud: "agents", ...changes });

  it("names an opaque token's caller, finding the endpoint by discovery", async () => {
    const { principal } = await protect({ tenantClaim: "org" });
    const { claims, ...caller } = await principal(
      bearer(await idp.issue("alice", { scope: "read", claims: { org: "acme" } })),
    );
    assert.deepEqual(caller, { id: "alice", issuer: idp.issuer, tenant: "acme", scopes: ["read"] });
    assert.equal(claims.client_id, idp.clientId);
    assert.match(idp.requests.at(-1).authorization, /^Basic /);
    assert.equal(idp.requests.at(-1).params.token_type_hint, "access_token");
  });

  it("can post its secret to a given endpoint, with no hint", async () => {
    idp = await provider({ format: "opaque", clientAuth: "post" });
    const { answer } = await protect({ introspectionUrl: idp.introspectionUrl, clientAuth: "post", tokenTypeHint: "" });
    const token = await idp.issue("alice");
    assert.equal(await answer(bearer(token)), "alice");
    assert.deepEqual(idp.requests, [
      { path: PATH, authorization: "", params: { token, client_id: idp.clientId, client_secret: idp.clientSecret } },
    ]);
  });

  it("rejects an unknown token, and one for another audience", async () => {
    const { answer } = await protect();
    assert.equal(await answer(bearer("unknown")), "401 invalid_token");
    assert.equal(await answer(bearer(await idp.issue("alice", { audience: "billing" }))), "401 invalid_token");
  });

  it("is never shown a static token or another issuer's JWT, though it comes first", async () => {
    const other = await provider();
    const { answer } = await host({
      validators: [
        validator(),
        { type: "static", tokens: [{ token: "ours", principal: "cron" }] },
        { type: "jwks", issuer: other.issuer, audience: "agents" },
      ],
    });
    const tokens = ["ours", await other.issue("bob"), await other.issue("bob", { audience: "billing" })];
    const answers = await Promise.all(tokens.map((token) => answer(bearer(token))));
    assert.deepEqual([answers, idp.requests], [["cron", "bob", "401 invalid_token"], []]);
  });

  it("names the same person as a jwks validator of its issuer does", async () => {
    const { principal } = await host({
      validators: [{ type: "jwks", issuer: idp.issuer, audience: "agents" }, validator()],
    });
    const jwt = await idp.key.sign({ iss: idp.issuer, sub: "alice", aud: "agents", exp: inSeconds(60) });
    for (const token of [jwt, await idp.issue("alice")]) {
      const { id, issuer } = await principal(bearer(token));
      assert.deepEqual([id, issuer], ["alice", idp.issuer]);
    }
  });

  it("sees a revocation after cacheTtlMs, or at once when that is 0", async () => {
    const advance = clock();
    const [cached, uncached] = [await protect(), await protect({ cacheTtlMs: 0 })];
    const token = await idp.issue("alice");
    for (const { answer } of [cached, uncached]) assert.equal(await answer(bearer(token)), "alice");
    await idp.revoke(token);
    assert.equal(await uncached.answer(bearer(token)), "401 invalid_token");
    assert.equal(await cached.answer(bearer(token)), "alice");
    advance(60_000);
    assert.equal(await cached.answer(bearer(token)), "401 invalid_token");
  });

  it("never reuses an acceptance past the token's expiry", async () => {
    const advance = clock();
    const { answer } = await protect();
    const token = bearer(await idp.issue("alice", { ttlSeconds: 2 }));
    assert.equal(await answer(token), "alice");
    advance(2_000);
    assert.equal(await answer(token), "401 invalid_token");
  });

  it("reuses a rejection for negativeCacheTtlMs", async () => {
    const advance = clock();
    const { answer } = await protect();
    for (const wait of [0, 29_999, 1]) {
      advance(wait);
      await answer(bearer("unknown"));
    }
    assert.equal(idp.count(PATH), 2);
  });

  it("gives each of 200 users at once their own identity, asking once for each token", async () => {
    const { answer } = await protect({ httpTimeoutMs: 20_000 });
    const users = Array.from({ length: 200 }, (_, index) => `user-${index}`);
    const tokens = await Promise.all(users.map((user) => idp.issue(user)));
    const twice = (list) => list.flatMap((item) => [item, item]);
    assert.deepEqual(await Promise.all(twice(tokens).map((token) => answer(bearer(token)))), twice(users));
    assert.equal(idp.count(PATH), 200);
  });

  it("finishes a look-up for the next caller when the first hangs up", async () => {
    const asked = new EventEmitter();
    const peer = await endpoint();
    peer.respond = (response) => asked.emit("request", response);
    const { run, answer } = await protect({ introspectionUrl: peer.url });
    const first = run(bearer("token"));
    first.end(() => {});
    const [response] = await once(asked, "request");
    first.abort();
    const second = answer(bearer("token"));
    json(response, active());
    assert.equal(await second, "alice");
    assert.equal(peer.hits, 1);
  });

  it("gives 503 while the provider is stopped, except for cached callers, and caches no outage", async () => {
    const { answer } = await protect();
    const [alice, bob] = [bearer(await idp.issue("alice")), bearer(await idp.issue("bob"))];
    await answer(alice);
    await idp.stop();
    assert.equal(await answer(alice), "alice");
    assert.equal(await answer(bob), "503 auth_unavailable");
    await idp.start();
    assert.equal(await answer(bob), "bob");
  });

  it("blames itself, not the caller, for a wrong client secret", async () => {
    const { answer, logs } = await protect({ clientSecret: "wrong-secret" });
    const token = await idp.issue("alice");
    assert.equal(await answer(bearer(token)), "503 auth_unavailable");
    assert.match(inspect(logs), /401/);
    for (const secret of [token, "wrong-secret"]) assert.ok(!inspect(logs, { depth: null }).includes(secret));
  });

  for (const [fault, respond] of Object.entries(FAULTS)) {
    it(`gives 503 when the endpoint ${fault}`, async () => {
      const peer = await endpoint();
      peer.respond = (response) => respond(response, active());
      const { answer } = await protect({ introspectionUrl: peer.url, httpTimeoutMs: 300 });
      assert.equal(await answer(bearer("token")), "503 auth_unavailable");
    });
  }

  for (const [fault, changes] of Object.entries({
    "is a refresh token by its token_type": { token_type: "refresh_token" },
    "is a refresh token by its token_use": { token_type: "Bearer", token_use: "refresh_token" },
    "is a refresh token by its typ": { typ: "Refresh" },
    "is an offline token": { typ: "Offline" },
    "has expired": { exp: inSeconds(-120) },
    "has an expiry that is not a time": { exp: "never" },
    "is not valid yet": { nbf: inSeconds(3_600) },
    "is another issuer's": { iss: "https://other.example.com" },
    "has no audience": { aud: undefined },
    "has no subject": { sub: undefined },
  })) {
    it(`rejects a token that is called active but ${fault}`, async () => {
      const { answer } = await protect({ introspectionUrl: (await endpoint(active(changes))).url });
      assert.equal(await answer(bearer("token")), "401 invalid_token");
    });
  }

  it("keeps an echoed token out of the claims", async () => {
    const { principal } = await protect({ introspectionUrl: (await endpoint(active({ jti: "the-token" }))).url });
    assert.deepEqual((await principal(bearer("the-token"))).claims, active());
  });

  describe("after jwks", () => {
    const both = (options) =>
      host({ validators: [{ type: "jwks", issuer: idp.issuer, audience: "agents" }, validator(options)] });

    it("takes opaque tokens, while JWTs never reach it", async () => {
      const { answer } = await both();
      assert.equal(await answer(bearer(await idp.issue("alice", { format: "jwt" }))), "alice");
      assert.equal(idp.count(PATH), 0);
      assert.equal(await answer(bearer(await idp.issue("bob"))), "bob");
    });

    it("leaves an expired JWT a 401 when the provider will not introspect JWTs", async () => {
      const peer = await endpoint();
      peer.respond = (response) => json(response, { error: "unsupported_token_type" }, 400);
      const { answer } = await both({ introspectionUrl: peer.url });
      const expired = await idp.key.sign({ iss: idp.issuer, aud: "agents", sub: "alice", exp: inSeconds(-120) });
      assert.equal(await answer(bearer(expired)), "401 invalid_token");
    });
  });
});
