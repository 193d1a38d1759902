import type { InboxPage, InboxRequest } from "../../types/inbox.js";
import type { Person, Principal } from "../../types/principal.js";
import type { Listed } from "../../types/store.js";
import type { PageOptions, ThreadPage } from "../../types/threads.js";
import { Refusal } from "../errors.js";
import type { StoreConnection } from "../store/connection.js";
import { type Description, summaryOf } from "../thread-log/head.js";
import type { Lists } from "../thread-log/lists.js";
import { isRequester } from "./answer.js";

interface Index {
  store: StoreConnection;
  lists: Lists;
}

const DEFAULT_LIMIT = 50;
const REQUEST_ID = /^int-[\da-f-]{36}$/;

const sessionIdOf = (key: string) => key.slice(key.indexOf(":") + 1);

function positionIn(cursor: string | undefined): string | undefined {
  const position = cursor === undefined ? undefined : Buffer.from(cursor, "base64url").toString("latin1");
  if (position !== undefined && !/^\d{16} [\w-]{40,43}$/.test(position))
    throw new Refusal("invalid_input", "cursor is not one that a page gave");
  return position;
}

/** Reads on until it has one more than a page of what `read` lets through, which tells whether there is another page. */
async function pageOf<T>(
  { store }: Index,
  lists: string[],
  { limit = DEFAULT_LIMIT, cursor }: PageOptions,
  read: (item: Listed) => T | undefined,
) {
  const found: { item: T; position: string }[] = [];
  for (let after = positionIn(cursor) ?? "", hasMore = lists.length > 0; hasMore && found.length <= limit;) {
    const range = { after, limit: limit + 1 };
    const page = await store.call((storage) => storage.list(lists, range));
    for (const listed of page) {
      const item = read(listed);
      if (item !== undefined) found.push({ item, position: (after = listed.position) });
      else after = listed.position;
    }
    hasMore = page.length > limit;
  }
  const last = found.length > limit ? found[limit - 1] : undefined;
  return {
    items: found.slice(0, limit).map(({ item }) => item),
    nextCursor: last ? Buffer.from(last.position).toString("base64url") : null,
  };
}

export async function listThreads(
  index: Index,
  agent: string,
  owner: string,
  options: PageOptions & { includeArchived?: boolean },
): Promise<ThreadPage> {
  const lists = options.includeArchived ? index.lists.allOf(owner) : [index.lists.threadsOf(owner, false)];
  const { items, nextCursor } = await pageOf(index, lists, options, ({ value }) =>
    summaryOf(agent, JSON.parse(value) as Description),
  );
  return { threads: items, nextCursor };
}

export async function listInbox(
  index: Index,
  principal: Principal | undefined,
  options: PageOptions,
  now: number,
): Promise<InboxPage> {
  const { items, nextCursor } = await pageOf(
    index,
    principal ? index.lists.inboxOf(principal) : [],
    options,
    ({ value }) => {
      const { request, startedBy } = JSON.parse(value) as { request: InboxRequest; startedBy?: Person };
      return isRequester(principal, { ...request, startedBy }) || Date.parse(request.expiresAt) <= now
        ? undefined
        : request;
    },
  );
  return { requests: items, nextCursor };
}

/** The thread that has, or had, a question or an approval of this id. */
export async function findRequest({ store, lists }: Index, id: string): Promise<string | undefined> {
  if (!REQUEST_ID.test(id)) return undefined;
  const [found] = await store.call((storage) => storage.list([lists.requests], { after: id.slice(0, -1), limit: 1 }));
  return found?.position === id ? sessionIdOf(found.key) : undefined;
}

/** Every thread in these lists. One that moves meanwhile moves to the start, so they are read until they are empty. */
export async function* keysOf({ store }: Index, lists: string[]): AsyncGenerator<string> {
  const seen = new Set<string>();
  for (;;) {
    const page = (await store.call((storage) => storage.list(lists, { limit: 100 }))).filter(
      ({ position }) => !seen.has(position),
    );
    if (page.length === 0) return;
    for (const { key, position } of page) yield (seen.add(position), sessionIdOf(key));
  }
}
