import assert from "node:assert/strict";
import connect from "connect";
import express from "express";
import supertest from "supertest";
import { createResourceMetadataHandler } from "../../lib/index.js";
import { fixtures } from "./host.js";

const WELL_KNOWN = "/.well-known/oauth-protected-resource";
const authorizationServers = ["https://id.example.com/"];
const resource = "https://api.example.com/agui";

describe("protected resource metadata", () => {
  const { host } = fixtures();

  it("is served where RFC 9728 puts it, to any page", async () => {
    const handler = createResourceMetadataHandler({
      resource,
      authorizationServers,
      scopesSupported: ["run"],
      resourceName: "Zoë",
    });
    await supertest(express().use(handler))
      .get(`${WELL_KNOWN}/agui?x=1`)
      .expect("access-control-allow-origin", "*")
      .expect("content-type", "application/json")
      .expect(200, {
        resource,
        authorization_servers: authorizationServers,
        bearer_methods_supported: ["header"],
        scopes_supported: ["run"],
        resource_name: "Zoë",
      });
  });

  it("has no trailing slash for a resource with no path", async () => {
    const handler = createResourceMetadataHandler({ resource: "https://api.example.com", authorizationServers });
    await supertest(connect().use(handler)).get(WELL_KNOWN).expect(200);
  });

  it("passes on every other request", async () => {
    const app = connect().use(createResourceMetadataHandler({ resource, authorizationServers }));
    await supertest(app).get(`${WELL_KNOWN}/other`).expect(404);
    await supertest(app).post(`${WELL_KNOWN}/agui`).expect(404);
  });

  it("is named in challenges", async () => {
    const { run } = await host({ resource, validators: [{ type: "session" }] });
    const challenge = (await run()).headers["www-authenticate"];
    assert.ok(challenge.endsWith(`, resource_metadata="https://api.example.com${WELL_KNOWN}/agui"`), challenge);
  });

  it("checks its options", () => {
    const create = (options) => () => createResourceMetadataHandler({ resource, authorizationServers, ...options });
    assert.throws(create({ scopes: [] }), /options\.scopes is not a known key/);
    assert.throws(create({ resource: `${resource}#top` }), /options\.resource must not have a fragment/);
    assert.throws(
      create({ authorizationServers: ["id.example.com"] }),
      /authorizationServers\[0\] must be an absolute URL/,
    );
  });
});
