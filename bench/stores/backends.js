// Each store, set up as its page in the manual advises. `start()` runs in the parent and resolves to
// `{ facts, cpuUs, stop }`. `open(facts)` makes the store in the process under measurement.
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { createRedisStore } from "agui-middleware/redis";
import { createSqliteStore } from "agui-middleware/sqlite";
import { createClient } from "redis";
import { postgresStore } from "../contenders/durable.js";
import { newFolder } from "../harness/folder.js";
import { postgresIn } from "../harness/postgres.js";
import { startRedis } from "../harness/redis.js";

const sqlite = (name, driver, exported) => ({
  name,
  label: `SQLite: ${driver}`,
  async start() {
    const { folder, remove } = await newFolder();
    return { facts: { path: join(folder, "threads.db") }, stop: remove };
  },
  async open({ path }) {
    const { [exported]: Database } = await import(driver);
    return createSqliteStore({ database: new Database(path) });
  },
});

export const redisStore = async ({ path }) =>
  createRedisStore({ client: await createClient({ socket: { path } }).connect() });

export const STORES = [
  { name: "no-store", label: "No store", start: () => ({}) },
  // Node 20 has none.
  ...(isBuiltin("node:sqlite") ? [sqlite("node-sqlite", "node:sqlite", "DatabaseSync")] : []),
  sqlite("libsql", "libsql", "default"),
  {
    name: "postgres",
    label: "PostgreSQL",
    async start() {
      const { url, cpuUs } = await postgresIn(0);
      // Connections must outlast the other stores' rounds.
      return { facts: { url, idleTimeoutMillis: 0 }, cpuUs };
    },
    open: postgresStore,
  },
  {
    name: "redis",
    label: "Redis",
    // A rewrite of its whole file, which the setting up of threads brings on, would be charged to whichever row was running.
    start: () => startRedis(["--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"]),
    open: redisStore,
  },
];
