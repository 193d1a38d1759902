import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";
import express from "express";
import passport from "passport";
import { createKey } from "../support/oidc.js";
import { bearer, fixtures, inSeconds } from "./host.js";

const DECLARED = {
  tenantId: "11111111-aaaa-2222-bbbb-333333333333",
  apiClientId: "44444444-cccc-5555-dddd-666666666666",
  region: "eu-west-1",
  userPoolId: "eu-west-1_Example",
  appClientId: "exampleappclient",
  projectNumber: "1234",
  serviceId: "5678",
  applicationAudTag: "32eafc7626e974616deaf0dc3ce63d7b",
};

/** The `auth` under a heading of the manual, so that what is tested is what people copy. */
function recipe(heading) {
  const [, section] = readFileSync(new URL("../../docs/sso.md", import.meta.url), "utf8").split(`### ${heading}\n`);
  const [, source] = /export const auth: AuthOptions = (\{.*?\n\});/s.exec(section);
  return structuredClone(runInNewContext(`(${source})`, { ...DECLARED }));
}

const SHAPES = {
  "Microsoft Entra ID": {
    claims: {
      iss: `https://login.microsoftonline.com/${DECLARED.tenantId}/v2.0`,
      aud: DECLARED.apiClientId,
      sub: "pairwise-subject",
      oid: "object-id",
      tid: DECLARED.tenantId,
      scp: "Agent.Use User.Read",
      ver: "2.0",
    },
    caller: { id: "object-id", tenant: DECLARED.tenantId, scopes: ["Agent.Use", "User.Read"] },
    refused: {
      "a v1 token": { iss: `https://sts.windows.net/${DECLARED.tenantId}/` },
      "a Graph token": { aud: "00000003-0000-0000-c000-000000000000" },
    },
  },
  Okta: {
    claims: {
      iss: "https://example.okta.com/oauth2/default",
      aud: "api://default",
      sub: "alice@example.com",
      uid: "00u1",
      cid: "0oa1",
      scp: ["openid", "agent"],
    },
    caller: { id: "00u1", scopes: ["openid", "agent"] },
    refused: { "the org server's token": { iss: "https://example.okta.com" }, "a service's token": { uid: undefined } },
  },
  Auth0: {
    claims: {
      iss: "https://example.auth0.com/",
      aud: ["https://api.example.com", "https://example.auth0.com/userinfo"],
      sub: "auth0|123",
      scope: "openid profile",
      permissions: ["run:agent"],
    },
    caller: { id: "auth0|123", scopes: ["run:agent"] },
    refused: { "an ID token": { aud: "the-client-id" } },
  },
  Keycloak: {
    claims: {
      iss: "https://sso.example.com/realms/staff",
      aud: ["agents", "account"],
      sub: "f:1",
      typ: "Bearer",
      scope: "email",
      realm_access: { roles: ["support"] },
    },
    caller: { id: "f:1", scopes: ["support"] },
    refused: { "a token without the audience mapper": { aud: "account" } },
  },
  "Amazon Cognito": {
    claims: {
      iss: "https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_Example",
      sub: "uuid",
      client_id: DECLARED.appClientId,
      token_use: "access",
      scope: "agents/run",
    },
    caller: { id: "uuid", scopes: ["agents/run"] },
    refused: {
      "an ID token": { token_use: "id" },
      "another client's token": { client_id: "other" },
      "a token that names no client": { client_id: undefined },
    },
  },
  "Google Identity-Aware Proxy": {
    alg: "ES256",
    header: "x-goog-iap-jwt-assertion",
    claims: {
      iss: "https://cloud.google.com/iap",
      aud: "/projects/1234/global/backendServices/5678",
      sub: "accounts.google.com:1",
      email: "alice@example.com",
    },
    caller: { id: "accounts.google.com:1", scopes: [] },
    refused: { "another service's assertion": { aud: "/projects/1234/global/backendServices/9" } },
  },
  "Cloudflare Access": {
    header: "Cf-Access-Jwt-Assertion",
    claims: {
      iss: "https://example.cloudflareaccess.com",
      aud: [DECLARED.applicationAudTag],
      sub: "uuid",
      type: "app",
      email: "alice@example.com",
    },
    caller: { id: "uuid", scopes: [] },
    refused: { "another application's assertion": { aud: ["other"] } },
  },
};

describe("the manual's recipes", () => {
  const { host, endpoint } = fixtures();

  for (const [name, { alg, header, claims, caller, refused }] of Object.entries(SHAPES)) {
    it(`admit a token shaped like one from ${name}, but not ${Object.keys(refused).join(" or ")}`, async () => {
      const key = createKey(alg);
      const auth = recipe(name);
      // The one change: keys come from here, so the live service is never called.
      auth.validators[0].jwksUrl = (await endpoint({ keys: [key.publicJwk] })).url;
      const { principal, answer } = await host(auth);
      const payload = { ...claims, iat: inSeconds(0), exp: inSeconds(600) };
      const present = async (changes) => {
        const token = await key.sign({ ...payload, ...changes }, { typ: "JWT" });
        return header ? { [header]: token } : bearer(token);
      };

      assert.deepEqual(await principal(await present()), { ...caller, issuer: claims.iss, claims: payload });
      for (const changes of Object.values(refused))
        assert.equal(await answer(await present(changes)), "401 invalid_token");
    });
  }

  it("admit oauth2-proxy's headers from the proxy's address alone", async () => {
    const headers = {
      "x-forwarded-user": "alice",
      "x-forwarded-email": "alice@example.com",
      "x-forwarded-groups": "staff,ops",
    };
    const auth = recipe("oauth2-proxy");
    assert.equal(await (await host(auth)).answer(headers), "401 unauthenticated");
    auth.validators[0].trustedProxyCidrs = ["127.0.0.1"];
    const { id, scopes } = await (await host(auth)).principal(headers);
    assert.deepEqual({ id, scopes }, { id: "alice", scopes: ["staff", "ops"] });
  });

  it("admit a passport session's user, without the secrets on its record", async () => {
    class User {
      orgId = "acme";
      roles = ["support"];
      email = "alice@example.com";
      accessToken = "secret";
      get id() {
        return 7;
      }
    }
    const user = new User();
    const login = new passport.Passport();
    login.deserializeUser((_id, done) => done(null, user));
    const session = (request, _response, next) => {
      request.session = request.headers.cookie ? { passport: { user: 7 } } : {};
      next();
    };
    const app = express().use(session, login.session());
    const { principal, answer } = await host(recipe("An existing passport session"), { app });

    assert.deepEqual(await principal({ cookie: "sid=1" }), {
      id: "7",
      issuer: "session",
      tenant: "acme",
      scopes: ["support"],
      claims: { email: "alice@example.com" },
    });
    assert.ok(!Object.isFrozen(user.roles));
    assert.equal(await answer(), "401 unauthenticated");
  });
});
