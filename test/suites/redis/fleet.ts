import { fork } from "node:child_process";
import { on, once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { isText, routesOf } from "../../support/replicas.js";
import { input } from "../../support/server.js";
import { kill, startRedis } from "./redis-server.js";

const running = new Set();
let bundleDir;

// The suite starts hundreds of processes, and one that loads a bundle starts in a fraction of the time.
before(async () => {
  bundleDir = mkdtempSync(join(tmpdir(), "agui-replica-"));
  await build({
    entryPoints: [fileURLToPath(new URL("replica.ts", import.meta.url))],
    outdir: bundleDir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    platform: "node",
    format: "esm",
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  });
});

after(() => rmSync(bundleDir, { recursive: true }));

afterEach(() => Promise.all([...running].map((stop) => (running.delete(stop), stop()))));

/** A Redis, and a way to start server processes on it. All of them end with the test. */
export async function startFleet(redisOptions = {}) {
  const redis = await startRedis(redisOptions);
  const children = [];
  running.add(async () => (await Promise.all(children.map(kill)), redis.remove()));
  const journalPath = join(redis.dir, "journal");
  writeFileSync(journalPath, "");

  /** What the processes have noted. The last piece is empty, or a line that is still being written. */
  const journal = () =>
    readFileSync(journalPath, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));

  async function replica(name, config) {
    const argument = JSON.stringify({ socket: redis.socket, journal: journalPath, name, ...config });
    const child = fork(join(bundleDir, "replica.mjs"), [argument], { execArgv: [] });
    children.push(child);
    const exited = once(child, "exit");
    const [{ port }] = await Promise.race([once(child, "message"), exited.then(() => [{}])]);
    if (!port) throw new Error(`replica ${name} did not start`);
    const url = `http://127.0.0.1:${port}`;

    let sent = 0;
    async function command(command, ...args) {
      const id = ++sent;
      child.send({ id, command, args });
      for await (const [reply] of on(child, "message")) if (reply.id === id) return reply.result;
    }

    /** For a puppet: starts a run, and resolves once the client has the turn's first words. */
    async function begin(body = input(), headers = {}) {
      const opening = routesOf(url).open(body, headers);
      await command("nextTurn");
      await command("text", "One ");
      const run = await opening;
      await run.until(isText("One "));
      return run;
    }
    return { url, ...routesOf(url), command, begin, exited, kill: () => kill(child), signal: (s) => child.kill(s) };
  }

  return {
    redis,
    replica,
    journal,
    pair: (config) => Promise.all([replica("a", config), replica("b", config)]),
    /** The processes that carried out a thread's refund, once for each time. */
    refundsOf: (threadId) => journal().flatMap(({ by, refunded }) => (refunded === threadId ? by : [])),
  };
}
