// The threads that operations start from. Each is plain data, `{ id, tenant, size, length }`, so that it can be sent to the
// server's process: `size` is the one that is being measured, and `length` is how many messages the thread should have.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { prose } from "../contenders/work.js";
import { inParallel, textsIn } from "../harness/connections.js";

const THREADS = 24;

/** Each owner of threads is a tenant, so that each has a manager and an inbox of their own. */
export const personIn = (tenant, id = "user") => ({ id, tenant, issuer: "bench" });

/** The options of a request from that person. */
export const as = (tenant, options, id = "user") => ({ headers: { "x-tenant": tenant, "x-user": id }, ...options });

const historyOf = (...messages) => Buffer.from(JSON.stringify(messages));

/** Runs a thread with one message, or with none. */
export const send = (client, { id, tenant }, { message, ...fields }, options) =>
  client.run({ threadId: id, history: message ? historyOf(message) : historyOf(), ...fields }, as(tenant, options));

/** Sends a thread a new message, and with it what the agent is to do. */
export function say(client, thread, forwardedProps = {}) {
  thread.message = { id: randomUUID(), role: "user", content: prose() };
  return send(client, thread, { message: thread.message, forwardedProps });
}

/** Checks a reply, which tells how many messages the agent saw and how many of its steps' results were right. */
export function checkReply(text, seen, steps = 0) {
  assert.deepEqual(text.split(" ", 2), [`${seen}`, `${steps}`]);
}

export async function exchange(client, thread, asked = {}) {
  const events = await say(client, thread, asked);
  checkReply(textsIn(events).at(-1), thread.length + 1 + (asked.fill ?? 0), asked.steps);
}

export function empty(_, size, count = THREADS) {
  const tenant = randomUUID();
  return Array.from({ length: count }, () => ({ id: randomUUID(), tenant, size, length: 0 }));
}

async function each(threads, prepare) {
  await inParallel(threads.length, 64, (index) => prepare(threads[index]));
  return threads;
}

/** Threads whose messages came in one turn, which is quick. */
export const filled = ({ client }, size, count) =>
  each(empty(client, size, count), async (thread) => {
    const fill = Math.max(0, size - 2);
    await exchange(client, thread, { fill });
    thread.length = fill + 2;
  });

/** The same, and then a short exchange. */
export const answered = async (subject, size) =>
  each(await filled(subject, size), async (thread) => {
    await exchange(subject.client, thread);
    thread.length += 2;
  });

/** The same, and then a call that waits for the manager. */
export async function awaitingApproval(subject, size) {
  return each(await filled(subject, size), async (thread) => {
    await say(subject.client, thread, { needsApproval: true });
    const { messages, otherTurns } = await subject.client.get(`/threads/${thread.id}`, as(thread.tenant));
    Object.assign(thread, { length: messages.length, requestId: otherTurns[0].requestIds[0] });
  });
}

/** Turns that have taken so many steps, and wait for their user. */
export const afterSteps = ({ client }, steps) =>
  each(empty(client, steps, 8), async (thread) => {
    const events = await say(client, thread, { steps, asks: true });
    Object.assign(thread, { length: 1, interruptId: events.at(-1).outcome.interrupts[0].id });
  });

/** Makes threads that are slow to come by once for each process and size. They are marked, so that nothing deletes them. */
function kept(make) {
  const made = new Map();
  return async (subject, size) => {
    const key = `${subject.url} ${size}`;
    if (!made.has(key)) made.set(key, Object.assign(await make(subject, size), { isKept: true }));
    return made.get(key);
  };
}

/** Threads that grew an exchange at a time, as real ones do, so that the store has them in many records. */
export const grown = kept(({ client }, size) =>
  each(empty(client, size), async (thread) => {
    for (; thread.length < size; thread.length += 2) await exchange(client, thread);
  }),
);

/** Some of one caller's `size` threads, each with a request in one inbox. */
export const crowd = kept(async ({ client }, size) => {
  const threads = await each(empty(client, size, size), (thread) => say(client, thread, { needsApproval: true }));
  return threads.slice(0, THREADS);
});
