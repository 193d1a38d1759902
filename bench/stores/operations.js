// An operation is timed on each of the threads that `given(subject, size)` makes, through `http(client, thread)`,
// `router(router, thread)` or both, each of which checks its answer.
//
// - `laps` is how often each thread is used while it is warm, and `adds` is how many messages it gains each time.
// - With `cold`, it is also timed once on each thread by a router that has never seen it. A function gives other threads for that.
// - With `outlasts`, the turn goes on after the call has been answered. That counts as CPU, and not as latency.
// - `after(details, thread)` checks what each thread holds in the end, beyond its length.
// - `checksLength: false` is for threads whose length is not known, and only with `takesSteps` may any step run.
// - With `limits`, it has a router of its own.
import assert from "node:assert/strict";
import { prose } from "../contenders/work.js";
import { textsIn } from "../harness/connections.js";
import { latenciesOf } from "../harness/cost.js";
import {
  afterSteps,
  answered,
  as,
  awaitingApproval,
  checkReply,
  crowd,
  empty,
  exchange,
  filled,
  grown,
  personIn,
  say,
  send,
} from "./threads.js";

const PAGE = 50;
const MESSAGES = { sizes: [50, 500], counts: "messages", given: filled, cold: true };
const CROWD = { sizes: [200, 2000], given: crowd, laps: 4, checksLength: false };

/** Does `task` for each thread, eight at once, and resolves to the latencies. */
export const lap = (threads, task) => latenciesOf(threads.length, 8, (index) => task(threads[index]));

const userOf = ({ tenant }) => personIn(tenant);
const managerOf = ({ tenant }) => personIn(tenant, "manager");
const referenceTo = (thread) => ({ threadId: thread.id, principal: userOf(thread) });

/** A request with a JSON body and a JSON answer. */
const call = async (client, method, path, body, { tenant }, id) =>
  JSON.parse(await client.post(body && JSON.stringify(body), as(tenant, { method, path }, id)));

/** An operation that has both a route and a method, whose answers `check` takes alike. */
const both = (http, router, check) => ({
  http: async (client, thread) => check(await http(client, thread), thread),
  router: async (methods, thread) => check(await router(methods, thread), thread),
});

const isFullPage =
  (field) =>
  (page, { size }) =>
    assert.equal(page[field].length, Math.min(size, PAGE));
const isGone = (details) => assert.equal(details.error?.code ?? details.code, "not_found");
const hasReplied = ({ messages, branches, lastTurn }) => {
  assert.equal(lastTurn.status, "success");
  checkReply(messages.at(-1).content, branches[0].length - 1);
};

const listThreads = both(
  (client, thread) => call(client, "GET", "/threads", "", thread),
  (router, thread) => router.listThreads({ principal: userOf(thread) }),
  isFullPage("threads"),
);

const rename = both(
  (client, thread) => call(client, "PATCH", `/threads/${thread.id}`, { name: thread.newName }, thread),
  (router, thread) => router.updateThread(referenceTo(thread), { name: thread.newName }),
  ({ name }, { newName }) => assert.equal(name, newName),
);

const APPROVAL = { payload: { approved: true } };

export const OPERATIONS = [
  { ...MESSAGES, name: "turn", label: "A turn", laps: 3, adds: 2, cold: grown, http: exchange },
  {
    ...MESSAGES,
    name: "reload",
    label: "A reload",
    given: grown,
    laps: 2,
    async http(client, thread) {
      const events = await send(client, thread, {}, { path: "/agent/default/connect" });
      assert.equal(events.find(({ type }) => type === "MESSAGES_SNAPSHOT").messages.length, thread.length);
    },
  },
  {
    ...MESSAGES,
    name: "fork",
    label: "A fork, by regenerating",
    given: answered,
    async http(client, thread) {
      const events = await send(client, thread, { message: thread.message });
      checkReply(textsIn(events).at(-1), thread.length - 1);
    },
    after: ({ branches }) => assert.equal(branches.length, 2),
  },
  {
    ...MESSAGES,
    name: "get-thread",
    label: "`getThread`",
    given: grown,
    laps: 2,
    ...both(
      (client, thread) => call(client, "GET", `/threads/${thread.id}`, "", thread),
      (router, thread) => router.getThread(referenceTo(thread)),
      ({ messages }, { length }) => assert.equal(messages.length, length),
    ),
  },
  {
    ...MESSAGES,
    name: "update-thread",
    label: "`updateThread`",
    given: grown,
    laps: 4,
    ...rename,
    after: ({ name }, { newName }) => assert.equal(name, newName),
  },
  {
    ...MESSAGES,
    name: "delete-thread",
    label: "`deleteThread`",
    ...both(
      async (client, thread) => (await call(client, "DELETE", `/threads/${thread.id}`, "", thread)).deleted,
      (router, thread) => router.deleteThread(referenceTo(thread)),
      (deleted) => assert.equal(deleted, true),
    ),
    checksLength: false,
    after: isGone,
  },
  {
    name: "delete-threads",
    label: "`deleteThreads`",
    sizes: [10, 100],
    counts: "threads of 20 messages",
    cold: true,
    async given(subject, size) {
      const owners = await Promise.all([1, 2].map(() => filled(subject, 20, size)));
      return owners.map(([first]) => ({ ...first, size }));
    },
    router: async (router, thread) =>
      assert.equal(await router.deleteThreads({ principal: userOf(thread) }), thread.size),
    checksLength: false,
    after: isGone,
  },
  {
    ...MESSAGES,
    name: "append-message",
    label: "`appendMessage`",
    laps: 4,
    adds: 1,
    router: (router, thread) => router.appendMessage(referenceTo(thread), { content: thread.newName.padEnd(500) }),
    after: ({ messages }, { newName }) => assert.equal(messages.at(-1).content.trim(), newName),
  },
  {
    ...MESSAGES,
    name: "start-turn",
    label: "`startTurn`, with its turn",
    laps: 3,
    adds: 2,
    outlasts: true,
    router: (router, thread) => router.startTurn(referenceTo(thread), { input: prose() }),
    after: hasReplied,
  },
  { ...CROWD, name: "list-threads", label: "`listThreads`, a page", counts: "threads", ...listThreads },
  {
    ...CROWD,
    name: "list-changed",
    label: "`updateThread` and then `listThreads`",
    counts: "threads",
    laps: 2,
    router: (router, thread) => rename.router(router, thread).then(() => listThreads.router(router, thread)),
  },
  {
    ...CROWD,
    name: "list-inbox",
    label: "`listInbox`, a page",
    counts: "requests",
    ...both(
      (client, thread) => call(client, "GET", "/inbox", "", thread, "manager"),
      (router, thread) => router.listInbox({ principal: managerOf(thread) }),
      isFullPage("requests"),
    ),
  },
  {
    ...MESSAGES,
    name: "answer",
    label: "`answer`, with the rest of its turn",
    given: awaitingApproval,
    outlasts: true,
    http: async (client, thread) =>
      assert.deepEqual(await call(client, "POST", `/inbox/${thread.requestId}`, APPROVAL, thread, "manager"), {
        answered: true,
      }),
    router: (router, thread) => router.answer(thread.requestId, { ...APPROVAL, by: managerOf(thread) }),
    checksLength: false,
    after(details) {
      hasReplied(details);
      assert.equal(details.decisions[0].outcome, "approved");
    },
  },
  {
    name: "durable-steps",
    label: "A turn of durable steps",
    sizes: [10, 100],
    counts: "steps",
    given: (subject, size) => empty(subject, size, 8),
    adds: 2,
    takesSteps: true,
    http: (client, thread) => exchange(client, thread, { steps: thread.size }),
  },
  {
    name: "replay",
    label: "Going on after a question, by a replay when cold",
    sizes: [30, 300],
    counts: "steps",
    given: afterSteps,
    cold: true,
    adds: 1,
    async http(client, thread) {
      const resume = [{ interruptId: thread.interruptId, status: "resolved", payload: { freeText: "yes" } }];
      checkReply(textsIn(await send(client, thread, { resume })).at(-1), 1, thread.size);
    },
  },
  {
    name: "sleep",
    label: "A turn that sleeps for 1 ms at a time",
    sizes: [3, 30],
    counts: "sleeps",
    given: (subject, size) => empty(subject, size, 8),
    adds: 2,
    http: (client, thread) => exchange(client, thread, { sleeps: thread.size, sleepMs: 1 }),
  },
  {
    ...MESSAGES,
    name: "long-sleep",
    label: "A turn that sleeps past `residentMs`, and is woken",
    cold: false,
    limits: { residentMs: 20 },
    adds: 2,
    outlasts: true,
    http: (client, thread) => say(client, thread, { sleeps: 1, sleepMs: 100 }),
    after: hasReplied,
  },
];
