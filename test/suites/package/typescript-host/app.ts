import type { AddressInfo } from "node:net";
import express from "express";
import { createAguiMiddleware, createBus, type Tool, type Turn } from "agui-middleware";
import { createAguiClient } from "agui-middleware/client";
import { toOpenAI } from "agui-middleware/providers";
import { createRedisStore } from "agui-middleware/redis";
import { threadStoreContract } from "agui-middleware/testing";

const add: Tool<{ a: number; b: number }> = {
  name: "add",
  description: "Adds two numbers",
  parameters: { type: "object", properties: { a: { type: "number" }, b: { type: "number" } }, required: ["a", "b"] },
  execute: ({ a, b }) => a + b,
};

async function* run(turn: Turn) {
  const { output } = await turn.callTool({ name: "add", args: { a: 1, b: 2 } });
  yield `${String(output)} after ${toOpenAI(turn).messages.length} messages`;
}

const bus = createBus();
bus.on("agui.run.end", ({ outcome }) => console.log(outcome.toUpperCase()));
// @ts-expect-error -- payloads are typed
bus.on("agui.run.end", ({ noSuchField }) => noSuchField);

const agui = createAguiMiddleware({ bus, agent: { run, tools: [add] }, auth: { bearerToken: "secret" } });
const server = express()
  .use("/agui", agui)
  .listen(0, "127.0.0.1", async () => {
    const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}/agui`;
    const client = createAguiClient({ endpoint, bearerToken: "secret" });
    const { text } = await client.run({ messages: [{ id: "u", role: "user", content: "Add" }] });
    console.log(text, typeof createRedisStore, typeof threadStoreContract);
    await agui.close();
    server.close();
  });
