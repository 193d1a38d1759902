import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { createClient } from "redis";

if (spawnSync("redis-server", ["--version"]).error) {
  throw new Error("This suite needs redis-server on the PATH. On Debian: apt-get install redis-server");
}

/** Kills a process, even a paused one, and resolves once it has gone. */
export async function kill(child) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill("SIGKILL");
  await once(child, "exit");
}

/** Starts a Redis of its own on a socket in a new folder. Unless `durable` is false, it keeps every write. */
export async function startRedis({ durable = true } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "agui-redis-"));
  const socket = join(dir, "redis.sock");
  const flags = ["--port", "0", "--unixsocket", socket, "--dir", dir, "--save", ""];
  if (durable) flags.push("--appendonly", "yes", "--appendfsync", "always");
  const clients = [];
  let child;

  async function start() {
    child = spawn("redis-server", flags, { stdio: ["ignore", "pipe", "inherit"] });
    const said = [];
    for await (const line of createInterface(child.stdout)) {
      if (/ready to accept connections/i.test(line)) return void child.stdout.resume();
      said.push(line);
    }
    throw new Error(`redis-server did not start:\n${said.join("\n")}`);
  }

  async function connect() {
    clients.push(createClient({ socket: { path: socket } }).on("error", () => {}));
    return clients.at(-1).connect();
  }

  await start();
  return {
    dir,
    socket,
    start,
    connect,
    kill: () => kill(child),
    signal: (name) => child.kill(name),
    /** Returns a function that resolves to the commands that clients have sent since the last call. */
    async watch() {
      const [monitor, marker] = [await connect(), await connect()];
      let lines = [];
      let marked;
      await monitor.monitor((line) => (line.endsWith('"ECHO" "mark"') ? marked() : lines.push(line)));
      return async () => {
        await Promise.all([new Promise((resolve) => (marked = resolve)), marker.echo("mark")]);
        const sent = lines.filter((line) => !/^\S+ \[\d+ lua\]/.test(line));
        lines = [];
        return sent;
      };
    },
    async remove() {
      for (const client of clients) if (client.isOpen) client.destroy();
      await kill(child);
      rmSync(dir, { recursive: true });
    },
  };
}
