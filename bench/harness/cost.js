// What work costs a subject and its database together.
import { setTimeout as sleep } from "node:timers/promises";
import { inParallel } from "./connections.js";
import { median } from "./rounds.js";

/** Long enough for writes that follow a response to be counted. */
const SETTLE_MS = 20;

/** Does `task(index)` `count` times, `width` at once, and resolves to the milliseconds that each took. */
export const latenciesOf = (count, width, task) =>
  inParallel(count, width, async (index) => {
    const startedAt = performance.now();
    await task(index);
    return performance.now() - startedAt;
  });

/**
 * Makes a sample of what a task costs: `cpu` and median `latency` in milliseconds, `wal` in KB, and `rate` a second.
 * `batch(subject)` does some tasks and resolves to their latencies. It follows `prepare(subject)`, which is not counted.
 */
export const costInBatches =
  (database, { batch, prepare }) =>
  async (subject, budgetMs) => {
    const cpuUs = async () => (await subject.call("cpuUs")) + (database.cpuUs?.() ?? 0);
    const spent = { cpuUs: 0, walBytes: 0, ms: 0 };
    const latencies = [];
    do {
      if (await prepare?.(subject)) await sleep(SETTLE_MS);
      spent.walBytes -= await database.walBytes?.();
      spent.cpuUs -= await cpuUs();
      spent.ms -= performance.now();
      latencies.push(...(await batch(subject)));
      spent.ms += performance.now();
      await sleep(SETTLE_MS);
      spent.cpuUs += await cpuUs();
      spent.walBytes += await database.walBytes?.();
    } while (spent.cpuUs < budgetMs * 1000);
    const each = (total) => total / latencies.length / 1000;
    return { cpu: each(spent.cpuUs), latency: median(latencies), wal: each(spent.walBytes), rate: 1 / each(spent.ms) };
  };

/** The same for batches of `count` of `task(subject, index)`, `width` at once. */
export const costPerTask = (database, { task, count, width = 8, prepare }) =>
  costInBatches(database, { prepare, batch: (subject) => latenciesOf(count, width, (index) => task(subject, index)) });
