// The process under measurement: one durable agent on one store.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { createAguiMiddleware } from "agui-middleware";
import express from "express";
import { countRight, prose, stepResult } from "../contenders/work.js";
import { STORES } from "./backends.js";
import { lap, OPERATIONS } from "./operations.js";
import { personIn } from "./threads.js";

const auth = { validators: [({ headers }) => personIn(headers["x-tenant"], headers["x-user"])] };

const refund = {
  name: "refund",
  description: "",
  parameters: {},
  approvers: { ids: ["manager"] },
  execute: () => "refunded",
};

/** Does what the request's `forwardedProps` ask, and then says how many messages it saw and how many results were right. */
async function work(turn, step) {
  const { fill = 0, steps = 0, sleeps = 0, sleepMs, needsApproval, asks } = turn.forwardedProps ?? {};
  for (let index = 0; index < fill; index++) {
    const messageId = `${turn.threadId}-${index}`;
    turn.emit({ type: "TEXT_MESSAGE_START", messageId, role: "assistant" });
    turn.emit({ type: "TEXT_MESSAGE_CONTENT", messageId, delta: prose() });
    turn.emit({ type: "TEXT_MESSAGE_END", messageId });
  }
  const results = [];
  for (let index = 0; index < steps; index++)
    results.push(await turn.step("work", () => step(index), { idempotent: true }));
  for (let index = 0; index < sleeps; index++) await turn.sleep(sleepMs);
  if (needsApproval) assert.equal((await turn.callTool({ name: "refund" })).output, "refunded");
  if (asks) await turn.ask({ prompt: "Go on?" });
  turn.text(prose(`${turn.messages.length} ${countRight(results)}`));
}

export async function create({ name, facts }) {
  const store = await STORES.find((candidate) => candidate.name === name).open?.(facts);
  const ended = new Set();
  const endings = new EventEmitter();
  let steps = 0;
  const step = (index) => (steps++, stepResult(index));
  const run = (turn) =>
    work(turn, step).finally(() => {
      ended.add(turn.threadId);
      endings.emit("end");
    });
  const agent = { run, durable: true, tools: [refund] };
  // With no store, the router rightly warns that durable turns will not survive a restart.
  const logger = store ? undefined : { warn() {}, error: console.error };
  /** The last is the one that serves. */
  const routers = [];

  async function open({ name, limits } = {}) {
    const options = {
      auth,
      agent,
      store,
      logger,
      name,
      history: "server",
      limits: { turnsPerPrincipal: 20_000, ...limits },
    };
    routers.push(createAguiMiddleware(options));
    // Its first write waits for it to join the others, which is no part of any operation.
    await routers.at(-1).appendMessage({ threadId: "ready", principal: personIn("host") }, { content: "Ready" });
  }

  await open();
  return {
    handler: express().use("/agui", (...args) => routers.at(-1)(...args)),
    open,
    close: () => routers.pop().close(),
    lap({ name, threads }) {
      const { router: task } = OPERATIONS.find((operation) => operation.name === name);
      return lap(threads, (thread) => task(routers.at(-1), thread));
    },
    forgetEndings: () => ended.clear(),
    async whenEnded(threadIds) {
      for (const id of threadIds) while (!ended.delete(id)) await once(endings, "end");
    },
    stepsRun: () => steps,
    deleteThreads: (tenant) => routers.at(-1).deleteThreads({ principal: personIn(tenant) }),
  };
}
