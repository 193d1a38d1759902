// The process under measurement. It builds one subject, serves its `handler` if it has one, and answers the parent.
import { once } from "node:events";
import { createServer } from "node:http";
import { Session } from "node:inspector/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import { cpuUs } from "./cpu.js";

const { module, params } = JSON.parse(process.argv[2]);
const startedAt = performance.now();
const { create } = await import(module);
const importMs = performance.now() - startedAt;
const { handler, path = "/agui", ...own } = await create(params);
const readyMs = performance.now() - startedAt;

// Connections must outlast the other contenders' rounds.
const server = handler && createServer({ keepAliveTimeout: 0 }, handler);
if (server) await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");

let inspector;
const methods = {
  cpuUs,
  async memory() {
    for (let pass = 0; pass < 3; pass++) {
      await nextTurn();
      globalThis.gc();
    }
    return process.memoryUsage();
  },
  async startProfile() {
    inspector = new Session();
    inspector.connect();
    await inspector.post("Profiler.enable");
    await inspector.post("Profiler.setSamplingInterval", { interval: 200 });
    await inspector.post("Profiler.start");
  },
  stopProfile: async () => (await inspector.post("Profiler.stop")).profile,
  /** From here on, only what the subject has left open keeps the process alive. */
  leave() {
    server.close();
    process.channel.unref();
  },
  ...own,
};

process.on("message", async ({ method, argument }) => process.send({ value: await methods[method](argument) }));
process.on("disconnect", () => process.exit());
process.send({ value: { url: server && `http://127.0.0.1:${server.address().port}${path}`, importMs, readyMs } });
