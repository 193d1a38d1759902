import assert from "node:assert/strict";
import { AgentCapabilitiesSchema, EventSchema } from "@ag-ui/core/schemas";
import request from "supertest";
import { echo, tool } from "../support/core.js";
import { input, post, serve } from "../support/server.js";

describe("POST /", () => {
  it("answers with headers that keep proxies from buffering", async () => {
    const { headers, status } = await post((await serve({ agent: echo })).url, input());
    assert.equal(status, 200);
    assert.match(headers.get("content-type"), /^text\/event-stream/);
    assert.match(headers.get("cache-control"), /no-cache.*no-transform/);
    assert.equal(headers.get("x-accel-buffering"), "no");
  });

  it("opens and closes the run under the client's ids, and declares its version", async () => {
    const { events } = await post((await serve({ agent: echo })).url, input({ runId: "r2", parentRunId: "r1" }));
    const ids = { threadId: "t", runId: "r2" };
    assert.deepEqual(events[0], { type: "RUN_STARTED", ...ids, parentRunId: "r1", protocolVersion: "1.0" });
    assert.deepEqual(events.at(-1), { type: "RUN_FINISHED", ...ids, outcome: { type: "success" } });
    for (const event of events) EventSchema.parse(event);
  });

  it("writes one data line for each event, with LF, no ids and no nulls, whatever the text holds", async () => {
    const { server } = await serve({ agent: echo });
    const text = 'a\r\n\r\ndata: {"type":"RUN_ERROR"}\n\nid: 1\u2028\ud83d';
    const response = await request(server).post("/agui").send(input(text));
    assert.match(response.text, /^(data: \{[^\r\n]*\}\n\n){7}$/);
    assert.doesNotMatch(response.text, /null/);
    assert.ok(response.text.includes(JSON.stringify(`You said: ${text}`)));
  });

  for (const accept of ["*/*", "application/json", "application/vnd.ag-ui.event+proto"]) {
    it(`answers Accept: ${accept} with an event stream`, async () => {
      assert.equal((await post((await serve({ agent: echo })).url, input(), { accept })).text, "You said: hi");
    });
  }

  it("answers 500, and logs the cause, when a host's function throws before the run", async () => {
    const threadScope = () => assert.fail("a secret cause");
    const { url, logs } = await serve({ agent: echo, auth: { bearerToken: "secret" }, threadScope });
    const { status, error } = await post(url, input(), { authorization: "Bearer secret" });
    assert.deepEqual([status, error], [500, { code: "internal_error", message: "The server failed." }]);
    assert.equal(logs[0].err.message, "a secret cause");
  });
});

describe("forwarded headers", () => {
  const seenBy = async (options, headers) =>
    (await post((await serve({ agent: (turn) => turn.headers, ...options })).url, input(), headers)).last.result;

  it("are those under x-agui-, by their lower-case name without it", async () => {
    const headers = { "X-AGUI-Tenant-ID": "Acme", "x-other": "1", cookie: "a=b", authorization: "Bearer x" };
    assert.deepEqual(await seenBy({}, headers), { "tenant-id": "Acme" });
  });

  it("follow headerPrefix", async () => {
    assert.deepEqual(await seenBy({ headerPrefix: "X-App-" }, { "x-app-a": "1", "x-agui-b": "2" }), { a: "1" });
  });

  it("are bounded in number and length, and carry no control characters", async () => {
    const many = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`x-agui-h${index}`, "v"]));
    assert.equal(Object.keys(await seenBy({}, many)).length, 32);
    const odd = { "x-agui-long": "v".repeat(5000), "x-agui-control": "a\x85b", "x-agui-": "v", "x-agui-a|b": "v" };
    assert.deepEqual(await seenBy({}, odd), { long: "v".repeat(4096), control: "ab" });
  });
});

describe("GET /capabilities and GET /info", () => {
  it("declare the agent and its tools, with the host's own declarations merged over each group", async () => {
    const capabilities = { identity: { description: "Answers questions" }, reasoning: { supported: true } };
    const agent = { run: echo, tools: [tool("add", () => 0, { needsApproval: true })] };
    const { server } = await serve({ agent, name: "helper", capabilities });
    const { body } = await request(server).get("/agui/capabilities").expect(200).expect("content-type", /json/);
    assert.deepEqual(AgentCapabilitiesSchema.parse(body), body);
    assert.deepEqual(body.identity, { name: "helper", description: "Answers questions" });
    assert.deepEqual([body.reasoning, body.transport], [{ supported: true }, { streaming: true }]);
    assert.deepEqual(body.tools.items, [{ name: "add", description: "The add tool", parameters: { type: "object" } }]);
    const { agents } = (await request(server).get("/agui/info").expect(200)).body;
    assert.deepEqual(agents, { helper: { name: "helper", description: "Answers questions", capabilities: body } });
  });

  it("name the agent whose routes are served", async () => {
    const { url, server } = await serve({ agent: echo, name: "help.v2" });
    assert.equal((await post(`${url}/agent/help.v2/run`, input())).text, "You said: hi");
    for (const name of ["default", "helpXv2"])
      await request(server).post(`/agui/agent/${name}/run`).send(input()).expect(404);
  });
});
