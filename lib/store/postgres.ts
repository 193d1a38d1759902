import type { PostgresPool, PostgresStoreOptions, ThreadStore } from "../../types/store.js";
import { digest } from "../identity.js";
import { count, optionsChecker, strictObject, withMethods } from "../options/check.js";
import { ignore } from "./shared.js";
import { type Database, type Flavour, SCHEMA_VERSION, tablesFor, writesFor } from "./sql/schema.js";
import { createSqlStore } from "./sql/store.js";

export type { PostgresPool, PostgresStoreOptions } from "../../types/store.js";

interface Client {
  connect(): Promise<unknown>;
  query(text: string): Promise<{ rows: unknown[] }>;
  end(): Promise<unknown>;
  on(event: string, listener: () => void): unknown;
  unref?(): void;
}

/** What a `pg.Pool` has beside its documented methods. */
type Pool = PostgresPool & { Client: new (options: unknown) => Client; options: unknown };

const RECONNECT_MS = 2000;
const SCHEMA = { type: "string", pattern: "^[a-z_][a-z0-9_]{0,49}$" };

const check = optionsChecker(
  "createPostgresStore",
  strictObject({ pool: withMethods("query", "on", "off"), schema: SCHEMA, ttlMs: count }, ["pool"]),
);
const checkSchema = optionsChecker("postgresSchemaSql", SCHEMA, "schema");

const flavourFor = (schema: string): Flavour => ({
  prefix: `"${schema}".`,
  now: "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)",
  text: 'TEXT COLLATE "C"',
  serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
  transient: "UNLOGGED ",
});

const channelOf = (holder: string) => `agui_${digest(holder)}`;

const writeFunctionOf = (schema: string) => `"${schema}".write_${SCHEMA_VERSION}`;

/**
 * The SQL that creates the store's schema, for a host that runs its own migrations. Writes go through one function, so that
 * a batch is one round trip and its plans are kept, with no prepared statement for a pooler to lose.
 */
export function postgresSchemaSql(schema = "agui"): string {
  checkSchema(schema);
  const flavour = flavourFor(schema);
  const cases = Object.entries(writesFor(flavour)).map(
    ([name, sql]) => `        WHEN '${name}' THEN ${sql.replace(/\$(\d+)/g, "(step ->> $1)")};`,
  );
  return `DO $$ BEGIN
  IF to_regnamespace('"${schema}"') IS NULL THEN CREATE SCHEMA "${schema}"; END IF;
END $$;
${tablesFor(flavour)}CREATE OR REPLACE FUNCTION ${writeFunctionOf(schema)}(changes jsonb) RETURNS boolean[] LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  change jsonb;
  step jsonb;
  done boolean;
  results boolean[] := '{}';
BEGIN
  FOR i IN 0 .. jsonb_array_length(changes) - 1 LOOP
    change := changes -> i;
    FOR j IN 0 .. jsonb_array_length(change) - 1 LOOP
      step := change -> j;
      CASE step ->> 0
${cases.join("\n")}
      END CASE;
      IF j = 0 THEN done := FOUND; END IF;
      EXIT WHEN NOT done;
    END LOOP;
    results := results || done;
  END LOOP;
  RETURN results;
END $$;
`;
}

/** Listens on a connection of its own, which would otherwise take one of the host's for good. Behind a pooler it hears nothing, and polling serves. */
function listenOn(pool: Pool, ...[holder, woken, warn]: Parameters<NonNullable<Database["listen"]>>) {
  let client: Client | undefined;
  let timer: NodeJS.Timeout | undefined;

  async function connect(): Promise<void> {
    const own = (client = new pool.Client(pool.options));
    const retry = () => {
      if (client !== own) return;
      client = undefined;
      own.end().catch(ignore);
      timer = setTimeout(() => void connect(), RECONNECT_MS).unref();
    };
    own.on("error", retry);
    own.on("notification", woken);
    try {
      await own.connect();
      own.unref?.();
      const { rows } = await own.query(
        "SELECT name FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'",
      );
      if (rows.length > 0)
        warn({ off: rows }, "PostgreSQL's settings could lose a commit in a crash, after which a call could run twice");
      await own.query(`LISTEN "${channelOf(holder)}"`);
    } catch {
      retry();
    }
  }

  void connect();
  return async () => {
    const last = client;
    client = undefined;
    clearTimeout(timer);
    last?.end().catch(ignore);
    return Promise.resolve();
  };
}

function databaseFor(pool: Pool, schema: string): Database {
  const query = async <Row>(sql: string, parameters?: unknown[]) => (await pool.query(sql, parameters)).rows as Row[];
  return {
    flavour: flavourFor(schema),
    pollMs: 250,
    query,
    // Several statements in one query are one transaction, so the lock lasts until all are done.
    migrate: () =>
      pool
        .query(`SELECT pg_advisory_xact_lock(hashtext('${schema}_mail'));\n${postgresSchemaSql(schema)}`)
        .then(ignore),
    async write(changes, recipients = []) {
      // A transaction that notifies holds a lock on the whole server until it has committed. Mail is not logged, so that is brief.
      const wakes = recipients.map((_, index) => `, pg_notify($${index + 2}, '')`).join("");
      const [row] = await query<{ done: boolean[] }>(`SELECT ${writeFunctionOf(schema)}($1) AS done${wakes}`, [
        JSON.stringify(changes),
        ...recipients.map(channelOf),
      ]);
      return row?.done ?? [];
    },
    listen: (...args) => listenOn(pool, ...args),
  };
}

/**
 * Creates a store that replicas share through PostgreSQL 13 or later, directly or behind PgBouncer. It makes its own schema.
 *
 * @example
 * const store = createPostgresStore({ pool: new pg.Pool({ connectionString: process.env.DATABASE_URL }) });
 */
export function createPostgresStore(options: PostgresStoreOptions): ThreadStore {
  check(options);
  const { pool, schema = "agui", ttlMs } = options;
  if (!("Client" in pool)) throw new TypeError("createPostgresStore: options.pool must be a pg.Pool, not a client");
  // An `error` event with no listener ends the process. An outage shows in the queries that it fails.
  pool.off("error", ignore);
  pool.on("error", ignore);
  return createSqlStore(databaseFor(pool as Pool, schema), ttlMs);
}
