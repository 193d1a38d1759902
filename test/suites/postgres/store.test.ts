import assert from "node:assert/strict";
import pg from "pg";
import { createPostgresStore, postgresSchemaSql } from "../../../lib/store/postgres.js";
import { describeDurableStore } from "../../store/durable-store.js";
import { finishThreads, office, startThreads } from "../../store/office.js";
import { eventually } from "../../support/replicas.js";
import { closeServers } from "../../support/server.js";
import { startPostgresBackend } from "./backend.js";

describeDurableStore("the Postgres store", startPostgresBackend);
describeDurableStore("the Postgres store, behind PgBouncer", () => startPostgresBackend({ pooled: true }));

describe("createPostgresStore", () => {
  let backend;
  before(async () => (backend = await startPostgresBackend()));
  afterEach(async () => (await closeServers(), backend.reset()));
  after(() => backend.remove());

  it("works in a schema that the host has made, as a user who may not make one", async () => {
    await backend.query(`${postgresSchemaSql("chats")}
      CREATE ROLE app;
      GRANT USAGE ON SCHEMA chats TO app;
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA chats TO app;`);
    const pool = backend.connect({ options: "-c role=app" });
    await assert.rejects(pool.query("CREATE SCHEMA other"), /permission denied/);
    const { replica, effects } = office(() => createPostgresStore({ pool, schema: "chats" }));
    await startThreads(await replica());
    await finishThreads(await replica(), effects);
  });

  it("warns of a setting that could lose a commit", async () => {
    const pool = backend.connect({ options: "-c synchronous_commit=off" });
    const { say, logs } = await office(() => createPostgresStore({ pool })).replica();
    await say("t", "Hello");
    await eventually(() => logs.length > 0);
    assert.deepEqual(logs[0].off, [{ name: "synchronous_commit" }]);
  });

  it("reads only a page of a list that has grown since the table was analysed", async () => {
    const fill = (list, count) =>
      `INSERT INTO agui.listings SELECT md5(i::text), ${list}, '', md5(i::text), repeat('x', 200) FROM generate_series(1, ${count}) i;`;
    await backend.query(`${postgresSchemaSql()} ALTER TABLE agui.listings SET (autovacuum_enabled = off);
      ${fill("(i % 5000)::text", 30_000)} ANALYZE agui.listings; ${fill("'long'", 2000)}`);
    const pool = backend.connect();
    const query = pool.query.bind(pool);
    let last;
    pool.query = (...args) => query(...(last = args));
    assert.equal((await createPostgresStore({ pool }).list(["long"], { limit: 50 })).length, 50);
    const { rows } = await query(`EXPLAIN (ANALYZE, COSTS OFF) ${last[0]}`, last[1]);
    const counts = [...JSON.stringify(rows).matchAll(/rows=(\d+)/g)].map(([, count]) => Number(count));
    assert.equal(Math.max(...counts), 50);
  });

  it("refuses a single client at start-up", () => {
    const pool = new pg.Client(backend.address.postgres);
    assert.throws(() => createPostgresStore({ pool }), /options\.pool must be a pg\.Pool/);
  });

  it("refuses tables that a newer release has made", async () => {
    await backend.query(`${postgresSchemaSql()} INSERT INTO agui.versions VALUES (1000);`);
    const { say, logs } = await office(backend.open).replica();
    assert.equal((await say("t", "Hello")).status, 503);
    assert.match(logs[0].err.message, /newer release/);
  });
});
