import type { Commit, Listed, StoredThread, ThreadStore } from "../../../types/store.js";
import { firstOf, ignore, LAPSED_LEASE_MS } from "../shared.js";
import { Batcher } from "./batcher.js";
import { MAIL_AT_ONCE, Mailbox } from "./mailbox.js";
import { type Change, type Database, SCHEMA_VERSION, type Write } from "./schema.js";

const HOUR_MS = 3_600_000;
const TIDY_MS = 60_000;
const LISTS_AT_ONCE = 200;
const EXPIRED_AT_ONCE = 200;

const placeholders = (count: number) => Array.from({ length: count }, (_, index) => `$${index + 1}`).join(", ");

/** The thread or the process that a change is to. */
const keyOf = (change: Change) => String(change[0]?.[1]);

/** The store, for any database that speaks this much SQL. */
export function createSqlStore(database: Database, ttlMs: number | undefined): ThreadStore {
  const { prefix, now } = database.flavour;
  const mailboxes = new Set<Mailbox>();
  let migrated: Promise<void> | undefined;

  /** A host that has made the tables itself may give its user no right to, so they are looked for first. */
  async function migrate(): Promise<void> {
    const [found] = await database
      .query<{ version: number }>(`SELECT MAX(version) AS version FROM ${prefix}versions`, [])
      .catch(() => []);
    if (found && found.version > SCHEMA_VERSION) throw new Error("the store's tables were made by a newer release");
    if (found?.version !== SCHEMA_VERSION) await database.migrate();
  }

  function ready(): Promise<void> {
    return (migrated ??= migrate().catch((error: unknown) => {
      migrated = undefined;
      throw error;
    }));
  }

  const query = <Row>(sql: string, ...parameters: (string | number)[]) =>
    ready().then(() => database.query<Row>(sql, parameters));

  /** In the order of their keys, so that two batches never wait for each other's rows. */
  async function writeInOrder(changes: Change[], recipients?: string[]): Promise<boolean[]> {
    const sorted = changes.toSorted((one, other) =>
      keyOf(one) < keyOf(other) ? -1 : keyOf(one) > keyOf(other) ? 1 : 0,
    );
    await ready();
    const results = await database.write(sorted, recipients);
    const done = new Set(sorted.filter((_, index) => results[index]));
    return changes.map((change) => done.has(change));
  }

  const writes = new Batcher(writeInOrder, 250);
  const posts = new Batcher((changes: Change[]) => writeInOrder(changes, [...new Set(changes.map(keyOf))]), 10_000);
  const heads = new Batcher(async (keys: string[]) => {
    type Row = { key: string; sequence: string | number; head: string };
    const rows = await query<Row>(
      `SELECT key, sequence, head FROM ${prefix}threads WHERE key IN (${placeholders(keys.length)})`,
      ...keys,
    );
    const found = new Map(
      rows.map(({ key, sequence, head }) => [key, { sequence: Number(sequence), head, records: [] }]),
    );
    return keys.map((key): StoredThread | undefined => found.get(key));
  }, 250);

  /** Rounded up, so that most commits leave its index alone. */
  function keptFrom(keepUntil: number): number {
    const stepMs = Math.min(HOUR_MS, Math.ceil((ttlMs ?? Infinity) / 16));
    return Math.ceil(Math.max(Date.now(), keepUntil) / stepMs) * stepMs;
  }

  function changeFor({ key, expected, sequence, head, erase, records, listings, keepUntil }: Commit): Change {
    const row = [key, sequence, head ?? null, keptFrom(keepUntil)];
    return [
      expected === 0 ? ["create", ...row] : ["advance", ...row, expected],
      ...erase.map((part): Write => ["erase", key, part]),
      ...records.map(({ part, body }): Write => ["record", key, part, sequence, body]),
      ...listings.map(({ list, id, position, value = "" }): Write =>
        position === undefined ? ["unlist", key, list, id] : ["list", key, list, id, position, value],
      ),
    ];
  }

  const emptying = (key: string): Write[] => [
    ["eraseAll", key],
    ["unlistAll", key],
  ];

  async function tidy(): Promise<void> {
    await writeInOrder([[["dropLeases", LAPSED_LEASE_MS]]]);
    await writeInOrder([[["dropMail"]]]);
    for (let count = EXPIRED_AT_ONCE; ttlMs !== undefined && count === EXPIRED_AT_ONCE && mailboxes.size > 0;) {
      const before = Date.now() - ttlMs;
      const rows = await query<{ key: string }>(
        `SELECT key FROM ${prefix}threads WHERE kept_from < $1 LIMIT ${EXPIRED_AT_ONCE}`,
        before,
      );
      if (rows.length > 0) await writeInOrder(rows.map(({ key }) => [["expire", key, before], ...emptying(key)]));
      count = rows.length;
    }
  }

  async function fetchMail(holder: string, receive: (message: string) => void): Promise<number> {
    const own = `SELECT id FROM ${prefix}mail WHERE holder = $1 ORDER BY id LIMIT`;
    // Looked for first, since SQLite takes its one write lock even for a deletion that finds nothing.
    if (!database.listen && (await query(`${own} 1`, holder)).length === 0) return 0;
    const rows = await query<{ id: string | number; body: string }>(
      `DELETE FROM ${prefix}mail WHERE id IN (${own} ${MAIL_AT_ONCE}) RETURNING id, body`,
      holder,
    );
    for (const { body } of rows.sort((one, other) => Number(one.id) - Number(other.id))) receive(body);
    return rows.length;
  }

  return {
    async read(key, after) {
      if (after === undefined) return heads.add(key);
      // One statement, and so one moment. The parts that are a turn's are few, and the lasting one is read from `after` on.
      const records = (test: string) =>
        `SELECT sequence, part, body FROM ${prefix}records WHERE key = $1 AND part ${test} '' AND sequence > $2`;
      const rows = await query<{ sequence: string | number; part: string | null; body: string }>(
        `${records("=")} UNION ALL ${records(">")} UNION ALL SELECT sequence, NULL, head FROM ${prefix}threads WHERE key = $1`,
        key,
        after,
      );
      const thread = rows.findLast(({ part }) => part === null);
      const found = rows.flatMap(({ sequence, part, body }) =>
        part === null ? [] : { sequence: Number(sequence), part, body },
      );
      return thread && { sequence: Number(thread.sequence), head: thread.body, records: found };
    },

    commit: (commit) =>
      writes.add(
        changeFor(commit),
        commit.records.reduce((sum, { body }) => sum + body.length, 0),
      ),

    async list(lists, { after = "", limit }) {
      const found: Listed[] = [];
      for (let start = 0; start < lists.length; start += LISTS_AT_ONCE) {
        const some = lists.slice(start, start + LISTS_AT_ONCE);
        // A page of each list, from its index, so that the cost does not grow with their lengths. The subquery hides the limit
        // from PostgreSQL's planner, which would read and sort the whole of a list that it believes to be shorter than that.
        const pages = some.map(
          (_, index) =>
            `SELECT * FROM (SELECT key, place, value FROM ${prefix}listings WHERE list = $${index + 3} AND place > $1 ORDER BY place LIMIT (SELECT CAST($2 AS INTEGER))) AS page`,
        );
        const rows = await query<{ key: string; place: string; value: string }>(
          `${pages.join(" UNION ")} ORDER BY place LIMIT $2`,
          after,
          limit,
          ...some,
        );
        for (const { key, place, value } of rows) found.push({ key, position: place, value });
      }
      return firstOf(found, limit);
    },

    async delete(key, { sequence, head }) {
      await writes.add([["bury", key, sequence, head, keptFrom(0)], ...emptying(key)]);
    },

    async renew(holder, leaseMs) {
      const change: Change = [["renew", holder, leaseMs]];
      // A process that leaves will never read its messages, and they may hold a user's words.
      if (leaseMs === 0) change.push(["emptyMailbox", holder]);
      // By itself, so that no large commit delays it.
      await writeInOrder([change]);
    },

    async leases() {
      const rows = await query<{ holder: string; left_ms: string | number }>(
        `SELECT holder, until - ${now} AS left_ms FROM ${prefix}leases`,
      );
      return Object.fromEntries(
        rows
          .map(({ holder, left_ms }) => [holder, Number(left_ms)] as const)
          .filter(([, leftMs]) => leftMs > -LAPSED_LEASE_MS),
      );
    },

    send(holder, message) {
      for (const mailbox of mailboxes) mailbox.expect();
      return posts.add([["post", holder, message]], message.length);
    },

    async listen(holder, receive, warn) {
      await ready();
      const mailbox = new Mailbox(() => fetchMail(holder, receive), database.pollMs);
      const stopListening = database.listen?.(holder, mailbox.wake, warn);
      const timer = setInterval(() => void tidy().catch(ignore), Math.min(TIDY_MS, ttlMs ?? Infinity)).unref();
      mailboxes.add(mailbox);
      return async () => {
        clearInterval(timer);
        mailboxes.delete(mailbox);
        await Promise.all([mailbox.stop(), stopListening?.()]);
      };
    },
  };
}
