/** What differs between the databases in the SQL itself. */
export interface Flavour {
  /** Goes before the name of each table. */
  prefix: string;
  /** Milliseconds since 1970, by the database's clock. */
  now: string;
  /** Text that is ordered by its bytes. */
  text: string;
  /** A key that counts up. */
  serial: string;
  /** Marks a table whose rows need not survive a crash. */
  transient: string;
}

/** The version of the tables. What is inside them has a format of its own. */
export const SCHEMA_VERSION = 1;

/** Data is `TEXT` and never a JSON type, which would refuse an escaped NUL or half an emoji. */
export function tablesFor({ prefix, text, serial, transient }: Flavour): string {
  const index = (name: string, table: string, columns: string) =>
    `CREATE INDEX IF NOT EXISTS agui_${name} ON ${prefix}${table} (${columns});`;
  return `CREATE TABLE IF NOT EXISTS ${prefix}threads (
  key ${text} PRIMARY KEY, sequence BIGINT NOT NULL, head TEXT NOT NULL, kept_from BIGINT NOT NULL
);
${index("threads_by_age", "threads", "kept_from")}
CREATE TABLE IF NOT EXISTS ${prefix}records (
  key ${text} NOT NULL, part ${text} NOT NULL, sequence BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (key, part, sequence)
);
CREATE TABLE IF NOT EXISTS ${prefix}listings (
  key ${text} NOT NULL, list ${text} NOT NULL, id ${text} NOT NULL, place ${text} NOT NULL, value TEXT NOT NULL, PRIMARY KEY (key, list, id)
);
${index("listings_in_order", "listings", "list, place")}
CREATE TABLE IF NOT EXISTS ${prefix}leases (holder ${text} PRIMARY KEY, until BIGINT NOT NULL);
CREATE ${transient}TABLE IF NOT EXISTS ${prefix}mail (id ${serial}, holder ${text} NOT NULL, body TEXT NOT NULL);
${index("mail_by_holder", "mail", "holder, id")}
CREATE TABLE IF NOT EXISTS ${prefix}versions (version INTEGER PRIMARY KEY);
INSERT INTO ${prefix}versions VALUES (${SCHEMA_VERSION}) ON CONFLICT DO NOTHING;
`;
}

/** Every statement that writes. Parameters are `$1` and so on; in PostgreSQL they arrive as text, so numbers are cast. */
export function writesFor({ prefix, now }: Flavour) {
  const number = (parameter: number) => `CAST($${parameter} AS BIGINT)`;
  const create = `INSERT INTO ${prefix}threads AS t (key, sequence, head, kept_from) VALUES ($1, ${number(2)}, $3, ${number(4)}) ON CONFLICT (key)`;
  return {
    advance: `UPDATE ${prefix}threads SET sequence = ${number(2)}, head = COALESCE($3, head), kept_from = ${number(4)} WHERE key = $1 AND sequence = ${number(5)}`,
    record: `INSERT INTO ${prefix}records (key, part, sequence, body) VALUES ($1, $2, ${number(3)}, $4)`,
    list: `INSERT INTO ${prefix}listings (key, list, id, place, value) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (key, list, id) DO UPDATE SET place = excluded.place, value = excluded.value`,
    unlist: `DELETE FROM ${prefix}listings WHERE key = $1 AND list = $2 AND id = $3`,
    erase: `DELETE FROM ${prefix}records WHERE key = $1 AND part = $2`,
    create: `${create} DO NOTHING`,
    bury: `${create} DO UPDATE SET head = excluded.head, kept_from = excluded.kept_from, sequence = CASE WHEN t.sequence < excluded.sequence THEN excluded.sequence ELSE t.sequence + 1 END`,
    expire: `DELETE FROM ${prefix}threads WHERE key = $1 AND kept_from < ${number(2)}`,
    eraseAll: `DELETE FROM ${prefix}records WHERE key = $1`,
    unlistAll: `DELETE FROM ${prefix}listings WHERE key = $1`,
    renew: `INSERT INTO ${prefix}leases (holder, until) VALUES ($1, ${now} + ${number(2)}) ON CONFLICT (holder) DO UPDATE SET until = excluded.until`,
    post: `INSERT INTO ${prefix}mail (holder, body) SELECT $1, $2 WHERE EXISTS (SELECT 1 FROM ${prefix}leases WHERE holder = $1 AND until > ${now})`,
    emptyMailbox: `DELETE FROM ${prefix}mail WHERE holder = $1`,
    dropLeases: `DELETE FROM ${prefix}leases WHERE until < ${now} - ${number(1)}`,
    dropMail: `DELETE FROM ${prefix}mail WHERE holder NOT IN (SELECT holder FROM ${prefix}leases)`,
  };
}

export type Write = [statement: keyof ReturnType<typeof writesFor>, ...parameters: (string | number | null)[]];

/** Writes that take effect together, and only if the first of them changes a row. */
export type Change = Write[];

/** What the SQL store needs of a database. */
export interface Database {
  readonly flavour: Flavour;
  /** Creates the tables, safely beside other processes that are doing the same. */
  migrate(): Promise<void>;
  query<Row>(sql: string, parameters: (string | number)[]): Promise<Row[]>;
  /** Makes these changes in one transaction and one round trip, and resolves to whether each took effect. It wakes the `recipients`, as far as it can. */
  write(changes: Change[], recipients?: string[]): Promise<boolean[]>;
  /** How often an idle process looks for messages, when nothing else would wake it. */
  readonly pollMs: number;
  /** Calls `woken` when this process is woken, and returns a function that stops. */
  listen?(holder: string, woken: () => void, warn: (fields: object, message: string) => void): () => Promise<void>;
}
