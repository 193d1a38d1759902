import assert from "node:assert/strict";
import { startDemoProvider } from "../../example-app/sign-in/demo-provider.js";
import { listen, textOf } from "../support/server.js";
import { launch, startModel } from "./launch.js";
import { signedIn } from "./visitor.js";

describe("the example app, with a real model and the company's provider", () => {
  let app, model, provider, user;
  before(async () => {
    // The provider has to know the app's address before the app starts.
    const { origin, close } = await listen(() => {});
    [model, provider] = await Promise.all([startModel(), startDemoProvider(`${origin}/callback`)]);
    await close();
    app = await launch({
      PORT: new URL(origin).port,
      OIDC_ISSUER: provider.issuer,
      OIDC_CLIENT_ID: provider.clientId,
      OIDC_CLIENT_SECRET: provider.clientSecret,
      OPENAI_BASE_URL: model.url,
      OPENAI_API_KEY: "test-key",
      OPENAI_MODEL: "test-model",
    });
    user = await signedIn(app.origin, "user-a");
  });
  after(async () => {
    await app?.stop();
    model?.stop();
    provider?.server.close().closeAllConnections();
  });

  it("signs in at OIDC_ISSUER, and names the model", async () => {
    assert.equal(user.visited.find(({ pathname }) => pathname === "/auth").origin, provider.issuer);
    assert.deepEqual(await user.get("/api/me"), { name: "user-a", model: "test-model" });
  });

  it("runs the model's tool calls and sends it their results", async () => {
    const run = user.client().say("What did I buy?");
    const first = await model.next();
    assert.equal(first.headers.authorization, "Bearer test-key");
    assert.equal(first.body.model, "test-model");
    assert.ok(first.body.tools.some((tool) => tool.function.name === "find_order"));
    first.call(["find_order", { orderId: "1002" }]);
    const second = await model.next();
    assert.equal(JSON.parse(second.body.messages.at(-1).content).item, "Keyboard");
    second.finish("A keyboard.");
    assert.equal(textOf(await run), "A keyboard.");
  });
});

describe("the example app, set up wrongly", () => {
  it("says what to do when its port is taken", async () => {
    const { origin } = await listen(() => {});
    await assert.rejects(launch({ PORT: new URL(origin).port }), /exit 1: .*EADDRINUSE.*Set PORT/);
  });

  it("names the client id that OIDC_ISSUER needs", async () => {
    const { origin } = await listen(() => {});
    await assert.rejects(launch({ OIDC_ISSUER: origin }), /exit 1: .*OIDC_CLIENT_ID/);
  });
});
