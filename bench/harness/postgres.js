// Real PostgreSQL servers, one for each process under measurement, so that none is charged for another's work.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { familyCpuUs } from "./cpu.js";

async function start() {
  const [{ tsImport }, { default: pg }] = await Promise.all([import("tsx/esm/api"), import("pg")]);
  const { startPostgres } = await tsImport("../../test/suites/postgres/servers.ts", import.meta.url);
  const { url, dir, remove } = await startPostgres();
  const pid = parseInt(readFileSync(join(dir, "data/postmaster.pid"), "utf8"));
  const client = await new pg.Client(url).connect();
  return {
    url,
    cpuUs: () => familyCpuUs(pid),
    walBytes: async () => Number((await client.query("SELECT pg_current_wal_insert_lsn() - '0/0' AS at")).rows[0].at),
    remove: () => client.end().then(remove),
  };
}

const servers = [];

/** The server in a slot. It is started on first use and then kept, since making one takes seconds. */
export const postgresIn = (slot) => (servers[slot] ??= start());

export const removePostgres = () => Promise.all(servers.splice(0).map(async (server) => (await server).remove()));
