import { setTimeout as sleep } from "node:timers/promises";
import { unanswered } from "../conversation/interrupts.js";
import { isForInbox } from "../conversation/waits.js";
import type { StoreConnection } from "../store/connection.js";
import { ignore } from "../store/shared.js";
import { firstSequence, FORMAT } from "../thread-log/head.js";
import { announceClosed } from "../turns/waiting.js";
import type { ThreadCache } from "./cache.js";
import type { Replicas } from "./replicas.js";
import type { Thread } from "./thread.js";

/** How long a process waits for another to hear that a thread of its has been deleted. */
const TELL_MS = 1000;

/** A deletion waits for no lease. The holder's next commit fails on it, and it is told, so that its turns stop at once. */
export async function deleteThread(
  thread: Thread,
  store: StoreConnection,
  cache: ThreadCache,
  replicas: Replicas | undefined,
): Promise<boolean> {
  const { log } = thread;
  const { runtime, quota } = thread.shared;
  const { conversation, sessionId, otherHolder } = log;
  if (!log.exists) return false;
  const ids = conversation.history.all.flatMap(({ id, role }) => (role === "user" || role === "assistant" ? id : []));
  const forgotten = [...new Set([...conversation.forgotten, ...ids])];
  const head = { format: FORMAT, forgotten };
  if (replicas)
    await store.call((storage) => storage.delete(log.key, { sequence: firstSequence(), head: JSON.stringify(head) }));
  const requests = [...conversation.turns.values()].flatMap(({ id, open }) =>
    open.filter(isForInbox).map((wait) => ({ id, wait })),
  );
  if (replicas) log.lose(head);
  else cache.forget(thread, forgotten);
  quota.forget(log.description.owner ?? "");
  for (const { id, wait } of requests)
    announceClosed(runtime, log, id, { ...unanswered(wait, "cancelled"), at: runtime.now() });
  const told = otherHolder && replicas?.forward(otherHolder, { kind: "wake", sessionId }).catch(ignore);
  if (told) await Promise.race([told, sleep(TELL_MS, undefined, { ref: false })]);
  return true;
}
