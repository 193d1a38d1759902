import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "redis";
import { expectedTexts } from "../contenders/model.js";
import { mount, textAgent } from "../contenders/ours.js";
import { converse, historyOf, inParallel, textsIn } from "../harness/connections.js";
import { startRedis } from "../harness/redis.js";
import { atMost } from "../harness/report.js";
import { redisStore } from "../stores/backends.js";
import { answerOnce, askOnce } from "./waiting.js";

const RUNS = 20;

const connect = (path) => createClient({ socket: { path } }).connect();

const withStore = (agent) => async (size, facts) => mount({ agent: agent(size), store: await redisStore(facts) });

/** Counts the lines of Redis's own `MONITOR` that match `pattern`, per `task`. Lease renewals may add a fraction. */
const commands =
  (pattern, task) =>
  (size, { facts }) =>
  async ({ client }) => {
    const monitor = await connect(facts.path);
    let count = 0;
    await monitor.monitor((line) => (count += pattern.test(line)));
    try {
      await inParallel(RUNS, RUNS, () => task(client, size));
      // A thread is released just after its stream has ended.
      await sleep(100);
    } finally {
      monitor.destroy();
    }
    return count / RUNS;
  };

const ANY = /./;
/** A command that a client sent, and not a script. Counting each as a round trip ignores pipelining. */
const SENT = /^\S+ \[\d+ (?!lua\])/;

const paced = (tokens) => textAgent({ tokens, paceMs: 1 });
const plainRun = async (client, tokens) => assert.deepEqual(textsIn(await client.run()), expectedTexts({ tokens }));
const askAndAnswer = (client, size) =>
  converse(client, { payload: { freeText: "yes" }, says: "yes", history: historyOf(size, 50) });

const redis = {
  name: "redis",
  sizes: [50, 500],
  counts: "messages of 1 KB",
  fixture: () => startRedis(),
  features: [
    {
      name: "redis-trips",
      label: "Redis: a plain run, round trips",
      counts: "paced tokens",
      serve: withStore(paced),
      sample: commands(SENT, plainRun),
      targets: [atMost(6), atMost(6)],
    },
    {
      name: "redis-commands",
      label: "Redis: a plain run, commands with those in scripts",
      counts: "paced tokens",
      serve: withStore(paced),
      sample: commands(ANY, plainRun),
    },
    {
      name: "redis-park-trips",
      label: "Redis: park and resume, round trips",
      counts: "short messages",
      serve: withStore(() => askOnce),
      sample: commands(SENT, askAndAnswer),
    },
    { name: "redis-park", label: "Redis: park and resume, µs", serve: withStore(() => askOnce), sample: answerOnce },
  ],
};

export const groups = [redis];
