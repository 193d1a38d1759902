import assert from "node:assert/strict";
import Database from "libsql";
import { createSqliteStore, sqliteSchemaSql } from "../../lib/store/sqlite.js";
import { describeDurableStore } from "./durable-store.js";
import { office } from "./office.js";
import { startSqlite } from "./sql-backend.js";

describeDurableStore("the SQLite store, on libsql", () => startSqlite(Database));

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
