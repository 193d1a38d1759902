// The workloads on which the durable contenders are measured, each on a PostgreSQL of its own.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { prose } from "./contenders/work.js";
import { converse, inParallel, textsIn } from "./harness/connections.js";
import { costPerTask } from "./harness/cost.js";
import { postgresIn } from "./harness/postgres.js";
import { timesUnder, timesUnderBest } from "./harness/report.js";
import { compare } from "./harness/rounds.js";

/** `load()` gives `costPerTask` its tasks. */
const measured = (job, load) => async (title, contenders, settings) => {
  const trials = contenders.map(async ({ name, module, params }, slot) => {
    const database = await postgresIn(slot);
    const spec = { module, params: { ...job, ...params, url: database.url } };
    return { name, spec, sample: costPerTask(database, load()) };
  });
  return compare(title, await Promise.all(trials), settings);
};

export const askAndGoOn = ({ client }) => converse(client, { payload: { freeText: "yes" }, says: "yes 3" });

/** Sends a thread so many new messages, the last of them the user's, and checks how many the model saw. */
async function say(client, thread, count, options) {
  const messageAt = (_, index) => ({ id: randomUUID(), role: index % 2 ? "assistant" : "user", content: prose() });
  const history = Buffer.from(JSON.stringify(Array.from({ length: count }, messageAt)));
  const [reply] = textsIn(await client.run({ threadId: thread.id, history }, options));
  assert.equal(parseInt(reply), thread.length + count);
  thread.length += count + 1;
}

/**
 * One more exchange on warm threads of about `size` messages. Short ones grow from eight under that to eight over within
 * one batch. Long ones last for many batches.
 */
export function exchanges(size) {
  const width = 8;
  let free = [];
  async function newThread(client) {
    const thread = { id: randomUUID(), length: 0 };
    await say(client, thread, size - 11, { path: "/import" });
    await say(client, thread, 1);
    return thread;
  }
  return {
    width,
    count: size < 100 ? 9 * width : width,
    async prepare({ client }) {
      if (free[0]?.length < size * 1.1) return false;
      free = await inParallel(width, 2, () => newThread(client));
      return true;
    },
    async task({ client }) {
      const thread = free.shift();
      await say(client, thread, 1);
      free.push(thread);
    },
  };
}

const costs = (label, targets) => ({
  rounds: 5,
  warmUpMs: 2500,
  roundMs: 400,
  parts: {
    cpu: { label: `${label}, ms of CPU`, targets },
    latency: { label: `${label}, ms of latency` },
    wal: { label: `${label}, KB of WAL` },
  },
});

const STEPPERS = ["dbos", "langgraph", "durable", "idempotent"];

const exchange = (size, times) => ({
  name: `exchange-${size}`,
  only: ["langgraph", "langgraph-deltas", "durable"],
  ...costs(`One more exchange on ${size.toLocaleString("en-US")} messages`, [
    timesUnder(times, "langgraph", "LangGraph"),
    timesUnder(times, "langgraph-deltas", "LangGraph with deltas"),
  ]),
  measure: measured({ work: "exchange" }, () => exchanges(size)),
});

export const DURABLE_WORKLOADS = [
  {
    name: "question",
    only: STEPPERS,
    ...costs("A step, a question and two more steps", [timesUnderBest(2, ["dbos", "langgraph"])]),
    measure: measured({ work: "question" }, () => ({ task: askAndGoOn, count: 64 })),
  },
  {
    name: "steps",
    only: STEPPERS,
    ...costs("100 steps", [timesUnder(1.5, "langgraph", "LangGraph")]),
    measure: measured({ work: "steps", steps: 100 }, () => ({
      task: ({ client }) => converse(client, { says: "100" }),
      count: 8,
    })),
  },
  exchange(20, 3),
  exchange(2000, 50),
];
