import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { readUntil } from "./connections.js";
import { familyCpuUs } from "./cpu.js";
import { newFolder } from "./folder.js";

/** A real Redis on a socket of its own, with these further `settings`. */
export async function startRedis(settings = []) {
  const { folder, remove } = await newFolder();
  const path = join(folder, "redis.sock");
  const server = spawn("redis-server", ["--port", "0", "--unixsocket", path, "--save", "", ...settings], {
    cwd: folder,
  });
  await once(server, "spawn").catch((cause) => {
    throw new Error("the rows on Redis need redis-server on the PATH", { cause });
  });
  await readUntil(server.stdout, "eady to accept connections");
  async function stop() {
    server.kill();
    await once(server, "exit");
    await remove();
  }
  return { facts: { path }, cpuUs: () => familyCpuUs(server.pid), stop };
}
