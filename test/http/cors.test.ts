import assert from "node:assert/strict";
import request from "supertest";
import { echo } from "../support/core.js";
import { input, serve } from "../support/server.js";

const APP = "https://app.example.com";
const ALLOW = "access-control-allow-origin";

const corsHeaders = ({ headers }) => Object.keys(headers).filter((name) => name.startsWith("access-control-"));
const run = (server, origin) => request(server).post("/agui").set("Origin", origin).send(input());
const preflight = (server, path, origin = APP) =>
  request(server).options(path).set({ Origin: origin, "Access-Control-Request-Method": "POST" });

describe("CORS", () => {
  it("is off by default", async () => {
    const { server } = await serve({ agent: echo });
    assert.deepEqual(corsHeaders(await run(server, APP)), []);
    assert.deepEqual(corsHeaders(await preflight(server, "/agui")), []);
  });

  for (const origins of [
    [APP, "http://localhost:5173"],
    `http://localhost:5173, ${APP}`,
    "HTTPS://App.Example.com:443/",
  ]) {
    it(`echoes only the origins in ${JSON.stringify(origins)}`, async () => {
      const { server } = await serve({ agent: echo, cors: { origins } });
      await run(server, APP)
        .expect(200)
        .expect(ALLOW, APP)
        .expect("vary", /Origin/);
      for (const other of [`${APP}.evil.example`, "http://app.example.com", `${APP}:8443`, "null"]) {
        assert.equal((await run(server, other)).headers[ALLOW], undefined, other);
        assert.equal((await preflight(server, "/agui", other)).headers[ALLOW], undefined, other);
      }
    });
  }

  it('echoes any origin for "*", without credentials', async () => {
    const { server } = await serve({ agent: echo, cors: { origins: "*" } });
    const { headers } = await run(server, "https://any.example").expect(ALLOW, "https://any.example");
    assert.equal(headers["access-control-allow-credentials"], undefined);
  });

  it("allows credentials when asked to", async () => {
    const { server } = await serve({ agent: echo, cors: { origins: [APP], credentials: true } });
    await run(server, APP).expect("access-control-allow-credentials", "true");
  });

  it("answers a preflight on every route with no credential, allowing the headers that it asks for", async () => {
    const { server } = await serve({ agent: echo, auth: { bearerToken: "secret" }, cors: { origins: [APP] } });
    const asked = "authorization,content-type,x-run-id,x-agui-locale";
    for (const path of [
      "",
      "/info",
      "/capabilities",
      "/agent/default/run",
      "/agent/default/connect",
      "/agent/default/stop/t",
    ]) {
      await preflight(server, `/agui${path}`)
        .set("Access-Control-Request-Headers", asked)
        .expect(204)
        .expect(ALLOW, APP)
        .expect("access-control-allow-methods", /POST/)
        .expect("access-control-allow-headers", asked);
    }
  });

  it("lets the page read a 401 and its challenge, and a 400", async () => {
    const { server } = await serve({ agent: echo, auth: { bearerToken: "secret" }, cors: { origins: [APP] } });
    await run(server, APP)
      .expect(401)
      .expect(ALLOW, APP)
      .expect("access-control-expose-headers", /WWW-Authenticate/);
    await run(server, APP).auth("secret", { type: "bearer" }).send({ runId: 1 }).expect(400).expect(ALLOW, APP);
  });

  it("never touches the host's other routes, even when mounted at the root", async () => {
    const { app, server } = await serve({ agent: echo, cors: { origins: "*" } }, { path: "/" });
    app.use((_req, res) => res.end("host"));
    const responses = [
      await request(server).get("/").set("Origin", APP),
      await request(server).post("/orders").set("Origin", APP),
      await preflight(server, "/orders"),
      await preflight(server, "/agent/stranger/run"),
    ];
    for (const response of responses) assert.deepEqual([response.text, corsHeaders(response)], ["host", []]);
  });
});
