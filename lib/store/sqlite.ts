import { LRUCache } from "lru-cache";
import type { SqliteDatabase, SqliteStoreOptions, ThreadStore } from "../../types/store.js";
import { count, optionsChecker, strictObject, withMethods } from "../options/check.js";
import { type Database, type Flavour, tablesFor, type Write, writesFor } from "./sql/schema.js";
import { createSqlStore } from "./sql/store.js";

export type { SqliteDatabase, SqliteStoreOptions } from "../../types/store.js";

interface Statement {
  all(...parameters: unknown[]): unknown[];
  run(...parameters: unknown[]): { changes: number | bigint };
}

const check = optionsChecker(
  "createSqliteStore",
  strictObject({ database: withMethods("exec", "prepare"), ttlMs: count }, ["database"]),
);

const FLAVOUR: Flavour = {
  prefix: "agui_",
  now: "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)",
  text: "TEXT",
  serial: "INTEGER PRIMARY KEY",
  transient: "",
};

/** A commit is what keeps a call from running twice, so it must survive a power cut, which the default of some drivers does not. */
const SETTINGS = "PRAGMA busy_timeout = 2000; PRAGMA synchronous = EXTRA;";
/** In WAL mode, an older SQLite can lose a commit that one process makes while another runs a checkpoint. */
const FIRST_WITH_SAFE_WAL = "3.51.3";

function setUp(handle: SqliteDatabase): void {
  handle.exec(SETTINGS);
  const facts = handle.prepare("SELECT sqlite_version() AS version, journal_mode AS mode FROM pragma_journal_mode");
  const [{ version, mode }] = (facts as Statement).all() as [{ version: string; mode: string }];
  const isSafe = version.localeCompare(FIRST_WITH_SAFE_WAL, "en", { numeric: true }) >= 0;
  if (isSafe) handle.exec("PRAGMA journal_mode = WAL");
  // As safe as the default, which makes and removes a file for every commit, at less than half of the cost.
  else if (mode === "delete") handle.exec("PRAGMA journal_mode = TRUNCATE");
}

/** The SQL that creates the store's tables, for a host that runs its own migrations. */
export function sqliteSchemaSql(): string {
  return tablesFor(FLAVOUR);
}

function databaseFor(handle: SqliteDatabase): Database {
  const writes = writesFor(FLAVOUR);
  const statements = new LRUCache<string, { statement: Statement; order: number[] }>({ max: 128 });
  let isSetUp = false;

  /** The drivers are synchronous, and the store's methods must reject where they throw. */
  const attempt = <T>(work: () => T) =>
    new Promise<T>((resolve) => {
      if (!isSetUp) setUp(handle);
      isSetUp = true;
      resolve(work());
    });

  /** The drivers agree only on `?`, so numbered parameters are put in the order in which they are used. */
  function bind(sql: string, parameters: unknown[]): [Statement, unknown[]] {
    let prepared = statements.get(sql);
    if (!prepared) {
      const order: number[] = [];
      const text = sql.replace(/\$(\d+)/g, (_, number: string) => (order.push(Number(number) - 1), "?"));
      statements.set(sql, (prepared = { statement: handle.prepare(text) as Statement, order }));
    }
    return [prepared.statement, prepared.order.map((index) => parameters[index])];
  }

  function run([name, ...parameters]: Write): boolean {
    const [statement, values] = bind(writes[name], parameters);
    return statement.run(...values).changes > 0;
  }

  function inTransaction<T>(work: () => T): T {
    handle.exec("BEGIN IMMEDIATE");
    try {
      const result = work();
      handle.exec("COMMIT");
      return result;
    } catch (error) {
      try {
        handle.exec("ROLLBACK");
      } catch {
        // Some failures, such as a full disk, have rolled it back already.
      }
      throw error;
    }
  }

  return {
    flavour: FLAVOUR,
    pollMs: 100,
    migrate: () => attempt(() => void inTransaction(() => handle.exec(sqliteSchemaSql()))),
    query: <Row>(sql: string, parameters: unknown[]) =>
      attempt(() => {
        const [statement, values] = bind(sql, parameters);
        return statement.all(...values) as Row[];
      }),
    write: (changes) =>
      attempt(() =>
        inTransaction(() =>
          changes.map(([first, ...others]) => {
            const isDone = first !== undefined && run(first);
            if (isDone) others.forEach(run);
            return isDone;
          }),
        ),
      ),
  };
}

/**
 * Creates a store in an SQLite database, for one machine with one process or several. It makes its own tables, whose
 * names start with `agui_`.
 *
 * @example
 * const store = createSqliteStore({ database: new DatabaseSync("agent.db") });
 */
export function createSqliteStore(options: SqliteStoreOptions): ThreadStore {
  check(options);
  return createSqlStore(databaseFor(options.database), options.ttlMs);
}
