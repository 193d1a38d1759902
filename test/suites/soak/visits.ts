// What users do, well and badly. Each visit checks what it is sent, and resolves to the number of runs that it made.
import assert from "node:assert/strict";
import { once } from "node:events";
import { json } from "node:stream/consumers";
import { bodyOf, eventsIn, finished, readAll, readUntil, textsIn } from "../../../bench/harness/connections.js";
import { acting, as, saying } from "./harness.js";

const frame = (event) => `data: ${JSON.stringify(event)}\n\n`;

/** How a remote agent goes wrong, once its message has begun. */
const FAULTS = {
  truncated: (response) => response.end(),
  reset: (response) => response.socket.resetAndDestroy(),
  garbage: (response) => response.end("data: {oh no\n\n"),
  error: (response) => response.end(frame({ type: "RUN_ERROR", message: "no" })),
  silent() {},
};

/** A remote agent that fails in the way that its task names, and otherwise says "found". */
export async function remoteAgent(request, response) {
  const { threadId, runId, messages = [] } = await json(request).catch(() => ({}));
  const [, fault] = /fault:(\w+)/.exec(messages.at(-1)?.content) ?? [];
  if (fault === "refused") return response.writeHead(500).end();
  if (fault === "html") return response.writeHead(200, { "content-type": "text/html" }).end("<p>Log in</p>");
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(frame({ type: "RUN_STARTED", threadId, runId }));
  response.write(frame({ type: "TEXT_MESSAGE_CHUNK", messageId: "m", delta: "found" }));
  if (fault) FAULTS[fault](response);
  else response.end(frame({ type: "RUN_FINISHED", threadId, runId }));
}

const hangUp = ({ socket }, random) => (random() < 0.5 ? socket.destroy() : socket.resetAndDestroy());
const lastText = (events) => textsIn(events).at(-1);

/** Each visit, by how often in a thousand it comes. */
export const VISITS = {
  chat: [
    447,
    async ({ client, user, threadId }) => {
      const words = `hello from ${user} on ${threadId}`;
      assert.deepEqual(textsIn(await client.run({ threadId, history: saying(words) }, as(user))), [words]);
      return 1;
    },
  ],

  disconnect: [
    120,
    async ({ client, user, random }) => {
      // On the detachable route the turn goes on alone, until it is given up.
      const path = random() < 0.05 ? "/agent/default/run" : "";
      const response = await client.open(bodyOf(acting("ramble")), as(user, path));
      await readUntil(response, random() < 0.5 ? "RUN_STARTED" : "and ");
      hangUp(response, random);
      return 1;
    },
  ],

  stalledReader: [
    3,
    async ({ client, threadId, unread }) => {
      unread.push(await client.open(bodyOf(acting("flood")), as(threadId)));
      return 1;
    },
  ],

  rejoinAndStop: [
    40,
    async ({ client, user, threadId, random }) => {
      const first = await client.open(bodyOf({ threadId, ...acting("ramble") }), as(user, "/agent/default/run"));
      await readUntil(first, "and ");
      const second = await client.open(bodyOf({ threadId }), as(user, "/agent/default/connect"));
      const followed = readAll(second);
      await once(second, "data");
      hangUp(first, random);
      assert.equal(await client.post("", as(user, `/agent/default/stop/${threadId}`)), '{"stopped":true}');
      assert.equal(finished(await followed).at(-1).outcome.type, "cancelled");
      return 2;
    },
  ],

  approval: [
    100,
    async ({ client, user, threadId, random, tally }) => {
      const fields = { threadId, ...acting("call", "refund") };
      const [{ id }] = (await client.run(fields, as(user))).at(-1).outcome.interrupts;
      const approved = random() < 0.7;
      const resume = [{ interruptId: id, status: "resolved", payload: { approved } }];
      const events = await client.run({ ...fields, resume }, as(user));
      assert.equal(lastText(events), approved ? "refunded" : "the call failed");
      tally.refunds += approved;
      return 2;
    },
  ],

  abandonedApproval: [
    80,
    async ({ client, user }) => {
      assert.equal((await client.run(acting("call", "refund"), as(user))).at(-1).outcome.type, "interrupt");
      return 1;
    },
  ],

  abandonedFrontendCall: [
    40,
    async ({ client, user }) => {
      const tools = [{ name: "paint", description: "", parameters: {} }];
      const events = await client.run({ ...acting("call", "paint"), tools }, as(user));
      assert.equal(events.at(-1).outcome.pendingToolCallIds.length, 1);
      return 1;
    },
  ],

  throwingAgent: [
    80,
    async ({ client, user }) => {
      assert.equal(eventsIn(await client.post(bodyOf(acting("fail")), as(user))).at(-1).code, "agent_error");
      return 1;
    },
  ],

  remote: [
    30,
    async ({ client, user }) => {
      assert.equal(lastText(await client.run(acting("call", "remote"), as(user))), "found");
      return 1;
    },
  ],

  failingRemote: [
    60,
    async ({ client, user, random }) => {
      const faults = ["refused", "html", ...Object.keys(FAULTS)];
      const history = saying(`fault:${faults[Math.floor(random() * faults.length)]}`);
      assert.equal(lastText(await client.run({ ...acting("call", "remote"), history }, as(user))), "the call failed");
      return 1;
    },
  ],
};
