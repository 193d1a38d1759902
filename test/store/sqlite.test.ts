import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "libsql";
import { createSqliteStore, sqliteSchemaSql } from "../../lib/store/sqlite.js";
import { hurryTime } from "../model/clock.js";
import { closeServers } from "../support/server.js";
import { describeDurableStore } from "./durable-store.js";
import { office } from "./office.js";
import { startSqlite } from "./sql-backend.js";

describeDurableStore("the SQLite store, on libsql", () => startSqlite(Database));

describe("a SQL store with no ttlMs", () => {
  it("still has a thread ten years on", async () => {
    const database = new Database(":memory:");
    const clock = hurryTime();
    try {
      const { replica } = office(() => createSqliteStore({ database }));
      const first = await replica();
      await first.say("t", "Hello");
      clock.jump(3650 * 86_400_000);
      await sleep(2000);
      assert.equal((await (await replica()).read("t")).name, "Hello");
    } finally {
      await closeServers();
      clock.stop();
    }
  });
});

describe("sqliteSchemaSql", () => {
  it("makes the tables that the store would, so that it has none left to make", async () => {
    const [byHost, byStore] = [new Database(":memory:"), new Database(":memory:")];
    const schemaOf = (database) => database.prepare("SELECT sql FROM sqlite_master ORDER BY name").all();
    byHost.exec(sqliteSchemaSql());
    const made = schemaOf(byHost);
    for (const database of [byHost, byStore]) {
      const { say, close } = await office(() => createSqliteStore({ database })).replica();
      assert.equal((await say("t", "Hello")).text, "Hello");
      await close();
      assert.deepEqual(schemaOf(database), made);
    }
  });
});

describe("an SQLite whose WAL mode can lose a commit", () => {
  it("keeps its rollback journal", async () => {
    const folder = mkdtempSync(join(tmpdir(), "agui-"));
    const database = new Database(join(folder, "agent.db"));
    await createSqliteStore({ database }).leases();
    const [{ version, mode }] = database
      .prepare("SELECT sqlite_version() AS version, journal_mode AS mode FROM pragma_journal_mode")
      .all();
    database.close();
    rmSync(folder, { recursive: true });
    assert.deepEqual({ version, mode }, { version: "3.45.1", mode: "truncate" });
  });
});
